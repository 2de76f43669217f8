//! The values of a template's variables.

use std::borrow::Cow;
use std::sync::Arc;

/// The decoded value of one variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// The value of a plain variable, such as `{id}`.
    One(String),
    /// The items of an exploded variable, such as `{/path*}` or `{?tag*}`.
    Many(Vec<String>),
}

impl Value {
    pub(crate) fn items(&self) -> &[String] {
        match self {
            Value::One(item) => std::slice::from_ref(item),
            Value::Many(items) => items,
        }
    }
}

/// Values by variable name. A variable that is absent from a URI is absent here too.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
struct Entry {
    name: Arc<str>,
    value: Value,
    /// What [`Variables::joined`] puts between the items of a list.
    separator: &'static str,
}

impl Variables {
    /// The value of the variable `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.entry(name).map(|entry| &entry.value)
    }

    /// The value of the variable `name` as one text, for a reader that wants no list.
    ///
    /// Items are joined by what separated them in the URI, so `{path*}` gives back both `a/b.txt`
    /// and `a,b.txt` as they were. Repeated parameters are joined by commas.
    pub fn joined(&self, name: &str) -> Option<Cow<'_, str>> {
        self.entry(name).map(|entry| match entry.value.items() {
            [item] => item.into(),
            items => items.join(entry.separator).into(),
        })
    }

    /// Every name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries.iter().map(|entry| (&*entry.name, &entry.value))
    }

    pub(crate) fn push(&mut self, name: Arc<str>, value: Value, separator: &'static str) {
        self.entries.push(Entry { name, value, separator });
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| *entry.name == *name)
    }
}

/// The order of the variables does not affect equality.
impl PartialEq for Variables {
    fn eq(&self, other: &Self) -> bool {
        self.entries.len() == other.entries.len()
            && self.iter().all(|(name, value)| other.get(name) == Some(value))
    }
}

impl Eq for Variables {}

/// Of two values with one name, the later is kept.
impl<N: Into<Arc<str>>> FromIterator<(N, Value)> for Variables {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(pairs: I) -> Self {
        let mut variables = Variables::default();
        for (name, value) in pairs {
            let name = name.into();
            variables.entries.retain(|entry| entry.name != name);
            variables.push(name, value, "/");
        }
        variables
    }
}
