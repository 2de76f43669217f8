//! The node's one subscription to the hub, and what each of its events does.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use backon::Retryable;
use futures_util::FutureExt;
use mcpcast_hub::{Event, Hub, Message, Notification, Position, Start, Subscription, Topic};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::{Changed, MARK, PendingLoad, StreamId, Subscriptions, pacing};
use crate::background::{LONGEST_PAUSE, backoff, restart_on_failure};
use crate::catalog::CurrentCatalog;
use crate::protocol::Failure;
use crate::telemetry::Telemetry;

/// Up to this many events that are ready together are applied together, so that each stream is
/// woken once for all of them.
const BATCH: usize = 1024;

/// After a gap or a long outage, streams are told or ended over this long at most.
pub(super) const SPREAD: Duration = Duration::from_secs(3);

/// The read cache and the sessions also act on what the hub says. This module cannot import them,
/// so they hear of it through this trait.
#[async_trait]
pub(crate) trait HubObserver: Send + Sync {
    /// Something changed. This is called before any subscriber is told.
    fn on_change(&self, changed: &Changed);

    /// Messages may have been missed. This is called before any subscriber is told.
    fn on_gap(&self);

    /// A message that is no notification arrived. Gives false if it is not understood.
    fn on_other_message(&self, payload: &[u8]) -> bool;

    /// Loads a session's subscriptions again after a gap.
    async fn reload_session(self: Arc<Self>, pending: &PendingLoad) -> Result<(), Failure>;
}

/// Applies the hub's notifications to this node.
pub(crate) struct Follower {
    pub(crate) hub: Arc<dyn Hub>,
    pub(crate) subscriptions: Arc<Subscriptions>,
    pub(crate) catalog: Arc<CurrentCatalog>,
    pub(crate) telemetry: Arc<Telemetry>,
    /// It is weak, so that following the hub does not keep a dropped server alive.
    pub(crate) observer: Weak<dyn HubObserver>,
}

impl Follower {
    /// Follows the hub until this future is dropped.
    pub(crate) async fn run(self) {
        restart_on_failure("hub follower", || self.follow_forever()).await;
    }

    async fn follow_forever(&self) -> Result<(), Infallible> {
        let mut run = Run { follower: self, started: SystemTime::now(), recovery: None };
        loop {
            if let Ok(subscription) = self.subscribe().await {
                run.follow(subscription).await;
            }
            tokio::time::sleep(LONGEST_PAUSE / 10).await;
        }
    }

    /// Subscribes, and tries again for as long as that fails.
    async fn subscribe(&self) -> Result<Subscription, mcpcast_hub::Error> {
        let mut has_warned = false;
        // Starting with the oldest message shows what changed before this node began, which a
        // session that resumes here needs to know.
        (|| self.hub.subscribe(Topic::notifications(), Start::Oldest))
            .retry(backoff(LONGEST_PAUSE))
            .sleep(tokio::time::sleep)
            .notify(|error, _pause| {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "waiting for the hub");
                }
            })
            .await
    }
}

/// The state of the follower while it runs.
struct Run<'a> {
    follower: &'a Follower,
    started: SystemTime,
    /// The task that deals with the last gap or outage. The next one replaces it, which is safe
    /// because each covers all the streams.
    recovery: Option<AbortOnDropHandle<()>>,
}

impl Run<'_> {
    /// Applies the events of `subscription` until its backend is gone.
    async fn follow(&mut self, mut subscription: Subscription) {
        self.on_gap(&subscription, subscription.position());
        while let Some(first) = subscription.next().await {
            self.apply(first, &subscription);
            for _ in 1..BATCH {
                let Some(Some(ready)) = subscription.next().now_or_never() else { break };
                self.apply(ready, &subscription);
            }
            self.follower.subscriptions.wake_streams();
            tokio::task::coop::consume_budget().await;
        }
        self.on_disconnected();
    }

    fn apply(&mut self, event: Event, subscription: &Subscription) {
        match event {
            Event::Message(message) => self.on_message(&message),
            Event::Gap(position) => self.on_gap(subscription, position),
            Event::Disconnected => self.on_disconnected(),
            _ => {}
        }
    }

    fn on_message(&self, message: &Message) {
        let Some(observer) = self.follower.observer.upgrade() else { return };
        let error = match serde_json::from_slice(&message.payload) {
            Ok(notification) => return self.apply_notification(&*observer, &notification, message),
            Err(error) => error,
        };
        if message.payload != MARK && !observer.on_other_message(&message.payload) {
            tracing::warn!(%error, "ignoring a hub message that is not a notification");
        }
        if let Some(position) = message.position {
            self.follower.subscriptions.index.lock().advance(position);
        }
    }

    fn apply_notification(
        &self,
        observer: &dyn HubObserver,
        notification: &Notification,
        message: &Message,
    ) {
        let Follower { subscriptions, catalog, telemetry, .. } = self.follower;
        let Some(changed) = Changed::new(&notification.change, &catalog.get()) else { return };
        // What was published before this node began is replayed from the log, and is not measured.
        let is_replay = message.published_at.is_some_and(|time| time < self.started);
        let fan_out = (!is_replay).then(|| telemetry.begin_fan_out(message));
        // The cache must forget the old contents first, since a client may read once it is told.
        observer.on_change(&changed);
        let subscribers = subscriptions.index.lock().raise_for_change(
            &changed,
            &notification.audience,
            message.position,
            notification.fingerprint.as_deref(),
        );
        if let Some(fan_out) = fan_out {
            fan_out.finish(&notification.change, subscribers);
        }
    }

    /// Stops trusting everything that was learned before `position`. A new subscription to the hub
    /// begins this way too.
    fn on_gap(&mut self, subscription: &Subscription, position: Position) {
        let Some(observer) = self.follower.observer.upgrade() else { return };
        let subscriptions = &self.follower.subscriptions;
        let was_connected_before = subscriptions.has_connected.swap(true, Ordering::Relaxed);
        if was_connected_before {
            tracing::warn!(
                "hub messages may have been missed: every subscriber will be told to read again"
            );
        }
        observer.on_gap();
        let streams = subscriptions.update_index(|index| {
            if was_connected_before {
                index.count_gap();
            }
            index.reset_after_gap(position);
            index.stream_ids()
        });
        subscriptions.barrier.send_replace(Some(subscription.barrier()));
        self.recover(refresh_streams(subscriptions.clone(), observer, streams));
    }

    fn on_disconnected(&mut self) {
        let subscriptions = self.follower.subscriptions.clone();
        let was_connected = subscriptions.barrier.send_replace(None).is_some();
        if !was_connected {
            return;
        }
        tracing::warn!("the hub is unreachable");
        self.recover(async move {
            let outage = subscriptions.limits.hub_outage;
            tokio::time::sleep(outage).await;
            tracing::warn!(
                ?outage,
                "the hub is still unreachable: ending streams so that clients move"
            );
            subscriptions.end_silent_streams().await;
        });
    }

    fn recover(&mut self, recovery: impl Future<Output = ()> + Send + 'static) {
        self.recovery = Some(AbortOnDropHandle::new(tokio::spawn(recovery)));
    }
}

/// The follower has panicked, or its server is gone. No stream would hear anything, so they all
/// end.
impl Drop for Run<'_> {
    fn drop(&mut self) {
        let subscriptions = &self.follower.subscriptions;
        subscriptions.barrier.send_replace(None);
        subscriptions.update_index(|index| {
            for id in index.stream_ids() {
                index.end(id);
            }
        });
    }
}

/// Tells each stream that all it subscribes to may have changed. A session's stream has its
/// subscriptions loaded again first, since news of them may have been missed too.
async fn refresh_streams(
    subscriptions: Arc<Subscriptions>,
    observer: Arc<dyn HubObserver>,
    mut streams: Vec<StreamId>,
) {
    // The next gap starts over, so with a fixed order the last streams might never be reached.
    fastrand::shuffle(&mut streams);
    let mut reloads = JoinSet::new();
    let refresh = |some: &[StreamId]| {
        subscriptions.update_index(|index| {
            for &id in some {
                match index.pending_load(id) {
                    Some(pending) => {
                        reloads.spawn(reload(subscriptions.clone(), observer.clone(), pending));
                    }
                    None => index.raise_all(id),
                }
            }
        });
    };
    pacing::spread_over(SPREAD, streams, refresh).await;
    reloads.join_all().await;
}

async fn reload(
    subscriptions: Arc<Subscriptions>,
    observer: Arc<dyn HubObserver>,
    pending: PendingLoad,
) {
    if observer.reload_session(&pending).await.is_err() {
        subscriptions.end_stream(pending.stream);
    }
}
