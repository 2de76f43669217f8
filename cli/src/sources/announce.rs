//! Publishes the changes that the watchers find, and retries until the hub has accepted them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use futures_util::{StreamExt, stream};
use mcpcast::Server;
use mcpcast::hub::{self, Audience, Change, Notification};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::continuity::{ContinuityTask, FilesDigest, Manifest, SourceState};
use super::problems::Problems;
use super::version::FileChange;

/// How many publishes run at once. Those that run together share a call to Redis.
const MAX_CONCURRENT_PUBLISHES: usize = 256;
const RETRY_POLICY: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).without_max_times();

/// A handle to the queue of changes that are still to be published.
///
/// The queue is a set, so however long the hub is away, it holds one entry for each file.
#[derive(Clone, Debug, Default)]
pub struct Announcer {
    queue: Arc<Queue>,
    /// The tenants that are told when the list of resources changes. `None` means everyone.
    tenants: Option<Vec<String>>,
}

#[derive(Debug, Default)]
struct Queue {
    pending: Mutex<Batch>,
    added: Notify,
    /// The sources as the watchers last saw them. It changes only while `pending` is locked.
    seen: Mutex<Manifest>,
    /// The sources as far as their changes have been published.
    announced: watch::Sender<Manifest>,
    problems: Problems,
}

/// Announcements that are published together.
#[derive(Debug, Default)]
struct Batch {
    /// Each announcement with its [fingerprint](FileChange::fingerprint), if it has one.
    announcements: HashMap<Announcement, Option<u64>>,
    /// How long to wait before publishing. See [`FileChange::announcement_delay`].
    delay: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Announcement {
    change: Change,
    /// The only tenant that is told. `None` means everyone.
    tenant: Option<String>,
}

impl Announcer {
    /// Returns a handle to the same queue, for a source that only these tenants can see.
    pub fn for_tenants(&self, tenants: Option<Vec<String>>) -> Self {
        Self { queue: self.queue.clone(), tenants }
    }

    /// The problems of the sources.
    pub(super) fn problems(&self) -> Problems {
        self.queue.problems.clone()
    }

    /// Adds the source with this URI or template to the node's manifest.
    pub(super) fn add_source(&self, source: &str, state: SourceState) {
        self.queue.seen.lock().sources.insert(source.to_owned(), state);
    }

    /// Queues a notification for each URI, and notes that `source` now has these `files`.
    pub(super) fn announce(
        &self,
        source: &str,
        files: FilesDigest,
        changes: Vec<(String, FileChange)>,
    ) {
        self.enqueue(source, files, changes, None);
    }

    /// Like [`Self::announce`], but also announces the list if a URI was added, retitled or removed.
    pub(super) fn announce_with_list(
        &self,
        source: &str,
        files: FilesDigest,
        changes: Vec<(String, FileChange)>,
    ) {
        let list_fingerprint = list_fingerprint(&changes);
        self.enqueue(source, files, changes, list_fingerprint);
    }

    /// Starts to publish through `server`.
    ///
    /// If the server `is_shared`, its sessions outlive the node, so this first announces what
    /// changed before the node started. A client that connects later is then not told of that.
    pub async fn start(self, server: Server, is_shared: bool) -> ContinuityTask {
        self.queue.announced.send_replace(self.queue.seen.lock().clone());
        let manifest = self.queue.announced.subscribe();
        tokio::spawn(self.problems().run(server.clone()));
        tokio::spawn(self.run(server.clone()));
        if is_shared {
            ContinuityTask::start(server, manifest).await
        } else {
            ContinuityTask::default()
        }
    }

    async fn run(self, server: Server) {
        loop {
            self.queue.added.notified().await;
            let publish = || self.queue.publish_pending(&server);
            // The policy has no limit, so an outage only delays the announcements.
            if let Err(error) = publish.retry(RETRY_POLICY).await {
                tracing::error!(%error, "cannot announce changes");
            }
        }
    }

    /// `list_fingerprint` is `None` if the list of resources has not changed.
    fn enqueue(
        &self,
        source: &str,
        files: FilesDigest,
        changes: Vec<(String, FileChange)>,
        list_fingerprint: Option<u64>,
    ) {
        let mut pending = self.queue.pending.lock();
        if let Some(state) = self.queue.seen.lock().sources.get_mut(source) {
            state.files = files;
        }
        for (uri, change) in changes {
            pending.delay = pending.delay.max(change.announcement_delay());
            let announcement = Announcement { change: Change::Resource(uri), tenant: None };
            pending.add(announcement, change.fingerprint());
        }
        if list_fingerprint.is_some() {
            let list_changed = |tenant| Announcement { change: Change::ResourceList, tenant };
            match &self.tenants {
                None => pending.add(list_changed(None), list_fingerprint),
                Some(tenants) => {
                    for tenant in tenants {
                        pending.add(list_changed(Some(tenant.clone())), list_fingerprint);
                    }
                }
            }
        }
        self.queue.added.notify_one();
    }
}

impl Queue {
    /// Publishes all that is pending. If the hub is unavailable, puts back what was not sent.
    async fn publish_pending(&self, server: &Server) -> Result<(), hub::Error> {
        let (mut batch, manifest) = {
            let mut pending = self.pending.lock();
            (std::mem::take(&mut *pending), self.seen.lock().clone())
        };
        tokio::time::sleep(batch.delay).await;
        let result = batch.publish(server).await;
        if result.is_ok() && *self.announced.borrow() != manifest {
            self.announced.send_replace(manifest);
        }
        let mut pending = self.pending.lock();
        for (announcement, fingerprint) in batch.announcements {
            pending.add(announcement, fingerprint);
        }
        result
    }
}

impl Batch {
    /// Adds an announcement. If it is in the batch already, the two merge and have no fingerprint.
    ///
    /// With a fingerprint, a file that vanished and came back would look to the hub like a repeat,
    /// and a client that had found it missing would never be told.
    fn add(&mut self, announcement: Announcement, fingerprint: Option<u64>) {
        let entry = self.announcements.entry(announcement);
        entry.and_modify(|merged| *merged = None).or_insert(fingerprint);
    }

    /// Publishes each announcement and removes it from the batch.
    ///
    /// Stops with an error as soon as the hub is unavailable. Any other failure would only happen
    /// again, so it is logged and the announcement is dropped.
    async fn publish(&mut self, server: &Server) -> Result<(), hub::Error> {
        let send = |(announcement, fingerprint): (Announcement, Option<u64>)| async move {
            let result = server.notify(announcement.notification(fingerprint)).await;
            (announcement, result)
        };
        let sends = stream::iter(self.announcements.clone()).map(send);
        let mut results = sends.buffer_unordered(MAX_CONCURRENT_PUBLISHES);
        while let Some((announcement, result)) = results.next().await {
            match result {
                Ok(()) => {}
                Err(error) if error.is_unavailable() => {
                    let changes = self.announcements.len();
                    tracing::debug!(%error, changes, "will announce changes later");
                    return Err(error);
                }
                Err(error) => {
                    tracing::error!(%error, change = ?announcement, "cannot announce a change");
                }
            }
            self.announcements.remove(&announcement);
        }
        Ok(())
    }
}

impl Announcement {
    fn notification(&self, fingerprint: Option<u64>) -> Notification {
        let fingerprint = fingerprint.map(|digest| format!("{digest:016x}"));
        let audience = Audience::new(self.tenant.clone(), None);
        Notification { change: self.change.clone(), audience, fingerprint }
    }
}

/// Returns the fingerprint of what `changes` do to the list, or `None` if they leave it as it is.
fn list_fingerprint(changes: &[(String, FileChange)]) -> Option<u64> {
    let mut combined = None;
    for (uri, change) in changes {
        if matches!(change, FileChange::Added(_) | FileChange::Retitled(_) | FileChange::Removed(_))
            && let Some(fingerprint) = change.fingerprint()
        {
            // The URI is hashed in so that the two halves of a move do not cancel each other out.
            let hash = xxh3_64_with_seed(uri.as_bytes(), fingerprint);
            combined = Some(combined.unwrap_or(0) ^ hash);
        }
    }
    combined
}
