//! A session's `resources/subscribe` and `resources/unsubscribe`.

use mcpcast_session::{SessionId, Subscription, UpdateError};

use super::Sessions;
use super::events::SessionEvent;
use crate::admission::SubscriptionCounts;
use crate::auth::Caller;
use crate::protocol::Failure;
use crate::subscriptions::Target;

impl Sessions {
    /// Stores the subscription, and tells the node that has the session's stream. The caller must
    /// have been authorized to read `uri`, and `guarded` says whether that took a guard.
    pub(crate) async fn subscribe(
        &self,
        id: SessionId,
        caller: &Caller,
        uri: String,
        guarded: bool,
    ) -> Result<(), Failure> {
        self.subscriptions.check_room(caller, Target::Resource(uri.as_str().into()).weight())?;
        let subscription = Subscription {
            key: mcpcast_uri::canonical(&uri).into(),
            uri: uri.clone(),
            since: self.subscriptions.catch_up().await?.to_string(),
        };
        // The stream may be on another node, or not be open yet. So the store keeps the session
        // within what the caller's quota lets a stream have.
        let quotas = self.admission.quotas();
        let in_quota = quotas.lowest(caller.principal(), |quota| quota.subscriptions);
        let limit = in_quota.min(self.limits.subscriptions);
        match self.store.subscribe(id, subscription, limit).await {
            Ok(()) => self.publish_event(id, SessionEvent::Subscribed { uri, guarded }).await,
            Err(UpdateError::LimitReached) => {
                quotas
                    .check_subscriptions(caller.principal(), SubscriptionCounts::all(limit + 1))?;
                Err(self.limits.too_many_subscriptions())
            }
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) async fn unsubscribe(&self, id: SessionId, uri: String) -> Result<(), Failure> {
        self.limits.check_uri_length(&uri)?;
        self.store.unsubscribe(id, &mcpcast_uri::canonical(&uri)).await?;
        self.publish_event(id, SessionEvent::Unsubscribed { uri }).await
    }
}
