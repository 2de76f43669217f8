//! Publishing notifications, and repeating those that the hub did not take.
//!
//! Whoever notifies has stored a change already. If the hub is away, or the notifying future is
//! dropped, subscribers would stay stale unless someone tried again. So the node does.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, Retryable};
use futures_util::{StreamExt, TryStreamExt, stream};
use mcpcast_hub::{Error, Hub, Notification, Topic};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::admission::Health;
use crate::background::{LONGEST_PAUSE, backoff};
use crate::protocol::{Failure, Feature};
use crate::subscriptions::{MARK, Subscriptions};

/// How many distinct notifications wait. Past that, everything is announced as changed.
const MOST_OWED: usize = 10_000;

/// How many publishes are in flight at a time. They share calls to Redis.
const AT_ONCE: usize = 1024;

pub(crate) struct Notifier {
    hub: Arc<dyn Hub>,
    health: Arc<Health>,
    owed: Mutex<HashSet<Notification>>,
    is_owing: Notify,
    backend_failed: Notify,
}

/// Makes its notification owed if it is dropped before the hub has taken it.
struct Unconfirmed<'a> {
    notifier: &'a Notifier,
    notification: Option<Notification>,
}

impl Notifier {
    pub(crate) fn new(hub: Arc<dyn Hub>, health: Arc<Health>) -> Self {
        Self {
            hub,
            health,
            owed: Mutex::default(),
            is_owing: Notify::new(),
            backend_failed: Notify::new(),
        }
    }

    pub(super) fn hub(&self) -> &Arc<dyn Hub> {
        &self.hub
    }

    /// Publishes once, and gives the result. If that may pass later, the node also tries again.
    pub(super) async fn notify(&self, notification: Notification) -> Result<(), Error> {
        let mut unconfirmed = Unconfirmed { notifier: self, notification: Some(notification) };
        let result = self.hub.publish(Topic::notifications(), &unconfirmed.notification).await;
        match &result {
            Err(error) if error.is_unavailable() => self.report(Some(error)),
            Err(_) => unconfirmed.notification = None,
            Ok(_) => {
                unconfirmed.notification = None;
                self.report(None);
            }
        }
        result.map(drop)
    }

    /// Tells the operator once that publishing fails, and once that it works again. A full Redis
    /// does that while the node stays connected to it.
    fn report(&self, error: Option<&Error>) {
        if !self.health.report("publishing", error.map(|error| error.public_reason().to_owned())) {
            return;
        }
        if let Some(error) = error {
            tracing::warn!(%error, "changes cannot be published");
        } else {
            tracing::info!("changes are published again");
        }
    }

    /// Like [`notify`](Self::notify) for each. It gives one of the errors, if there are any.
    pub(super) async fn notify_all(&self, notifications: Vec<Notification>) -> Result<(), Error> {
        let mut rest = notifications.into_iter();
        let all = stream::iter(&mut rest).map(Ok);
        let result =
            all.try_for_each_concurrent(AT_ONCE, |notification| self.notify(notification)).await;
        for untried in rest {
            self.owe(untried);
        }
        result
    }

    fn owe(&self, mut notification: Notification) {
        // By the time that it is repeated, the state that a fingerprint names may be an old one.
        notification.fingerprint = None;
        let mut owed = self.owed.lock();
        if owed.len() < MOST_OWED {
            owed.insert(notification);
        } else {
            owed.insert(Notification::resources_under(""));
            owed.extend(Feature::ALL.map(|feature| Notification::from(feature.list_changed())));
        }
        self.is_owing.notify_one();
    }

    /// Repeats the notifications that are owed. It never returns.
    pub(crate) async fn repeat_owed(&self, subscriptions: &Subscriptions, hub_outage: Duration) {
        loop {
            self.is_owing.notified().await;
            let mut pauses = backoff(LONGEST_PAUSE).build();
            let mut silent_since = Instant::now();
            while let Err(error) = self.notify_all(self.take_owed()).await {
                if !error.is_unavailable() {
                    tracing::error!(%error, "the hub refused a notification that was being repeated");
                    break;
                }
                // A stream that stays silent tells its client that nothing has changed. Streams end
                // only right after a failure, so that those opened once the hub is back stay open.
                if silent_since.elapsed() >= hub_outage {
                    subscriptions.end_silent_streams().await;
                    silent_since = Instant::now();
                }
                tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
            }
        }
    }

    /// Has the hub probed if `failure` is a backend's, so that the node's health shows it.
    pub(super) fn note_failure(&self, failure: &Failure) {
        if failure.is_from_backend() {
            self.backend_failed.notify_one();
        }
    }

    /// After each such failure, publishes a message that means nothing until that works. So a
    /// problem is reported, and later withdrawn, whether or not anyone else publishes. It never
    /// returns.
    pub(crate) async fn probe_after_failures(&self) {
        loop {
            self.backend_failed.notified().await;
            let probe = || self.hub.send(Topic::notifications(), MARK.into());
            let retried = probe.retry(backoff(LONGEST_PAUSE)).sleep(tokio::time::sleep);
            retried.notify(|error, _pause| self.report(Some(error))).await.ok();
            self.report(None);
            tokio::time::sleep(LONGEST_PAUSE).await;
        }
    }

    fn take_owed(&self) -> Vec<Notification> {
        std::mem::take(&mut *self.owed.lock()).into_iter().collect()
    }
}

impl Drop for Unconfirmed<'_> {
    fn drop(&mut self) {
        if let Some(notification) = self.notification.take() {
            self.notifier.owe(notification);
        }
    }
}
