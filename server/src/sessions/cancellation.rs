//! Cancelling a session's request, on whichever node is serving it.
//!
//! The hub carries the cancellation. The session also keeps the latest ones, so that a node which
//! has missed messages can look there.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use mcpcast_session::SessionId;
use serde::{Deserialize, Serialize};

use super::Sessions;
use super::events::SessionEvent;
use super::waiters::{Awaited, Signal, Waiter};
use crate::protocol::{Failure, FailureKind, RequestId};

/// The session's value that holds a JSON array of [`Cancelled`], oldest first. `1` is its format.
const CANCELLED_KEY: &str = "cancelled:1";
const MOST_KEPT: usize = 100;

/// How far the clocks of two nodes may differ.
const CLOCK_SKEW: Duration = Duration::from_secs(5);

#[derive(Debug, Serialize, Deserialize)]
struct Cancelled {
    /// The request's id, as JSON text.
    id: String,
    /// In seconds since 1970. A client that uses an id again must not lose the later request.
    at: u64,
}

fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn parse(stored: Option<&Bytes>) -> Vec<Cancelled> {
    stored.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default()
}

impl Sessions {
    /// Serves the client's `notifications/cancelled`.
    pub(crate) async fn cancel(
        &self,
        session: SessionId,
        request: &RequestId,
    ) -> Result<(), Failure> {
        match self.keep_cancellation(session, request).await {
            // A caller whose share of the store is full can still cancel, through the hub alone.
            Err(failure) if *failure.kind() != FailureKind::OverQuota => return Err(failure),
            _ => {}
        }
        let awaited = Awaited::Cancel(request.json().to_owned());
        self.publish_event(session, SessionEvent::Wake { awaited, key: None }).await
    }

    async fn keep_cancellation(
        &self,
        session: SessionId,
        request: &RequestId,
    ) -> Result<(), Failure> {
        // Each race that is lost adds another cancellation, so more tries would push this one out.
        for _ in 0..MOST_KEPT {
            let stored = self.value(session, CANCELLED_KEY).await?;
            let mut latest = parse(stored.as_ref());
            let at = unix_seconds(SystemTime::now());
            latest.push(Cancelled { id: request.json().to_owned(), at });
            let kept = &latest[latest.len().saturating_sub(MOST_KEPT)..];
            let json = serde_json::json!(kept).to_string();
            if self.swap_value(session, CANCELLED_KEY, stored, Some(json.into())).await? {
                break;
            }
        }
        Ok(())
    }

    /// Listens for the cancellation of `request`, from now on.
    pub(crate) fn cancellation(
        self: &Arc<Self>,
        session: SessionId,
        request: &RequestId,
    ) -> Cancellation {
        let waiter = self.waiters.register(session, Awaited::Cancel(request.json().to_owned()));
        Cancellation { sessions: self.clone(), session, waiter, since: SystemTime::now() }
    }
}

/// Keeps the cancellation of one request until it is asked for.
pub(crate) struct Cancellation {
    sessions: Arc<Sessions>,
    session: SessionId,
    waiter: Waiter,
    since: SystemTime,
}

impl Cancellation {
    /// Resolves once the client has cancelled the request or ended its session.
    pub(crate) async fn cancelled(&mut self) {
        while matches!(self.waiter.next().await, Signal::CheckStore) {
            // A store that stays away is no reason to stop a handler, which may not need it.
            if matches!(self.is_cancelled_in_store().await, Ok(true)) {
                return;
            }
        }
    }

    /// Like [`cancelled`](Self::cancelled), for a stream. That could outlive a session which ended
    /// before this began to listen, so it looks first. It fails if the store cannot tell.
    pub(crate) async fn stream_cancelled(mut self) -> Result<(), Failure> {
        while !self.is_cancelled_in_store().await? {
            if matches!(self.waiter.next().await, Signal::Ready { .. }) {
                break;
            }
        }
        Ok(())
    }

    /// Whether the session has ended, or keeps a cancellation of this request.
    async fn is_cancelled_in_store(&self) -> Result<bool, Failure> {
        let store = &self.sessions.store;
        let read = || async {
            Ok(tokio::try_join!(
                store.load(self.session, None),
                store.value(self.session, CANCELLED_KEY)
            )?)
        };
        let (session, stored) = self.sessions.retry_while_unavailable(read).await?;
        let earliest = unix_seconds(self.since - CLOCK_SKEW);
        let is_this_request = |Cancelled { id, at }: Cancelled| {
            at >= earliest && *self.waiter.awaited() == Awaited::Cancel(id)
        };
        Ok(session.is_none() || parse(stored.as_ref()).into_iter().any(is_this_request))
    }
}
