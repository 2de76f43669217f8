//! Checking the rights of open subscriptions again, when the catalog has changed under them.

use std::sync::Arc;

use backon::Retryable;
use futures_util::{StreamExt, stream};

use super::Dispatcher;
use crate::background::{LONGEST_PAUSE, backoff};
use crate::catalog::{GUARDS_AT_ONCE, Peer, RequestState};
use crate::protocol::{Failure, Revision};
use crate::subscriptions::{StreamAccess, StreamId};

/// How often a check is repeated after a guard has failed, before its stream is ended.
const RETRIES: usize = 3;

impl Dispatcher {
    /// Rechecks a stream if the catalog changed while `request` was opening it, since the update
    /// could not see the stream yet.
    pub(super) async fn recheck_if_catalog_changed(
        self: &Arc<Self>,
        request: &RequestState,
        stream: StreamId,
    ) {
        if self.parts.catalog.get().resources_version != request.catalog.resources_version
            && let Some(access) = self.parts.subscriptions.access_of(stream)
        {
            self.clone().recheck(access).await;
        }
    }

    /// Ends a stream if the current catalog would not grant all these subscriptions. Its client
    /// then opens another, and gets those that it still may have.
    pub(super) async fn recheck(self: Arc<Self>, access: StreamAccess) {
        if !self.parts.catalog.get().restricts_subscriptions {
            return;
        }
        let pauses = backoff(LONGEST_PAUSE).with_max_times(RETRIES);
        let may_stay_open = (|| self.recheck_once(&access)).retry(pauses).sleep(tokio::time::sleep);
        if !matches!(may_stay_open.await, Ok(true)) {
            self.parts.subscriptions.end_stream(access.stream);
        }
    }

    /// Gives whether the stream may stay open.
    async fn recheck_once(self: &Arc<Self>, access: &StreamAccess) -> Result<bool, Failure> {
        let caller = access.caller.clone();
        let peer = match access.session {
            Some(session) => self.parts.sessions.peer(session.id, caller).await?,
            None => Peer::new(Revision::LATEST, caller),
        };
        let request = &self.request_state(peer);
        let check = |uri: Arc<str>| async move { (request.may_stay_subscribed(&uri).await, uri) };
        let mut checks =
            stream::iter(access.uris.clone()).map(check).buffer_unordered(GUARDS_AT_ONCE).boxed();
        while let Some((is_permitted, uri)) = checks.next().await {
            if is_permitted? {
                continue;
            }
            // On stdio and HTTP+SSE, ending the stream would end the whole session, and the client
            // could not open another. So there only the subscription ends.
            let Some(session) = access.session.filter(|session| session.carries_responses) else {
                return Ok(false);
            };
            self.parts.subscriptions.revoke(access.stream, uri.clone());
            self.parts.sessions.unsubscribe(session.id, uri.to_string()).await?;
        }
        Ok(true)
    }
}
