//! Cancelling a session's request, on whichever node is serving it.

use std::sync::Arc;

use mcpcast_session::SessionId;

use super::Sessions;
use super::events::SessionEvent;
use super::waiters::{Awaited, Signal};
use crate::protocol::{Failure, RequestId};

impl Sessions {
    /// Serves the client's `notifications/cancelled`.
    pub(crate) async fn cancel(
        &self,
        session: SessionId,
        request: &RequestId,
    ) -> Result<(), Failure> {
        let awaited = Awaited::Cancel(request.json().to_owned());
        self.announce(session, SessionEvent::Wake { awaited, key: None }).await
    }

    /// Resolves once the client cancels `request`. It listens from this call on.
    pub(crate) fn cancelled(
        &self,
        session: SessionId,
        request: &RequestId,
    ) -> impl Future<Output = ()> + use<> {
        let mut waiter = self.waiters.register(session, Awaited::Cancel(request.json().to_owned()));
        async move { while matches!(waiter.next().await, Signal::CheckStore) {} }
    }

    /// Like [`cancelled`](Self::cancelled), but it also resolves once the session has ended.
    pub(crate) fn cancelled_or_ended(
        self: &Arc<Self>,
        session: SessionId,
        request: &RequestId,
    ) -> impl Future<Output = ()> + use<> {
        let mut waiter = self.waiters.register(session, Awaited::Cancel(request.json().to_owned()));
        let sessions = self.clone();
        async move {
            let load = || async { Ok(sessions.store.load(session, None).await?) };
            // The first check is for a session that ended before this began to listen.
            while matches!(sessions.retry_while_unavailable(load).await, Ok(Some(_))) {
                if matches!(waiter.next().await, Signal::Ready { .. }) {
                    return;
                }
            }
        }
    }
}
