//! From one subscription to the hub, to every stream on this node.
//!
//! A notification says only "read this again", so it is kept as a flag: flags merge, and raising
//! one too often is safe. The [`index`] holds the flags, the [`follower`] raises them, and each
//! client's [`ChangeStream`] lowers its own and yields what changed.

mod checkpoints;
mod delivery;
mod follower;
mod index;
mod keys;
mod pacing;
mod recent;
mod session_streams;
mod stream;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use checkpoints::MARK;
use delivery::Recipient;
pub(crate) use follower::{Follower, HubObserver};
use index::Index;
pub(crate) use index::{
    PendingLoad, Resume, SessionInfo, Statistics, StoredSubscription, StreamAccess, StreamId,
    Subscriber,
};
pub(crate) use keys::{Changed, Target};
use mcpcast_hub::{Barrier, Position};
use parking_lot::Mutex;
pub(crate) use stream::{ChangeStream, Update};
use tokio::sync::{Notify, watch};

use crate::admission::{Admission, Limits};
use crate::auth::Caller;
use crate::catalog::{CompiledCatalog, RequestState};
use crate::protocol::Failure;

/// How long a request waits for a hub that is reconnecting. Together with the barrier's own
/// timeout, this keeps the answer within two seconds.
const RECONNECT_WAIT: Duration = Duration::from_millis(500);

/// The open streams of this node, and what each subscribes to.
#[derive(Debug)]
pub(crate) struct Subscriptions {
    index: Mutex<Index>,
    /// Present while the hub is reachable.
    barrier: watch::Sender<Option<Barrier>>,
    has_connected: AtomicBool,
    /// Signalled when a URI has gained its first subscriber or lost its last.
    subscribed_uris_changed: Notify,
    admission: Arc<Admission>,
    limits: Arc<Limits>,
}

/// The connection to the hub.
impl Subscriptions {
    pub(crate) fn new(
        catalog: Arc<CompiledCatalog>,
        admission: Arc<Admission>,
        limits: Arc<Limits>,
    ) -> Self {
        Self {
            index: Mutex::new(Index::new(catalog)),
            barrier: watch::Sender::new(None),
            has_connected: AtomicBool::new(false),
            subscribed_uris_changed: Notify::new(),
            admission,
            limits,
        }
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.barrier.borrow().is_some()
    }

    /// Whether the hub has ever been reached.
    pub(crate) fn has_connected(&self) -> bool {
        self.has_connected.load(Ordering::Relaxed)
    }

    /// Gives a hub that is not connected a moment to connect.
    pub(crate) async fn wait_briefly_for_hub(&self) {
        if !self.is_connected() {
            let mut barrier = self.barrier.subscribe();
            tokio::time::timeout(RECONNECT_WAIT, barrier.wait_for(Option::is_some)).await.ok();
        }
    }

    /// Waits until this node has applied everything that was published before the call.
    pub(crate) async fn pass_barrier(&self) -> Result<(), Failure> {
        let barrier = self.barrier.borrow().clone();
        Ok(barrier.ok_or_else(Failure::hub_unavailable)?.wait().await?)
    }

    /// Passes the barrier, and gives a position that is at or after every earlier publish.
    pub(crate) async fn catch_up(&self) -> Result<Position, Failure> {
        self.wait_briefly_for_hub().await;
        self.pass_barrier().await?;
        Ok(self.position())
    }
}

/// Opening and ending streams.
impl Subscriptions {
    /// Opens a stream that hears of changes to `targets` from now on. With none, it ends at once.
    pub(crate) fn listen(
        self: &Arc<Self>,
        request: &RequestState,
        targets: Vec<Target>,
    ) -> Result<ChangeStream, Failure> {
        let caller = &request.peer.caller;
        let recipient = targets.iter().any(Target::is_prefix).then(|| Recipient::of(request));
        self.check_room(caller, targets.iter().map(Target::weight).sum())?;
        let permit = self.admission.admit_stream(caller.principal())?;
        let id = self.update_index(|index| {
            let is_empty = targets.is_empty();
            let id = index.open(caller.clone(), targets);
            if is_empty {
                index.end(id);
            }
            id
        });
        Ok(ChangeStream::new(self.clone(), id, caller, recipient, permit))
    }

    /// Checks that the node and the caller's quotas have room for subscriptions of this `weight`.
    pub(crate) fn check_room(&self, caller: &Caller, weight: usize) -> Result<(), Failure> {
        let totals = self.index.lock().counts_with(caller, weight);
        self.admission.check_subscriptions(caller.principal(), totals)
    }

    /// Makes a stream end, once it has yielded the changes that it still owes.
    pub(crate) fn end_stream(&self, id: StreamId) {
        self.update_index(|index| index.end(id));
    }

    /// Ends the streams that are open now, since they have been silent for `hub_outage`.
    pub(crate) async fn end_silent_streams(&self) {
        self.end_all_streams(follower::SPREAD).await;
    }

    /// Ends the streams that are open now, a few at a time, over `spread` at most.
    pub(crate) async fn end_all_streams(&self, spread: Duration) {
        let streams = self.index.lock().stream_ids();
        self.end_gradually(streams, spread).await;
    }

    /// Begins a drain: new streams end as soon as they open, and the open ones end over `spread`.
    /// Those that also carry their session's responses stay open.
    pub(crate) async fn close(&self, spread: Duration) {
        let streams = self.update_index(|index| {
            index.close();
            let mut streams = index.stream_ids();
            streams.retain(|&id| !index.carries_responses(id));
            streams
        });
        self.end_gradually(streams, spread).await;
    }

    async fn end_gradually(&self, streams: Vec<StreamId>, spread: Duration) {
        let end = |some: &[StreamId]| {
            self.update_index(|index| {
                for &id in some {
                    index.end(id);
                }
            });
        };
        pacing::spread_over(spread, streams, end).await;
    }

    /// Removes the streams that their clients have stopped reading. It never returns.
    pub(crate) async fn remove_stalled_streams(&self) {
        // A stream that is being read is polled at least once for each keep-alive.
        let period = self.limits.stalled_peer.max(2 * self.limits.keep_alive);
        loop {
            tokio::time::sleep(period).await;
            self.update_index(Index::remove_stalled);
        }
    }

    pub(crate) fn statistics(&self) -> Statistics {
        self.index.lock().statistics()
    }

    /// Wakes the streams whose flags were raised under a plain lock of the index.
    fn wake_streams(&self) {
        self.update_index(|_unchanged| {});
    }

    /// Changes the index, and wakes the tasks that the change concerns once it is unlocked.
    fn update_index<T>(&self, change: impl FnOnce(&mut Index) -> T) -> T {
        let mut index = self.index.lock();
        let result = change(&mut index);
        let wakers = index.take_wakers();
        let uris_changed = index.uris.has_changes();
        drop(index);
        for waker in wakers {
            waker.wake();
        }
        if uris_changed {
            self.subscribed_uris_changed.notify_one();
        }
        result
    }
}

/// Following the catalog, and telling it who subscribes.
impl Subscriptions {
    /// Moves every subscription over to `catalog`, in which other resources may serve the URIs
    /// that start with `prefixes`. Gives the streams whose rights must be checked again.
    pub(crate) fn replace_catalog(
        &self,
        catalog: Arc<CompiledCatalog>,
        prefixes: &[String],
    ) -> Vec<StreamAccess> {
        self.update_index(|index| index.replace_catalog(catalog, prefixes))
    }

    /// A stream's caller and all the URIs that it subscribes to, unless it is gone.
    pub(crate) fn access_of(&self, id: StreamId) -> Option<StreamAccess> {
        self.index.lock().access_of(id)
    }

    /// Waits for URIs that may have gained their first subscriber or lost their last, and gives
    /// them normalized. They are tracked only while the catalog has hooks for that. Cancel-safe.
    pub(crate) async fn next_uris_to_reconcile(&self) -> Vec<Arc<str>> {
        loop {
            let uris = self.index.lock().uris.take_changes();
            if !uris.is_empty() {
                return uris;
            }
            self.subscribed_uris_changed.notified().await;
        }
    }

    /// One of the subscribers of the `normalized` URI, if it has any.
    pub(crate) fn any_subscriber(&self, normalized: &str) -> Option<Subscriber> {
        self.index.lock().any_subscriber(normalized)
    }

    /// Ends one subscription of a session's stream, and tells its client once more.
    pub(crate) fn revoke(&self, id: StreamId, uri: Arc<str>) {
        self.update_index(|index| index.revoke(id, uri));
    }

    /// Counts a subscription that has ended against its subscriber again, while work for it goes
    /// on.
    pub(crate) fn keep_counting(self: &Arc<Self>, subscriber: Subscriber) -> SubscriptionPermit {
        let weight = Target::Resource(subscriber.uri).weight();
        self.index.lock().hold(&subscriber.caller, weight);
        SubscriptionPermit { subscriptions: self.clone(), caller: subscriber.caller, weight }
    }
}

/// Counts as one of a caller's subscriptions until it is dropped.
pub(crate) struct SubscriptionPermit {
    subscriptions: Arc<Subscriptions>,
    caller: Caller,
    weight: usize,
}

impl Drop for SubscriptionPermit {
    fn drop(&mut self) {
        self.subscriptions.index.lock().release(&self.caller, self.weight);
    }
}
