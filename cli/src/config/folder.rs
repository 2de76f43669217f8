//! `[[folder]]`: every file under a directory.

use std::path::PathBuf;
use std::time::Duration;

use super::SourceOptions;
use super::reader::{Result, Table};
use super::value::{FixedUri, Positive};

const DEFAULT_URI: &str = "file:///";

/// One `[[folder]]`.
#[derive(Clone, Debug)]
pub struct FolderConfig {
    pub path: PathBuf,
    /// The text that comes before a file's path in its URI.
    pub uri: String,
    pub poll: Option<Duration>,
    pub options: SourceOptions,
}

impl FolderConfig {
    /// The folder of `mcpcast serve DIR`.
    pub fn at(path: PathBuf) -> Self {
        Self { path, uri: DEFAULT_URI.into(), poll: None, options: SourceOptions::default() }
    }

    pub(super) fn read(mut table: Table<'_>) -> Result<Self> {
        let path = table.existing_directory("path")?;
        let uri = table.get::<FixedUri>("uri")?;
        let poll = table.get("poll_ms")?.map(|Positive(interval)| interval);
        let options = SourceOptions::read(&mut table)?;

        let path = table.require("path", path)?;
        let mut uri = uri.map_or(DEFAULT_URI.into(), |FixedUri(uri)| uri);
        if uri.contains(['?', '#']) {
            return Err(table.error("uri", "cannot have a query or a fragment"));
        }
        if !uri.ends_with(['/', ':']) {
            uri.push('/');
        }
        Ok(Self { path, uri, poll, options })
    }
}
