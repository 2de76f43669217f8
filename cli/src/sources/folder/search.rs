//! Connects a folder to its search index.

use std::path::Path;
use std::sync::Arc;

use mcpcast::uri::canonical;
use mcpcast::{Checkpoint, Context, NodeHandle, SearchQuery, SearchResults};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use super::os_watcher::ScanRequest;
use super::state::Folder;
use super::tree::Entry;
use super::{ROOT, names};
use crate::sources::disk::ReadError;
use crate::sources::search::{Files, FolderIndex};
use crate::sources::text_file::TextFile;

/// The search handler of one folder.
pub struct FolderSearch {
    pub folder: Arc<Folder>,
    pub index: Arc<FolderIndex>,
    /// Whether the folder is scanned at an interval, and so is scanned whole whenever it is asked to.
    pub is_polled: bool,
    /// All that was announced until then has been scanned.
    pub checkpoint: Mutex<Option<Checkpoint>>,
}

impl FolderSearch {
    /// Answers a search with contents that are no older than any announcement before it.
    pub async fn search(
        self: Arc<Self>,
        query: SearchQuery,
        node: NodeHandle,
        cx: Context,
    ) -> mcpcast::Result<SearchResults> {
        self.catch_up(&node).await;
        self.folder.check_problem()?;
        self.index.clone().search(query, cx.caller_for_limits()).await
    }

    /// Scans what has been announced. Another node may have seen a change that this one has not.
    async fn catch_up(&self, node: &NodeHandle) {
        let since = *self.checkpoint.lock();
        // While the hub is away nothing can be announced, and this node's own view has to serve.
        let announced = node.changes_since(&self.folder.uri_prefix, since).await.ok();
        let paths = match announced.as_ref().map(|announced| &announced.uris) {
            Some(Some(uris)) => uris.iter().flat_map(|uri| self.paths_of(uri)).collect(),
            Some(None) => vec![ROOT.into()],
            None => Vec::new(),
        };
        if !(paths.is_empty() && self.is_polled) {
            // This fails only if the watching thread has ended.
            let _ = self.folder.scan_requests.send(ScanRequest::Announced(paths));
            self.folder.wait_for_scan().await;
        }
        if let Some(announced) = announced {
            // If a slower search puts an older one back, that only causes a needless scan.
            *self.checkpoint.lock() = Some(announced.checkpoint);
        }
    }

    /// Returns the paths that `uri` may name, or the whole folder if it cannot tell.
    fn paths_of(&self, uri: &str) -> Vec<String> {
        let uri = canonical(uri.split(['?', '#']).next().unwrap_or(uri));
        let escaped = uri.strip_prefix(&self.folder.uri_prefix).unwrap_or(ROOT);
        let path = percent_decode_str(escaped.trim_end_matches('/')).decode_utf8_lossy();
        // Anyone who may publish chooses this text, so it must not lead out of the folder.
        if path == ROOT || path.split('/').all(names::is_visible) {
            names::spellings(&path)
        } else {
            Vec::new()
        }
    }
}

impl Files for Folder {
    fn uri(&self, path: &str) -> String {
        Folder::uri(self, path)
    }

    fn size(&self, path: &str) -> Option<u64> {
        self.index.read().get(path).map(|version| version.size)
    }

    fn title(&self, path: &str) -> Option<String> {
        self.index.read().title(path).map(String::from)
    }

    fn open(&self, path: &str) -> Result<Option<TextFile>, ReadError> {
        let found = self.tree.root().and_then(|root| match self.tree.find(&root, path)? {
            Entry::File { real, version } if !self.shadowed.contains(&self.uri(path)) => {
                Ok((root.open(&real)?, version))
            }
            _ => Err(ReadError::NotFound),
        });
        if matches!(found, Err(ReadError::NotFound)) {
            self.record_if_unindexed(path, None);
        }
        let (file, version) = found?;
        self.record_if_unindexed(path, Some(version));
        Ok(TextFile::new(file, Path::new(path), self.encoding)?)
    }
}
