//! What the session layer does to the streams of its sessions.

use std::sync::Arc;

use mcpcast_session::SessionId;

use super::{
    ChangeStream, Index, PendingLoad, Recipient, Resume, SessionInfo, StoredSubscription, StreamId,
    Subscriptions,
};
use crate::admission::Permit;
use crate::auth::Caller;
use crate::catalog::RequestState;
use crate::protocol::Failure;

impl Subscriptions {
    /// Opens a session's stream. It hears of changes at once, but has its stored subscriptions only
    /// after [`load`](Self::load).
    pub(crate) fn open_session_stream(
        self: &Arc<Self>,
        request: &RequestState,
        session: SessionInfo,
        permit: Permit,
    ) -> (ChangeStream, PendingLoad) {
        let caller = &request.peer.caller;
        let pending = self.update_index(|index| index.open_session(caller.clone(), session));
        // The session may subscribe to a prefix at any time.
        let recipient = Some(Recipient::of(request));
        (ChangeStream::new(self.clone(), pending.stream, caller, recipient, permit), pending)
    }

    /// Checks that there is room for a session's stream to have subscriptions of this `weight`.
    pub(crate) fn check_room_for_session(
        &self,
        pending: &PendingLoad,
        weight: usize,
    ) -> Result<(), Failure> {
        self.check_session(&self.index.lock(), &pending.caller, pending.session.id, weight)
    }

    /// What the session holds on this node already does not count, since `weight` replaces it. Nor
    /// does a session ever outweigh its owner's quota by itself, or it could never have a stream.
    fn check_session(
        &self,
        index: &Index,
        caller: &Caller,
        session: SessionId,
        weight: usize,
    ) -> Result<(), Failure> {
        let principal = caller.principal();
        let in_quota = self.admission.quotas().lowest(principal, |quota| quota.subscriptions);
        let replaced = index.streams_of(session).iter().map(|stream| stream.weight).sum();
        let totals = index.counts_with(caller, weight.min(in_quota)).without(replaced);
        self.admission.check_subscriptions(principal, totals)
    }

    /// Gives a stream the subscriptions from the store, and flags what its client may have missed.
    pub(crate) fn load(
        &self,
        pending: &PendingLoad,
        stored: Vec<StoredSubscription>,
        resume: Resume,
    ) {
        self.update_index(|index| index.load(pending, stored, resume));
    }

    /// Subscribes the session's streams on this node to `uri`, which some node has granted.
    /// `passed_guard` says whether the resource had a guard there. That node did not know how much
    /// room this one has, so a stream that outgrows it ends, and its client opens another.
    pub(crate) fn subscribe_session(&self, session: SessionId, uri: &str, passed_guard: bool) {
        self.update_index(|index| {
            for stream in index.streams_of(session) {
                index.subscribe(stream.id, uri, passed_guard);
            }
            for stream in index.streams_of(session) {
                if self.check_session(index, &stream.caller, session, stream.weight).is_err() {
                    index.end(stream.id);
                }
            }
        });
    }

    pub(crate) fn unsubscribe_session(&self, session: SessionId, uri: &str) {
        self.update_index(|index| {
            for stream in index.streams_of(session) {
                index.unsubscribe(stream.id, uri);
            }
        });
    }

    /// Ends those of the session's streams on this node whose number is below `number`.
    pub(crate) fn end_streams_before(&self, session: SessionId, number: u64) {
        self.update_index(|index| {
            for stream in index.streams_of(session) {
                if stream.number < number {
                    index.end(stream.id);
                }
            }
        });
    }

    /// Ends all the session's streams on this node.
    pub(crate) fn end_streams_of(&self, session: SessionId) {
        self.end_streams_before(session, u64::MAX);
    }

    /// Every stream on this node that belongs to a session.
    pub(crate) fn session_streams(&self) -> Vec<(SessionId, StreamId)> {
        self.index.lock().session_streams()
    }

    /// Whether any open stream also carries its session's responses.
    pub(crate) fn any_stream_carries_responses(&self) -> bool {
        let index = self.index.lock();
        index.session_streams().into_iter().any(|(_, id)| index.carries_responses(id))
    }
}
