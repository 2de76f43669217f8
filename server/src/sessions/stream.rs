//! Opening a session's stream, on any node, where its last one left off.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Sessions;
use super::event_id::{EventIds, parse_event_id};
use super::events::SessionEvent;
use crate::catalog::{GUARDS_AT_ONCE, RequestState};
use crate::protocol::Failure;
use crate::subscriptions::{
    ChangeStream, PendingLoad, Resume, SessionInfo, StoredSubscription, Target,
};

/// The stream of a session's notifications.
pub(crate) struct SessionStream {
    pub(crate) changes: ChangeStream,
    /// Absent if the stream leaves out subscriptions that its caller may not hear of. The next
    /// stream then resumes from before this one, and so still owes the client their changes.
    pub(crate) event_ids: Option<EventIds>,
}

/// A session's stored subscriptions, as far as the caller may hear of them.
struct Permitted {
    subscriptions: Vec<StoredSubscription>,
    any_refused: bool,
}

impl Sessions {
    /// Opens the stream of `request`'s session on this node, and ends any that it had before.
    pub(crate) async fn open_stream(
        &self,
        request: &Arc<RequestState>,
        last_event_id: Option<&str>,
    ) -> Result<SessionStream, Failure> {
        let peer = &request.peer;
        let id = peer.require_session()?;
        let permit = self.admission.admit_stream(peer.caller.principal())?;
        let number = self.store.open_stream(id).await?;
        let info = SessionInfo {
            id,
            stream_number: number,
            began_at: peer.session_began_at,
            carries_responses: peer.duplex,
        };
        let (changes, pending) = self.subscriptions.open_session_stream(request, info, permit);
        let (permitted, (), _) = tokio::try_join!(
            self.permitted_subscriptions(request, &pending),
            self.publish_event(id, SessionEvent::StreamOpened { number }),
            self.subscriptions.catch_up(),
        )?;
        let Some(Permitted { subscriptions, any_refused }) = permitted else {
            self.subscriptions.end_stream(changes.id());
            return Ok(SessionStream { changes, event_ids: None });
        };
        let weights =
            subscriptions.iter().map(|stored| Target::Resource(stored.uri.clone()).weight());
        let lists = request.catalog.offered().count();
        self.subscriptions.check_room_for_session(&pending, weights.sum::<usize>() + lists)?;
        let resume = match last_event_id.map(|text| parse_event_id(id, text)) {
            None => Resume::SinceSubscribed,
            Some(Some(position)) => Resume::After(position),
            Some(None) => Resume::UnknownEventId,
        };
        self.subscriptions.load(&pending, subscriptions, resume);
        let event_ids = (!any_refused).then(|| EventIds::new(id, number));
        Ok(SessionStream { changes, event_ids })
    }

    /// Loads the subscriptions of an open stream again, after a gap in the hub's messages.
    pub(crate) async fn reload_stream(
        &self,
        request: &Arc<RequestState>,
        pending: &PendingLoad,
    ) -> Result<(), Failure> {
        match self.permitted_subscriptions(request, pending).await? {
            Some(Permitted { subscriptions, any_refused: false }) => {
                self.subscriptions.load(pending, subscriptions, Resume::AfterGap);
            }
            // Guards run here without the HTTP request that opened the stream, and may refuse for
            // that reason alone. Leaving a URI out would be silent, so the stream ends instead, and
            // its client opens another with a new request.
            _ => self.subscriptions.end_stream(pending.stream),
        }
        Ok(())
    }

    /// Gives `None` if a newer stream of the session has been opened meanwhile.
    async fn permitted_subscriptions(
        &self,
        request: &Arc<RequestState>,
        pending: &PendingLoad,
    ) -> Result<Option<Permitted>, Failure> {
        let snapshot = self.store.snapshot(pending.session.id).await?;
        let snapshot = snapshot.ok_or_else(Failure::unknown_session)?;
        if snapshot.stream > pending.session.stream_number {
            return Ok(None);
        }
        let check = |stored: mcpcast_session::Subscription| async move {
            if !request.may_stay_subscribed(&stored.uri).await? {
                return Ok::<_, Failure>(None);
            }
            Ok(Some(StoredSubscription {
                uri: stored.uri.into(),
                since: stored.since.parse().ok(),
            }))
        };
        let checked: Vec<_> = stream::iter(snapshot.subscriptions)
            .map(check)
            .buffered(GUARDS_AT_ONCE)
            .try_collect()
            .await?;
        let any_refused = checked.iter().any(Option::is_none);
        Ok(Some(Permitted { subscriptions: checked.into_iter().flatten().collect(), any_refused }))
    }
}
