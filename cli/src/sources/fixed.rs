//! `[[resource]]`: one URI, whose contents are in the configuration or in one file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mcpcast::{Contents, Context, Error, Resource};

use super::version::{FileChange, FileVersion};
use super::{Announcer, apply_options, contents, disk, mime};
use crate::config::{Body, ResourceConfig};

/// Single files are polled. A `stat` costs little, and it also notices renames, changed symbolic
/// links and writes to volumes that give no events.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Builds the resources, and starts a thread that polls their files.
pub fn open(
    configs: Vec<ResourceConfig>,
    max_bytes: usize,
    announcer: &Announcer,
) -> Vec<Resource> {
    let mut watched = Vec::new();
    let mut resources = Vec::new();
    for ResourceConfig { uri, body, options } in configs {
        let mime_type = options.mime_type.as_deref();
        let resource = match body {
            Body::Text(text) => inline_resource(&uri, text, mime_type.unwrap_or("text/plain")),
            Body::Json(json) => {
                inline_resource(&uri, json.to_string(), mime_type.unwrap_or("application/json"))
            }
            Body::File(path) => {
                let version = current_version(&path);
                watched.push(WatchedFile { uri: uri.clone(), path: path.clone(), version });
                FileSource { path, mime_type: options.mime_type.clone(), max_bytes }
                    .into_resource(&uri)
            }
        };
        resources.push(apply_options(resource, options));
    }
    if !watched.is_empty() {
        let announcer = announcer.clone();
        std::thread::spawn(move || poll(watched, &announcer));
    }
    resources
}

fn inline_resource(uri: &str, text: String, mime_type: &str) -> Resource {
    // The text is needed until the process ends, and a `'static` text is never copied for a read.
    let text: &'static str = text.leak();
    let read = move |_: Context| async move { Ok::<_, Error>(Contents::text(text)) };
    Resource::new(uri, read).mime_type(mime_type).size(text.len() as u64)
}

struct FileSource {
    path: PathBuf,
    mime_type: Option<String>,
    max_bytes: usize,
}

impl FileSource {
    fn into_resource(self, uri: &str) -> Resource {
        let guessed_type = mime::by_name(&self.path);
        let source = Arc::new(self);
        let read = move |_: Context| {
            let source = source.clone();
            let reading = tokio::task::spawn_blocking(move || source.read());
            async move { reading.await? }
        };
        let resource = Resource::new(uri, read).server_cache(false);
        match guessed_type {
            Some(mime_type) => resource.mime_type(mime_type),
            None => resource,
        }
    }

    fn read(&self) -> mcpcast::Result<Contents> {
        let read = disk::read(&self.path, self.max_bytes);
        contents::of_file(read, &self.path, self.mime_type.as_deref())
    }
}

struct WatchedFile {
    uri: String,
    path: PathBuf,
    /// The version at the last poll, or `None` if the file was missing.
    version: Option<FileVersion>,
}

fn current_version(path: &Path) -> Option<FileVersion> {
    path.metadata().ok().map(|metadata| FileVersion::of(&metadata))
}

fn poll(mut files: Vec<WatchedFile>, announcer: &Announcer) -> ! {
    loop {
        std::thread::sleep(POLL_INTERVAL);
        let mut changes = Vec::new();
        for file in &mut files {
            let current = current_version(&file.path);
            if let Some(change) = FileChange::between(file.version, current) {
                changes.push((file.uri.clone(), change));
            }
            file.version = current;
        }
        announcer.announce(changes);
    }
}
