//! Turns configured sources into the library's resources.

mod announce;
mod disk;
mod fixed;
mod folder;
mod media;
mod upstream;

use std::path::{Path, PathBuf};

pub use announce::Announcer;
use anyhow::{Context, Result};
use disk::ReadError;
use mcpcast::{Contents, Error, Resource};

use crate::config::{Config, DEFAULT_FILE, SourceOptions};

/// What a node serves.
pub struct Sources {
    pub resources: Vec<Resource>,
    /// How many files the folders held at the start.
    pub files: usize,
}

impl Sources {
    /// Builds the sources of `config`, scans their files and starts to watch them.
    pub fn open(config: &Config, announcer: &Announcer) -> Result<Self> {
        let limit = config.limits.contents_bytes;
        let mut resources = fixed::open(config.resources.clone(), limit, announcer);
        let mut files = 0;
        for mut folder in config.folders.iter().cloned() {
            folder.poll = folder.poll.or(config.poll);
            let context = format!("cannot serve the folder {}", folder.path.display());
            // A configuration may hold secrets, whether or not it is the one in use.
            let configs =
                [config.path.clone(), DEFAULT_FILE.into(), folder.path.join(DEFAULT_FILE)];
            let withheld = configs.iter().flat_map(|file| real_names(file)).collect();
            let announcer = announcer.for_tenants(folder.options.tenants.clone());
            let (resource, count) =
                folder::open(folder, withheld, limit, announcer).context(context)?;
            resources.push(resource);
            files += count;
        }
        resources.extend(upstream::open(config.upstreams.clone(), limit)?);
        Ok(Self { resources, files })
    }
}

/// Where a file is, and where it leads if it is a link.
fn real_names(file: &Path) -> Vec<PathBuf> {
    let own = std::path::absolute(file)
        .ok()
        .and_then(|file| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?)));
    own.into_iter().chain(file.canonicalize()).collect()
}

/// Applies the keys that go on any source.
fn describe(mut resource: Resource, options: SourceOptions) -> Resource {
    macro_rules! apply {
        ($($key:ident),+) => {$(
            if let Some(value) = options.$key {
                resource = resource.$key(value);
            }
        )+};
    }
    apply!(name, title, description, mime_type, cache_ttl, cache_scope, tenants);
    resource.scopes(options.scopes)
}

/// Text if the bytes are UTF-8, and otherwise a blob. Either way the client gets every byte.
fn text_or_blob(bytes: Vec<u8>) -> Contents {
    String::from_utf8(bytes).map_or_else(|error| Contents::blob(error.into_bytes()), Contents::text)
}

/// The contents of the file called `name`, with the `declared` type or else its own.
fn file_contents(
    read: Result<Vec<u8>, ReadError>,
    name: &Path,
    declared: Option<&str>,
) -> mcpcast::Result<Contents> {
    let contents = text_or_blob(read.map_err(|error| match error {
        ReadError::NotFound => Error::not_found(),
        ReadError::TooLarge(limit) => {
            Error::message(format!("The file is larger than the limit (contents_bytes) of {limit}"))
        }
        ReadError::Io(_) => anyhow::Error::new(error).context(format!("{name:?}")).into(),
    })?);
    let mime_type = declared.unwrap_or_else(|| media::of_file(name, contents.as_text().is_some()));
    Ok(contents.mime_type(mime_type))
}
