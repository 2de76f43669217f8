//! Reads typed settings from a TOML table and the environment.
//!
//! An error gives the line and the key, and never the value, which may be a secret. That rules out
//! serde, whose messages quote what they found.

use std::fmt::Display;
use std::fs::Metadata;
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::expand::{expand, resolve_path};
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

/// The result of reading a setting.
pub type Result<T> = std::result::Result<T, ConfigError>;

/// Looks up an environment variable.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A configuration file, which may be empty, and the environment.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The file's path, which messages name and relative paths start from.
    pub path: &'a Path,
    /// The file's contents.
    pub text: &'a str,
    /// Looks up `${NAME}` and the `MCPCAST_*` overrides.
    pub env: Env<'a>,
}

impl Input<'_> {
    /// Returns the file and line where `span` starts, for a message.
    fn place_of(&self, span: &Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}", self.path.display())
    }

    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let span = error.span().unwrap_or_default();
        let mut place = self.place_of(&span);
        // The key is named only if it looks like one, so that no part of a value is quoted.
        let line_start =
            self.text.get(..span.start).and_then(|text| text.rfind('\n')).map_or(0, |at| at + 1);
        if let Some((key, _)) = self.text[line_start..].split_once('=')
            && key.trim().bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        {
            place += &format!(", `{}`", key.trim());
        }
        ConfigError { place, problem: error.message().to_owned() }
    }
}

/// Reads the keys of one table. [`Table::finish`] then reports any key that was not read.
pub struct Table<'a> {
    input: Input<'a>,
    entries: DeTable<'a>,
    span: Range<usize>,
    /// What messages put before a key, such as `jwt.`. It is empty at the top level.
    key_prefix: String,
    /// What comes before a key in its environment variable, such as `MCPCAST_JWT_`. The environment
    /// cannot override a table in an array, so those have none.
    env_prefix: Option<String>,
    /// The keys that have been read so far, whether or not they were present.
    known_keys: Vec<&'static str>,
}

impl<'a> Table<'a> {
    /// Parses the file and returns its top-level table.
    pub fn parse(input: Input<'a>) -> Result<Self> {
        let entries =
            DeTable::parse(input.text).map_err(|error| input.syntax_error(&error))?.into_inner();
        let env_prefix = Some("MCPCAST_".into());
        Ok(Self {
            input,
            entries,
            span: 0..0,
            key_prefix: String::new(),
            env_prefix,
            known_keys: Vec::new(),
        })
    }

    /// Reads a single value.
    pub fn get<T: Setting>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.known_keys.push(key);
        let text = match (self.env_override(key), self.entries.get(key)) {
            (Some(text), _) => Ok(text),
            (None, Some(value)) => self.scalar_text(value.get_ref()),
            (None, None) => return Ok(None),
        };
        text.and_then(|text| T::parse(&text)).map(Some).map_err(|problem| self.error(key, problem))
    }

    /// Fails if the `value` that was read for `key` is absent.
    ///
    /// Call it after [`Self::finish`], so that a misspelled key is reported as such.
    pub fn require<T>(&self, key: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.error(key, "is missing"))
    }

    /// Reads an array. The environment, or a single string, gives its items separated by commas.
    pub fn list<T: Setting>(&mut self, key: &'static str) -> Result<Option<Vec<T>>> {
        self.known_keys.push(key);
        let split = |text: String| text.split(',').map(|item| item.trim().to_owned()).collect();
        let texts = match (self.env_override(key), self.entries.get(key).map(Spanned::get_ref)) {
            (Some(text), _) => Ok(split(text)),
            (None, Some(DeValue::Array(items))) => {
                items.iter().map(|item| self.scalar_text(item.get_ref())).collect()
            }
            (None, Some(value)) => self.scalar_text(value).map(split),
            (None, None) => return Ok(None),
        };
        let items =
            texts.and_then(|texts: Vec<_>| texts.iter().map(|text| T::parse(text)).collect());
        items.map(Some).map_err(|problem| self.error(key, problem))
    }

    /// Reads a table whose keys the user chooses, such as `headers`.
    pub fn map<K: Setting, V: Setting>(&mut self, key: &'static str) -> Result<Vec<(K, V)>> {
        let table = self.table(key)?;
        let mut entries = Vec::new();
        for (name, value) in &table.entries {
            let to_error = |problem| table.error(name.get_ref(), problem);
            let name = K::parse(name.get_ref()).map_err(to_error)?;
            let text = table.scalar_text(value.get_ref()).map_err(to_error)?;
            entries.push((name, V::parse(&text).map_err(to_error)?));
        }
        Ok(entries)
    }

    /// Reads the path of a regular file that must exist.
    pub fn existing_file(&mut self, key: &'static str) -> Result<Option<PathBuf>> {
        self.existing_path(key, Metadata::is_file, "not a regular file")
    }

    /// Reads the path of a directory that must exist.
    pub fn existing_directory(&mut self, key: &'static str) -> Result<Option<PathBuf>> {
        self.existing_path(key, Metadata::is_dir, "not a directory")
    }

    /// Reads a value of any type as JSON.
    pub fn json(&mut self, key: &'static str) -> Result<Option<serde_json::Value>> {
        self.known_keys.push(key);
        let json = self.entries.get(key).map(|value| self.to_json(value.get_ref()));
        json.transpose().map_err(|problem| self.error(key, problem))
    }

    /// Returns the table `[key]`, which is empty if the file does not have it.
    pub fn table(&mut self, key: &'static str) -> Result<Self> {
        self.known_keys.push(key);
        let env_prefix = self.env_variable(key).map(|name| name + "_");
        let table = match self.entries.get(key) {
            Some(value) => {
                self.nested_table(key, value).ok_or_else(|| self.error(key, "must be a table"))?
            }
            None => self.new_child(key, DeTable::default(), 0..0),
        };
        Ok(Self { env_prefix, ..table })
    }

    /// Calls `read` on each `[[key]]`, and returns the results.
    pub fn each<T>(
        &mut self,
        key: &'static str,
        read: impl FnMut(Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.known_keys.push(key);
        let Some(value) = self.entries.get(key) else { return Ok(Vec::new()) };
        let items = value.get_ref().as_array();
        let tables: Option<Vec<_>> =
            items.and_then(|items| items.iter().map(|item| self.nested_table(key, item)).collect());
        let tables =
            tables.ok_or_else(|| self.error(key, format!("must be written as [[{key}]]")))?;
        tables.into_iter().map(read).collect()
    }

    /// Whether the file has this table, or the environment sets any of the keys read so far.
    pub fn is_used(&self) -> bool {
        !self.span.is_empty() || self.known_keys.iter().any(|key| self.env_override(key).is_some())
    }

    /// Fails on the first key that has not been read, and suggests a similar one.
    pub fn finish(&self) -> Result<()> {
        let unknown =
            self.entries.keys().filter(|key| !self.known_keys.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
        let similarity = |known: &&str| strsim::jaro_winkler(key.get_ref(), known);
        let nearest = self.known_keys.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
        let mut advice = match nearest.filter(|known| similarity(known) > 0.85) {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!("the keys here are {}", self.known_keys.join(", ")),
        };
        if !self.key_prefix.is_empty() {
            advice += " (top-level settings go above the first table)";
        }
        Err(self.error(key.get_ref(), format!("unknown key; {advice}")))
    }

    /// Returns an error for `key` that names the line or the variable that its value came from.
    pub fn error(&self, key: &str, problem: impl Display) -> ConfigError {
        ConfigError { place: self.place(key), problem: problem.to_string() }
    }

    /// Names the line or the variable that the value of `key` came from.
    pub fn place(&self, key: &str) -> String {
        let name = format!("{}{}", self.key_prefix, key.escape_debug());
        match (self.env_override(key), self.entries.get_key_value(key)) {
            (Some(_), _) => self.env_variable(key).unwrap_or(name),
            (None, Some((key, _))) => format!("{}, `{name}`", self.input.place_of(&key.span())),
            (None, None) if self.entries.is_empty() && self.span.is_empty() => {
                self.env_variable(key).unwrap_or(name)
            }
            (None, None) => format!("{}, `{name}`", self.input.place_of(&self.span)),
        }
    }

    /// A relative path starts from the directory of the configuration file.
    fn existing_path(
        &mut self,
        key: &'static str,
        is_right_kind: fn(&Metadata) -> bool,
        wrong_kind: &str,
    ) -> Result<Option<PathBuf>> {
        let Some(path) = self.get::<String>(key)? else { return Ok(None) };
        let path = resolve_path(self.input.path.parent().unwrap_or(Path::new("")), path.as_ref());
        let problem = match path.metadata() {
            Ok(metadata) if is_right_kind(&metadata) => return Ok(Some(path)),
            Ok(_) => wrong_kind.to_owned(),
            Err(error) => error.to_string(),
        };
        Err(self.error(key, format!("{}: {problem}", path.display())))
    }

    fn env_variable(&self, key: &str) -> Option<String> {
        Some(format!("{}{}", self.env_prefix.as_ref()?, key.to_ascii_uppercase()))
    }

    /// Returns the value that the environment gives `key`. An empty variable counts as absent.
    fn env_override(&self, key: &str) -> Option<String> {
        (self.input.env)(&self.env_variable(key)?).filter(|value| !value.is_empty())
    }

    fn nested_table(&self, key: &str, value: &Spanned<DeValue<'a>>) -> Option<Self> {
        Some(self.new_child(key, value.get_ref().as_table()?.clone(), value.span()))
    }

    fn new_child(&self, key: &str, entries: DeTable<'a>, span: Range<usize>) -> Self {
        let key_prefix = format!("{}{key}.", self.key_prefix);
        Self {
            input: self.input,
            entries,
            span,
            key_prefix,
            env_prefix: None,
            known_keys: Vec::new(),
        }
    }

    /// Returns a scalar as it would be written in the environment, so that both are parsed alike.
    fn scalar_text(&self, value: &DeValue<'_>) -> std::result::Result<String, String> {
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
            DeValue::String(_) | DeValue::Datetime(_) => self.scalar_text(value).map(Into::into),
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
