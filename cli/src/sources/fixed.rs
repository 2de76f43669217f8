//! `[[resource]]`: one URI, whose contents are in the configuration or in one file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::Encoding;
use mcpcast::{Contents, Context, Error, Resource};
use parking_lot::Mutex;

use super::budget::{self, Attempt, Reservation};
use super::continuity::{FilesDigest, SourceState};
use super::disk::{OpenFile, ReadError};
use super::load::Loaded;
use super::version::{FileChange, FileVersion, MAX_HASHED_BYTES};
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
        let tenants = options.tenants.clone();
        let state = match &body {
            // Nodes may keep the same file in different places.
            Body::File { encoding, .. } => SourceState::new((encoding, &options), tenants),
            inline => SourceState::new((inline, &options), tenants),
        };
        announcer.add_source(&uri, state);
        let resource = match body {
            Body::Text(text) => inline_resource(&uri, text, mime_type.unwrap_or("text/plain")),
            Body::Json(json) => {
                inline_resource(&uri, json.to_string(), mime_type.unwrap_or("application/json"))
            }
            Body::File { path, encoding } => {
                let version = current_version(&path, None);
                announcer.announce(&uri, digest(version), Vec::new());
                let mime_type = options.mime_type.clone();
                let versions_read = Mutex::default();
                let source =
                    Arc::new(FileSource { path, mime_type, encoding, max_bytes, versions_read });
                watched.push(WatchedFile { uri: uri.clone(), source: source.clone(), version });
                source.into_resource(&uri)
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
    encoding: Option<&'static Encoding>,
    max_bytes: usize,
    /// What clients have read since the last poll. `None` stands for a missing file.
    versions_read: Mutex<HashSet<Option<FileVersion>>>,
}

impl FileSource {
    fn into_resource(self: Arc<Self>, uri: &str) -> Resource {
        let guessed_type = mime::by_name(&self.path);
        let read = move |cx: Context| {
            let source = self.clone();
            budget::read_file(cx, source.max_bytes, move |room| source.read(room))
        };
        let resource = Resource::new(uri, read).server_cache(false);
        match guessed_type {
            Some(mime_type) => resource.mime_type(mime_type),
            None => resource,
        }
    }

    fn read(&self, room: &mut Reservation) -> Attempt<mcpcast::Result<Contents>> {
        let version = FileVersion::at(&self.path);
        let read = OpenFile::at(&self.path)
            .and_then(|file| Loaded::from_file(file, room, &self.path, self.encoding));
        let version = match &read {
            Err(ReadError::TooLarge { size, .. }) => return Attempt::TooLarge(*size),
            Ok(loaded) => version.map(|version| loaded.complete(version)),
            Err(_) => version,
        };
        self.versions_read.lock().insert(version);
        Attempt::Done(contents::of_file(read, &self.path, self.mime_type.as_deref(), self.encoding))
    }
}

struct WatchedFile {
    uri: String,
    source: Arc<FileSource>,
    /// The version at the last poll, or `None` if the file was missing.
    version: Option<FileVersion>,
}

impl WatchedFile {
    fn poll(&mut self, announcer: &Announcer) {
        // The file may have changed and changed back, with a read in between.
        let versions_read = std::mem::take(&mut *self.source.versions_read.lock());
        let was_read_otherwise =
            versions_read.iter().any(|read| FileChange::between(self.version, *read).is_some());
        let known = self.version.filter(|_| !was_read_otherwise);
        let current = current_version(&self.source.path, known);
        let change = FileChange::between(self.version, current)
            .or(was_read_otherwise.then_some(FileChange::Unproven));
        if change.is_some() || current != self.version {
            let changes = change.map(|change| (self.uri.clone(), change));
            announcer.announce(&self.uri, digest(current), changes.into_iter().collect());
        }
        self.version = current;
    }
}

/// Returns the version of the file at `path`. It is read only if its metadata differs from `known`.
fn current_version(path: &Path, known: Option<FileVersion>) -> Option<FileVersion> {
    let version = FileVersion::at(path)?;
    if known.is_some_and(|known| known.digest == version.digest) {
        return known;
    }
    Some(disk::read(path, MAX_HASHED_BYTES).map_or(version, |bytes| version.with_contents(&bytes)))
}

fn digest(version: Option<FileVersion>) -> FilesDigest {
    let mut digest = FilesDigest::default();
    if let Some(version) = version {
        digest.toggle("", version);
    }
    digest
}

fn poll(mut files: Vec<WatchedFile>, announcer: &Announcer) -> ! {
    loop {
        std::thread::sleep(POLL_INTERVAL);
        for file in &mut files {
            file.poll(announcer);
        }
    }
}
