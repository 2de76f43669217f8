//! Takes typed settings from a TOML table and the environment.
//!
//! An error gives the line and the key, and never the value, which may be a secret. That rules out
//! serde, whose messages quote what they found.

use std::fmt::Display;
use std::fs::Metadata;
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::expand::expand;
use super::value::Setting;

/// A mistake in the configuration.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct ConfigError {
    /// The file, line and key; or the environment variable.
    pub place: String,
    /// What is wrong there.
    pub problem: String,
}

/// What reading a setting gives.
pub type Result<T> = std::result::Result<T, ConfigError>;

/// Looks up an environment variable.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A configuration file, which may be empty, and the environment.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// For messages, and the base of relative paths.
    pub path: &'a Path,
    /// The file's contents.
    pub text: &'a str,
    /// Gives `${NAME}` and the `MCPCAST_*` overrides.
    pub env: Env<'a>,
}

impl Input<'_> {
    fn line(&self, span: &Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}", self.path.display())
    }

    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let span = error.span().unwrap_or_default();
        let mut place = self.line(&span);
        let start =
            self.text.get(..span.start).and_then(|text| text.rfind('\n')).map_or(0, |at| at + 1);
        if let Some((key, _)) = self.text[start..].split_once('=')
            && key.trim().bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        {
            place += &format!(", `{}`", key.trim());
        }
        ConfigError { place, problem: error.message().to_owned() }
    }
}

/// One table. Keys that nobody asked for are reported by [`Table::finish`].
pub struct Table<'a> {
    input: Input<'a>,
    entries: DeTable<'a>,
    span: Range<usize>,
    /// Such as `jwt.`, for messages.
    name: String,
    /// Such as `MCPCAST_JWT_`. Tables in an array have none.
    env_prefix: Option<String>,
    asked: Vec<&'static str>,
}

impl<'a> Table<'a> {
    /// The top of the file.
    pub fn parse(input: Input<'a>) -> Result<Self> {
        let entries = DeTable::parse(input.text).map_err(|e| input.syntax_error(&e))?.into_inner();
        let env_prefix = Some("MCPCAST_".into());
        Ok(Self { input, entries, span: 0..0, name: String::new(), env_prefix, asked: Vec::new() })
    }

    /// One value.
    pub fn get<T: Setting>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.asked.push(key);
        let text = match (self.overridden(key), self.entries.get(key)) {
            (Some((_, text)), _) => Ok(text),
            (None, Some(value)) => self.text(value.get_ref()),
            (None, None) => return Ok(None),
        };
        text.and_then(|text| T::parse(&text)).map(Some).map_err(|problem| self.error(key, problem))
    }

    /// One value that must be there. Call it after [`Self::finish`], which explains a misspelling.
    pub fn require<T>(&self, key: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.error(key, "is missing"))
    }

    /// An array; in the environment or in one string, values separated by commas.
    pub fn list<T: Setting>(&mut self, key: &'static str) -> Result<Option<Vec<T>>> {
        self.asked.push(key);
        let split = |text: String| text.split(',').map(|item| item.trim().to_owned()).collect();
        let texts = match (self.overridden(key), self.entries.get(key).map(Spanned::get_ref)) {
            (Some((_, text)), _) => Ok(split(text)),
            (None, Some(DeValue::Array(items))) => {
                items.iter().map(|item| self.text(item.get_ref())).collect()
            }
            (None, Some(value)) => self.text(value).map(split),
            (None, None) => return Ok(None),
        };
        let items = texts.and_then(|texts: Vec<_>| texts.iter().map(|t| T::parse(t)).collect());
        items.map(Some).map_err(|problem| self.error(key, problem))
    }

    /// A table whose keys are the user's own.
    pub fn map<K: Setting, V: Setting>(&mut self, key: &'static str) -> Result<Vec<(K, V)>> {
        let table = self.table(key)?;
        let entries = table.entries.iter().map(|(name, value)| {
            let value = table.text(value.get_ref()).and_then(|text| V::parse(&text));
            let entry = K::parse(name.get_ref()).and_then(|name| Ok((name, value?)));
            entry.map_err(|problem| table.error(name.get_ref(), problem))
        });
        entries.collect()
    }

    /// Reads the path of a regular file that must exist.
    pub fn existing_file(&mut self, key: &'static str) -> Result<Option<PathBuf>> {
        self.existing_path(key, Metadata::is_file, "not a regular file")
    }

    /// Reads the path of a directory that must exist.
    pub fn existing_directory(&mut self, key: &'static str) -> Result<Option<PathBuf>> {
        self.existing_path(key, Metadata::is_dir, "not a directory")
    }

    /// Any value, as JSON.
    pub fn json(&mut self, key: &'static str) -> Result<Option<serde_json::Value>> {
        self.asked.push(key);
        let json = self.entries.get(key).map(|value| self.to_json(value.get_ref()));
        json.transpose().map_err(|problem| self.error(key, problem))
    }

    /// `[key]`, empty if it is absent.
    pub fn table(&mut self, key: &'static str) -> Result<Self> {
        self.asked.push(key);
        let env_prefix = self.variable(key).map(|name| name + "_");
        let table = match self.entries.get(key) {
            Some(value) => {
                self.inner(key, value).ok_or_else(|| self.error(key, "must be a table"))?
            }
            None => self.child(key, DeTable::default(), 0..0),
        };
        Ok(Self { env_prefix, ..table })
    }

    /// Each `[[key]]`, as `read` makes it.
    pub fn each<T>(
        &mut self,
        key: &'static str,
        read: impl FnMut(Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.asked.push(key);
        let Some(value) = self.entries.get(key) else { return Ok(Vec::new()) };
        let items = value.get_ref().as_array();
        let tables: Option<Vec<_>> =
            items.and_then(|items| items.iter().map(|item| self.inner(key, item)).collect());
        let tables =
            tables.ok_or_else(|| self.error(key, format!("must be written as [[{key}]]")))?;
        tables.into_iter().map(read).collect()
    }

    /// Whether the file has this table, or the environment any of the keys asked for so far.
    pub fn is_used(&self) -> bool {
        !self.span.is_empty() || self.asked.iter().any(|key| self.overridden(key).is_some())
    }

    /// Fails on the first key that was never asked for.
    pub fn finish(&self) -> Result<()> {
        let unknown =
            self.entries.keys().filter(|key| !self.asked.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
        let likeness = |known: &&str| strsim::jaro_winkler(key.get_ref(), known);
        let nearest = self.asked.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let mut advice = match nearest.filter(|known| likeness(known) > 0.85) {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!("the keys here are {}", self.asked.join(", ")),
        };
        if !self.name.is_empty() {
            advice += " (top-level settings go above the first table)";
        }
        Err(self.error(key.get_ref(), format!("unknown key; {advice}")))
    }

    /// A mistake in `key`, placed where its value came from.
    pub fn error(&self, key: &str, problem: impl Display) -> ConfigError {
        let name = format!("{}{}", self.name, key.escape_debug());
        let place = match (self.overridden(key), self.entries.get_key_value(key)) {
            (Some((variable, _)), _) => variable,
            (None, Some((key, _))) => format!("{}, `{name}`", self.input.line(&key.span())),
            (None, None) if self.entries.is_empty() && self.span.is_empty() => {
                self.variable(key).unwrap_or(name)
            }
            (None, None) => format!("{}, `{name}`", self.input.line(&self.span)),
        };
        ConfigError { place, problem: problem.to_string() }
    }

    /// A relative path starts from the directory of the configuration file.
    fn existing_path(
        &mut self,
        key: &'static str,
        is_right_kind: fn(&Metadata) -> bool,
        wrong_kind: &str,
    ) -> Result<Option<PathBuf>> {
        let Some(path) = self.get::<String>(key)? else { return Ok(None) };
        let path = self.input.path.parent().unwrap_or(Path::new("")).join(path);
        let problem = match path.metadata() {
            Ok(metadata) if is_right_kind(&metadata) => return Ok(Some(path)),
            Ok(_) => wrong_kind.to_owned(),
            Err(error) => error.to_string(),
        };
        Err(self.error(key, format!("{}: {problem}", path.display())))
    }

    fn variable(&self, key: &str) -> Option<String> {
        Some(format!("{}{}", self.env_prefix.as_ref()?, key.to_ascii_uppercase()))
    }

    fn overridden(&self, key: &str) -> Option<(String, String)> {
        let variable = self.variable(key)?;
        let value = (self.input.env)(&variable).filter(|value| !value.is_empty())?;
        Some((variable, value))
    }

    fn inner(&self, key: &str, value: &Spanned<DeValue<'a>>) -> Option<Self> {
        Some(self.child(key, value.get_ref().as_table()?.clone(), value.span()))
    }

    fn child(&self, key: &str, entries: DeTable<'a>, span: Range<usize>) -> Self {
        let name = format!("{}{key}.", self.name);
        Self { input: self.input, entries, span, name, env_prefix: None, asked: Vec::new() }
    }

    /// A scalar as it would be written in the environment, so that both are parsed alike.
    fn text(&self, value: &DeValue<'_>) -> std::result::Result<String, String> {
        match value {
            DeValue::String(text) => expand(text, self.input.env),
            DeValue::Float(number) => Ok(number.as_str().to_owned()),
            DeValue::Datetime(time) => Ok(time.to_string()),
            DeValue::Integer(_) | DeValue::Boolean(_) => Ok(self.to_json(value)?.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => Err("must be a single value".into()),
        }
    }

    fn to_json(&self, value: &DeValue<'_>) -> std::result::Result<serde_json::Value, String> {
        match value {
            DeValue::String(_) | DeValue::Datetime(_) => self.text(value).map(Into::into),
            DeValue::Boolean(flag) => Ok((*flag).into()),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map(Into::into)
                .map_err(|_| "holds a number that is too large".into()),
            DeValue::Float(number) => (number.as_str().parse().ok())
                .and_then(serde_json::Number::from_f64)
                .map(Into::into)
                .ok_or_else(|| "holds a number that JSON does not have".into()),
            DeValue::Array(items) => {
                items.iter().map(|item| self.to_json(item.get_ref())).collect()
            }
            DeValue::Table(entries) => entries
                .iter()
                .map(|(key, item)| Ok((key.get_ref().to_string(), self.to_json(item.get_ref())?)))
                .collect(),
        }
    }
}
