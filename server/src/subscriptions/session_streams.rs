//! What the session layer does to the streams of its sessions.

use std::sync::Arc;

use mcpcast_session::SessionId;

use super::{
    ChangeStream, PendingLoad, Resume, SessionInfo, StoredSubscription, StreamId, Subscriptions,
};
use crate::admission::Permit;
use crate::auth::Caller;

impl Subscriptions {
    /// Opens a session's stream. It hears of changes at once, but has its stored subscriptions only
    /// after [`load`](Self::load).
    pub(crate) fn open_session_stream(
        self: &Arc<Self>,
        caller: &Caller,
        session: SessionInfo,
        permit: Permit,
    ) -> (ChangeStream, PendingLoad) {
        let pending = self.update_index(|index| index.open_session(caller.clone(), session));
        (ChangeStream::new(self.clone(), pending.stream, caller, permit), pending)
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
    /// `passed_guard` says whether the resource had a guard there.
    pub(crate) fn subscribe_session(&self, session: SessionId, uri: &str, passed_guard: bool) {
        self.update_index(|index| {
            for stream in index.streams_of(session) {
                index.subscribe(stream.id, uri, passed_guard);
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
