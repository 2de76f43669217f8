//! Builds the library's resources from the configured sources.

mod announce;
mod contents;
mod disk;
mod fixed;
mod folder;
mod mime;
mod text;
mod upstream;
mod version;

use std::path::{Path, PathBuf};

pub use announce::Announcer;
use anyhow::{Context, Result};
use mcpcast::Resource;

use crate::config::{Config, DEFAULT_FILE, SourceOptions};

/// What a node serves.
pub struct Sources {
    pub resources: Vec<Resource>,
    /// How many files the folders held at the start.
    pub file_count: usize,
}

impl Sources {
    /// Builds the sources of `config`, scans their files and starts to watch them.
    pub fn open(config: &Config, announcer: &Announcer) -> Result<Self> {
        let max_bytes = config.limits.contents_bytes;
        let mut resources = fixed::open(config.resources.clone(), max_bytes, announcer);
        let mut file_count = 0;
        for mut folder in config.folders.iter().cloned() {
            folder.poll = folder.poll.or(config.poll);
            let context = format!("cannot serve the folder {}", folder.path.display());
            let private_files = configuration_files(config, &folder.path);
            let announcer = announcer.for_tenants(folder.options.tenants.clone());
            let opened =
                folder::open(folder, private_files, max_bytes, announcer).context(context)?;
            resources.push(opened.resource);
            file_count += opened.file_count;
        }
        resources.extend(upstream::open(&config.upstreams, max_bytes)?);
        Ok(Self { resources, file_count })
    }
}

/// Returns the real paths of the configuration files that `folder` must not serve.
///
/// A configuration may hold secrets whether or not it is the one in use. If a file is a symbolic
/// link, both the link and its target are returned.
fn configuration_files(config: &Config, folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for file in [config.path.clone(), DEFAULT_FILE.into(), folder.join(DEFAULT_FILE)] {
        paths.extend(canonicalize_parent(&file));
        paths.extend(file.canonicalize().ok());
    }
    paths
}

/// Resolves the symbolic links on the way to `file`, but not `file` itself.
fn canonicalize_parent(file: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
}

/// Sets on `resource` the keys that every kind of source has.
fn apply_options(mut resource: Resource, options: SourceOptions) -> Resource {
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
