//! Builds the library's resources from the configured sources.

mod announce;
mod budget;
mod contents;
mod continuity;
mod disk;
mod document;
mod fixed;
mod folder;
mod load;
mod mime;
mod problems;
mod queue;
mod search;
mod text;
mod text_file;
mod upstream;
mod version;

pub use announce::Announcer;
use anyhow::{Context, Result};
use continuity::SourceState;
use mcpcast::Resource;
use search::Indexer;

use crate::config::{Config, SourceOptions};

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
        let has_search = config.resource_tools && !config.folders.is_empty();
        let mut indexer = has_search.then(|| Indexer::new(config)).transpose()?;
        for mut folder in config.folders.iter().cloned() {
            folder.poll = folder.poll.or(config.poll);
            let context = format!("cannot serve the folder {}", folder.path.display());
            let announcer = announcer.for_tenants(folder.options.tenants.clone());
            let opened =
                folder::open(folder, config, announcer, indexer.as_mut()).context(context)?;
            resources.push(opened.resource);
            file_count += opened.file_count;
        }
        if let Some(indexer) = indexer {
            indexer.start();
        }
        for upstream in &config.upstreams {
            // Headers are left out, since a new key for the same API changes no contents.
            let settings = (&upstream.options, upstream.url.as_str());
            let state = SourceState::new(settings, upstream.options.tenants.clone());
            announcer.add_source(upstream.uri.as_str(), state);
        }
        resources.extend(upstream::open(config)?);
        Ok(Self { resources, file_count })
    }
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
