//! The state of one folder, and the reads and lists that are answered from it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, mpsc};

use mcpcast::uri::change_key;
use mcpcast::{Contents, Context, Error, Listing, Page, ResourceInfo};
use parking_lot::{Mutex, RwLock};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::sync::oneshot;

use super::index::Index;
use super::os_watcher::ScanRequest;
use super::tree::Tree;
use crate::sources::disk::ReadError;
use crate::sources::version::FileVersion;
use crate::sources::{contents, mime};

/// The name of the variable in a folder's URI template.
pub const PATH_VARIABLE: &str = "path";

/// The characters that RFC 3986 allows in a path only as escapes.
#[rustfmt::skip]
const ESCAPED_IN_A_PATH: &AsciiSet = &CONTROLS
    .add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'[')
    .add(b'\\').add(b']').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// The state that a folder's handlers share with the thread that watches it.
#[derive(Debug)]
pub struct Folder {
    pub tree: Tree,
    pub index: RwLock<Index>,
    /// The reads since the last scan that disagreed with the index.
    pub unindexed_reads: Mutex<HashSet<UnindexedRead>>,
    /// Wakes the watching thread.
    pub scan_requests: mpsc::Sender<ScanRequest>,
    /// The text that comes before a file's path in its URI.
    pub uri_prefix: String,
    pub mime_type: Option<String>,
    pub max_bytes: usize,
}

/// A read that found a file in another state than the index has.
///
/// The file may change back before the next scan, which would then see no difference. The client
/// that read it must be notified all the same.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct UnindexedRead {
    pub path: String,
    /// `None` if the read found no file.
    pub version: Option<FileVersion>,
}

impl Folder {
    /// Answers `resources/read`.
    pub async fn read(self: Arc<Self>, cx: Context) -> mcpcast::Result<Contents> {
        let path = cx.variables().joined(PATH_VARIABLE).unwrap_or_default().into_owned();
        // `a%2Fb` would be a second name for `a/b`, whose subscribers would never hear of a change.
        if change_key(cx.uri()) != change_key(&self.uri(&path)) {
            return Err(Error::not_found());
        }
        tokio::task::spawn_blocking(move || self.read_file(&path)).await?
    }

    /// Answers `resources/list`.
    pub async fn list(self: Arc<Self>, page: Page) -> Listing {
        if page.after.is_none() {
            // The client may be listing because another node announced a change that this node has
            // yet to scan. It would get no second notification: this node's announcement has the
            // same fingerprint, and so counts as a repeat.
            self.wait_for_scan().await;
        }
        let index = self.index.read();
        let mut files = index.after(page.after.as_deref());
        let entries: Vec<_> = files
            .by_ref()
            .take(page.limit)
            .map(|(path, version)| self.info(path, version))
            .collect();
        let has_more = files.next().is_some();
        let next = if has_more { entries.last().map(|last| last.name.clone()) } else { None };
        Listing { entries, next }
    }

    /// Returns the URI of the file at `path`.
    pub fn uri(&self, path: &str) -> String {
        format!("{}{}", self.uri_prefix, utf8_percent_encode(path, ESCAPED_IN_A_PATH))
    }

    fn read_file(&self, path: &str) -> mcpcast::Result<Contents> {
        let read = self.tree.read(path, self.max_bytes);
        match &read {
            Ok((_, version)) => self.record_if_unindexed(path, Some(*version)),
            Err(ReadError::NotFound) => self.record_if_unindexed(path, None),
            Err(_) => {}
        }
        contents::of_file(read.map(|(bytes, _)| bytes), Path::new(path), self.mime_type.as_deref())
    }

    fn record_if_unindexed(&self, path: &str, version: Option<FileVersion>) {
        if version != self.index.read().get(path) {
            self.unindexed_reads.lock().insert(UnindexedRead { path: path.to_owned(), version });
        }
    }

    /// Waits until the index has caught up with the events that have arrived so far.
    async fn wait_for_scan(&self) {
        let (done, scanned) = oneshot::channel();
        // These fail only if the watching thread has ended, and then there is nothing to wait for.
        let _ = self.scan_requests.send(ScanRequest::CatchUp(done));
        let _ = scanned.await;
    }

    fn info(&self, path: &str, version: &FileVersion) -> ResourceInfo {
        let mut info = ResourceInfo::new(self.uri(path), path);
        info.size = Some(version.size);
        info.mime_type =
            self.mime_type.as_deref().or_else(|| mime::by_name(Path::new(path))).map(String::from);
        info
    }
}
