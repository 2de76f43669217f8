//! `[[resource]]`: one URI, whose contents are in the configuration or in one file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mcpcast::{Contents, Context, Error, Resource};

use super::disk::{self, Change, Stamp};
use super::{Announcer, describe, file_contents, media};
use crate::config::{Body, ResourceConfig};

/// A `stat` costs little, and sees through renames, moved links and volumes that give no events.
const POLL: Duration = Duration::from_millis(200);

/// The resources, whose files are watched from now on.
pub fn open(configs: Vec<ResourceConfig>, limit: usize, announcer: &Announcer) -> Vec<Resource> {
    let mut watched = Vec::new();
    let mut resources = Vec::new();
    for ResourceConfig { uri, body, options } in configs {
        let declared = options.mime_type.clone();
        let resource = match body {
            Body::Text(text) => inline(&uri, text, declared.as_deref().unwrap_or("text/plain")),
            Body::Json(json) => {
                inline(&uri, json.to_string(), declared.as_deref().unwrap_or("application/json"))
            }
            Body::File(path) => {
                watched.push(Watched { uri: uri.clone(), stamp: stamp(&path), path: path.clone() });
                file(&uri, &path, declared, limit)
            }
        };
        resources.push(describe(resource, options));
    }
    if !watched.is_empty() {
        let announcer = announcer.clone();
        std::thread::spawn(move || watch(watched, &announcer));
    }
    resources
}

fn inline(uri: &str, text: String, mime_type: &str) -> Resource {
    // Needed until the process ends, and a `'static` text is never copied for a read.
    let text: &'static str = text.leak();
    let read = move |_: Context| async move { Ok::<_, Error>(Contents::text(text)) };
    Resource::new(uri, read).mime_type(mime_type).size(text.len() as u64)
}

fn file(uri: &str, path: &Path, declared: Option<String>, limit: usize) -> Resource {
    let source = Arc::new((path.to_owned(), declared));
    let read = move |_: Context| {
        let source = source.clone();
        let read = tokio::task::spawn_blocking(move || {
            let (path, declared) = &*source;
            file_contents(disk::read(path, limit), path, declared.as_deref())
        });
        async move { read.await? }
    };
    let resource = Resource::new(uri, read).server_cache(false);
    media::by_name(path).into_iter().fold(resource, Resource::mime_type)
}

struct Watched {
    uri: String,
    path: PathBuf,
    stamp: Option<Stamp>,
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|metadata| Stamp::of(&metadata))
}

fn watch(mut files: Vec<Watched>, announcer: &Announcer) -> ! {
    loop {
        std::thread::sleep(POLL);
        let changes = files.iter_mut().filter_map(|file| {
            let old = std::mem::replace(&mut file.stamp, stamp(&file.path));
            Change::between(old, file.stamp).map(|change| (file.uri.clone(), change))
        });
        announcer.resources(changes.collect::<Vec<_>>());
    }
}
