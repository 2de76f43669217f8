//! `[[folder]]`: every file under a directory.

use std::path::{Path, PathBuf};
use std::time::Duration;

use encoding_rs::Encoding;

use super::SourceOptions;
use super::expand::resolve_path;
use super::reader::{Result, Table};
use super::value::{FixedUri, Positive, Setting};

const DEFAULT_URI: &str = "file:///";

/// One `[[folder]]`.
#[derive(Clone, Debug)]
pub struct FolderConfig {
    pub path: PathBuf,
    /// The text that comes before a file's path in its URI.
    pub uri: String,
    pub poll: Option<Duration>,
    /// The encoding of text that has no byte-order mark, if it is not UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// `None` if every file is included.
    pub include: Option<Vec<Glob>>,
    pub exclude: Vec<Glob>,
    pub options: SourceOptions,
}

impl FolderConfig {
    /// The folder of `mcpcast serve DIR`.
    pub fn at(path: PathBuf) -> Self {
        Self {
            path: resolve_path(Path::new(""), &path),
            uri: DEFAULT_URI.into(),
            poll: None,
            encoding: None,
            include: None,
            exclude: Vec::new(),
            options: SourceOptions::default(),
        }
    }

    /// The URI template of its files.
    pub fn template(&self) -> String {
        format!("{}{{+path}}", self.uri)
    }

    pub(super) fn read(mut table: Table<'_>) -> Result<Self> {
        let path = table.existing_directory("path")?;
        let uri = table.get::<FixedUri>("uri")?;
        let poll = table.get("poll_ms")?.map(|Positive(interval)| interval);
        let encoding = table.get("encoding")?;
        let include = table.list("include")?;
        let exclude = table.list("exclude")?.unwrap_or_default();
        let options = SourceOptions::read(&mut table)?;

        let path = table.require("path", path)?;
        let mut uri = uri.map_or(DEFAULT_URI.into(), |FixedUri(uri)| uri);
        if uri.contains(['?', '#']) {
            return Err(table.error("uri", "cannot have a query or a fragment"));
        }
        if include.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                table.error("include", "must have a pattern; leave it out to serve every file")
            );
        }
        if !uri.ends_with(['/', ':']) {
            uri.push('/');
        }
        Ok(Self { path, uri, poll, encoding, include, exclude, options })
    }
}

/// A pattern in the syntax of `.gitignore`.
#[derive(Clone, Debug)]
pub struct Glob(pub String);

impl Setting for Glob {
    /// Refuses what is valid in other tools but would match nothing here, since a pattern that
    /// silently fails to exclude gives files away.
    fn parse(text: &str) -> std::result::Result<Self, String> {
        let pattern = text.strip_prefix('!').unwrap_or(text);
        if text.contains('\n') || gix_ignore::parse(text.as_bytes(), false).count() != 1 {
            Err("must be one pattern, as on a line of .gitignore; write a leading # as \\#".into())
        } else if pattern.starts_with("./") || pattern.starts_with("../") {
            Err("cannot start with ./ or ../; a leading / stands for the top of the folder".into())
        } else if pattern.contains('{') && !pattern.contains("\\{") {
            Err("cannot have {a,b}; give a pattern for each, or write a brace as \\{".into())
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl Setting for &'static Encoding {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        Encoding::for_label_no_replacement(text.as_bytes())
            .ok_or_else(|| "must name an encoding, such as windows-1252 or shift_jis".into())
    }
}
