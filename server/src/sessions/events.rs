//! What nodes tell each other about sessions.
//!
//! These messages share the notifications' topic, and are published before the client is answered.
//! So the node that has a session's stream learns of a subscription before any later change.

use mcpcast_hub::{Hub, Topic};
use mcpcast_session::SessionId;
use serde::{Deserialize, Serialize};

use super::Sessions;
use super::waiters::Awaited;
use crate::admission::Principal;
use crate::protocol::Failure;

/// The form of an event on the hub.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "method", content = "params")]
pub(crate) enum SessionMessage {
    #[serde(rename = "mcpcast/session")]
    Session { session: SessionId, event: SessionEvent },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SessionEvent {
    Subscribed {
        uri: String,
        /// Whether the resource had a guard on the node that granted the subscription.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        guarded: bool,
    },
    Unsubscribed {
        uri: String,
    },
    /// The session has a new stream, so those with a lower number end.
    StreamOpened {
        number: u64,
    },
    /// The session of this owner was deleted.
    Ended {
        subject: Option<String>,
        tenant: Option<String>,
    },
    /// Wakes the task that waits for something. `key` names the session's value that holds a frame.
    #[serde(rename = "ring")]
    Wake {
        #[serde(rename = "address")]
        awaited: Awaited,
        key: Option<String>,
    },
}

impl Sessions {
    /// Tells every node, this one included.
    pub(super) async fn publish_event(
        &self,
        session: SessionId,
        event: SessionEvent,
    ) -> Result<(), Failure> {
        self.hub
            .publish(Topic::notifications(), SessionMessage::Session { session, event })
            .await?;
        Ok(())
    }

    /// Acts on a message from the hub. Gives false if it is not about a session.
    pub(crate) fn on_hub_message(&self, payload: &[u8]) -> bool {
        let Ok(SessionMessage::Session { session, event }) = serde_json::from_slice(payload) else {
            return false;
        };
        match event {
            SessionEvent::Subscribed { uri, guarded } => {
                self.subscriptions.subscribe_session(session, &uri, guarded);
            }
            SessionEvent::Unsubscribed { uri } => {
                self.subscriptions.unsubscribe_session(session, &uri);
            }
            SessionEvent::StreamOpened { number } => {
                self.subscriptions.end_streams_before(session, number);
            }
            SessionEvent::Ended { subject, tenant } => {
                self.subscriptions.end_streams_of(session);
                self.waiters.session_ended(session);
                let owner = Principal { subject: subject.as_deref(), tenant: tenant.as_deref() };
                self.admission.quotas().remove_session(owner, session);
            }
            SessionEvent::Wake { awaited, key } => self.waiters.wake(session, awaited, key),
        }
        true
    }

    /// Messages from the hub may have been missed.
    pub(crate) fn on_hub_gap(&self) {
        self.waiters.signals_may_be_lost();
        self.hub_had_gap.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Old and new nodes read each other's messages during a rolling deploy.
    #[test]
    fn the_form_on_the_hub_is_stable() {
        let session = SessionId::random();
        for event in [
            r#"{"subscribed":{"uri":"x://a"}}"#,
            r#"{"subscribed":{"uri":"x://a","guarded":true}}"#,
            r#"{"unsubscribed":{"uri":"x://a"}}"#,
            r#"{"stream_opened":{"number":2}}"#,
            r#"{"ended":{"subject":"ada","tenant":null}}"#,
            r#"{"ring":{"address":{"cancel":"7"},"key":null}}"#,
            r#"{"ring":{"address":{"answer":"\"a\""},"key":"k"}}"#,
            r#"{"ring":{"address":"stream","key":"k"}}"#,
        ] {
            let json = format!(
                r#"{{"method":"mcpcast/session","params":{{"session":"{session}","event":{event}}}}}"#
            );
            let message: SessionMessage = serde_json::from_str(&json).unwrap();
            assert_eq!(serde_json::to_string(&message).unwrap(), json);
        }
    }
}
