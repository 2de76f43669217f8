//! Cancelling a session's request, on whichever node is serving it.

use std::sync::Arc;

use mcpcast_session::SessionId;

use super::Sessions;
use super::events::SessionEvent;
use super::waiters::{Awaited, Signal, Waiter};
use crate::protocol::{Failure, RequestId};

impl Sessions {
    /// Serves the client's `notifications/cancelled`.
    pub(crate) async fn cancel(
        &self,
        session: SessionId,
        request: &RequestId,
    ) -> Result<(), Failure> {
        let awaited = Awaited::Cancel(request.json().to_owned());
        self.publish_event(session, SessionEvent::Wake { awaited, key: None }).await
    }

    /// Listens for the cancellation of `request`, from now on.
    pub(crate) fn cancellation(
        self: &Arc<Self>,
        session: SessionId,
        request: &RequestId,
    ) -> Cancellation {
        let waiter = self.waiters.register(session, Awaited::Cancel(request.json().to_owned()));
        Cancellation { sessions: self.clone(), session, waiter }
    }
}

/// Keeps the cancellation of one request until it is asked for.
pub(crate) struct Cancellation {
    sessions: Arc<Sessions>,
    session: SessionId,
    waiter: Waiter,
}

impl Cancellation {
    /// Resolves once the client has cancelled the request or ended its session.
    pub(crate) async fn cancelled(&mut self) {
        while matches!(self.waiter.next().await, Signal::CheckStore) {
            // A store that stays away is no reason to stop a handler, which may not need it.
            if matches!(self.has_session_ended().await, Ok(true)) {
                return;
            }
        }
    }

    /// Like [`cancelled`](Self::cancelled), for a stream. That could outlive a session which ended
    /// before this began to listen, so it looks first. It fails if the store cannot tell.
    pub(crate) async fn stream_cancelled(mut self) -> Result<(), Failure> {
        while !self.has_session_ended().await? {
            if matches!(self.waiter.next().await, Signal::Ready { .. }) {
                break;
            }
        }
        Ok(())
    }

    async fn has_session_ended(&self) -> Result<bool, Failure> {
        let load = || async { Ok(self.sessions.store.load(self.session, None).await?) };
        Ok(self.sessions.retry_while_unavailable(load).await?.is_none())
    }
}
