//! Sessions, which the revisions before 2026-07-28 have, served from any node.
//!
//! A session is a record in the store, and no node owns it. Its stream, its requests and the
//! client's answers may each land on a different node. So the nodes tell each other what happens
//! through [`events`] on the hub, and pass larger messages through the store by [`relay`].

mod cancellation;
mod event_id;
mod events;
mod identify;
mod lifecycle;
mod questions;
mod relay;
mod stream;
mod subscribe;
mod upkeep;
mod waiters;

use std::sync::Arc;

use backon::Retryable;
use bytes::Bytes;
pub(crate) use cancellation::Cancellation;
pub(crate) use event_id::EventIds;
pub(crate) use identify::{Belonging, sessionless_peer};
pub(crate) use lifecycle::SessionGuard;
use mcpcast_hub::Hub;
use mcpcast_session::{SessionId, SessionStore, UpdateError};
pub(crate) use stream::SessionStream;
use tokio::sync::Notify;
use tokio::time::Instant;
use waiters::Waiters;
#[cfg(fuzzing)]
pub(crate) use {event_id::parse_event_id, events::SessionMessage};

use crate::admission::{Admission, Limits};
use crate::background::{LONGEST_PAUSE, backoff};
use crate::protocol::{Failure, FailureKind};
use crate::subscriptions::Subscriptions;

/// Everything that a node does with sessions.
pub(crate) struct Sessions {
    store: Arc<dyn SessionStore>,
    hub: Arc<dyn Hub>,
    subscriptions: Arc<Subscriptions>,
    admission: Arc<Admission>,
    limits: Arc<Limits>,
    waiters: Arc<Waiters>,
    hub_had_gap: Notify,
    /// Held while a large frame is being stored, so that this node stores one at a time.
    storing_large_frame: tokio::sync::Mutex<()>,
}

impl Sessions {
    pub(crate) fn new(
        store: Arc<dyn SessionStore>,
        hub: Arc<dyn Hub>,
        subscriptions: Arc<Subscriptions>,
        admission: Arc<Admission>,
        limits: Arc<Limits>,
    ) -> Self {
        Self {
            store,
            hub,
            subscriptions,
            admission,
            limits,
            waiters: Arc::default(),
            hub_had_gap: Notify::new(),
            storing_large_frame: tokio::sync::Mutex::new(()),
        }
    }

    /// One of the session's named values.
    pub(crate) async fn value(&self, id: SessionId, key: &str) -> Result<Option<Bytes>, Failure> {
        Ok(self.store.value(id, key).await?)
    }

    /// Replaces a named value if it still is `expected`, and says whether it was.
    pub(crate) async fn swap_value(
        &self,
        id: SessionId,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
    ) -> Result<bool, Failure> {
        let limit = self.limits.session_values;
        match self.store.swap_value(id, key, expected, value, limit).await {
            Err(UpdateError::LimitReached) => {
                let kind = FailureKind::OverQuota;
                Err(Failure::over_limit(kind, "The session is full", "session_values", limit))
            }
            other => Ok(other?),
        }
    }

    /// Repeats `attempt` while what it needs is unavailable, for up to `hub_outage`. While the
    /// session is full, as when its client does not read, it goes on for `stalled_peer`.
    pub(crate) async fn retry_while_unavailable<T, Attempt>(
        &self,
        attempt: impl FnMut() -> Attempt,
    ) -> Result<T, Failure>
    where
        Attempt: Future<Output = Result<T, Failure>>,
    {
        let started = Instant::now();
        let may_pass = |failure: &Failure| match failure.kind() {
            FailureKind::Unavailable => started.elapsed() < self.limits.hub_outage,
            FailureKind::OverQuota => started.elapsed() < self.limits.stalled_peer,
            _ => false,
        };
        attempt.retry(backoff(LONGEST_PAUSE)).sleep(tokio::time::sleep).when(may_pass).await
    }
}

impl From<UpdateError> for Failure {
    fn from(error: UpdateError) -> Self {
        match error {
            UpdateError::SessionGone => Self::unknown_session(),
            UpdateError::Store(error) => error.into(),
            // Whoever gives a limit handles this first, since only it knows the limit's name.
            UpdateError::LimitReached => Self::internal(),
        }
    }
}
