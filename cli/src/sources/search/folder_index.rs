//! The index of one folder, as its watcher and its searches see it.

use std::sync::Arc;

use mcpcast::{Caller, SearchQuery, SearchResults};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::backlog::{Backlog, Moment};
use super::snapshot::Snapshot;
use super::{Files, Shared, hits};

/// The index of one folder.
pub struct FolderIndex {
    pub(super) files: Arc<dyn Files>,
    /// Its receivers are told when files leave it.
    pub(super) backlog: watch::Sender<Backlog>,
    snapshot: Mutex<Arc<Snapshot>>,
    shared: Arc<Shared>,
}

impl FolderIndex {
    pub(super) fn new(files: Arc<dyn Files>, empty: Snapshot, shared: Arc<Shared>) -> Self {
        let snapshot = Mutex::new(Arc::new(empty));
        Self { files, backlog: watch::Sender::default(), snapshot, shared }
    }

    /// Records that the file at `path` was added, edited or removed. No search that starts after
    /// this sees what the file held before.
    pub fn mark_changed(&self, path: &str) {
        let size = self.files.size(path).unwrap_or(0);
        self.backlog.send_if_modified(|backlog| {
            backlog.add(path, size);
            false
        });
    }

    /// Answers a search. It waits for the index, and then for the caller's turn.
    pub async fn search(
        self: Arc<Self>,
        query: SearchQuery,
        caller: &Caller,
    ) -> mcpcast::Result<SearchResults> {
        let start = self.make_changes_due();
        let mut backlog = self.backlog.subscribe();
        let caught_up = backlog.wait_for(|backlog| backlog.is_indexed_until(start));
        // If time runs out, the result says which part of the index is missing.
        let _ = tokio::time::timeout(self.shared.wait, caught_up).await;

        let permit = self.shared.queue.acquire(caller).await;
        let permit = permit.map_err(|error| error.into_error("search index"))?;
        let search = move || {
            // The work goes on if the request is cancelled, so the permit must last as long.
            let _permit = permit;
            // A file leaves the backlog only after it is in the snapshot, so the order matters.
            let stale = self.backlog.borrow().stale_at(start);
            hits::find(&*self.files, &self.snapshot(), &stale, &query)
        };
        let results = tokio::task::spawn_blocking(search).await.map_err(anyhow::Error::new)?;
        Ok(results?)
    }

    /// Has the indexer take up every change so far, and returns the moment of the last.
    pub(super) fn make_changes_due(&self) -> Moment {
        let mut now = 0;
        self.backlog.send_if_modified(|backlog| {
            if backlog.make_due() {
                // This fails if a message is waiting already, which serves as well.
                let _ = self.shared.wake_indexer.try_send(());
            }
            now = backlog.now();
            false
        });
        now
    }

    pub(super) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.lock().clone()
    }

    pub(super) fn set_snapshot(&self, snapshot: Snapshot) {
        *self.snapshot.lock() = Arc::new(snapshot);
    }
}
