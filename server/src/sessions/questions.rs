//! A handler's question to a session's client, whose answer may be posted to any node.
//!
//! The asking node reserves a value in the session. The node that gets the answer stores it there,
//! and sends a wake-up message on the hub. So the answer may be large, other nodes never see it,
//! and it is still there if the wake-up message is lost.

use std::sync::Arc;

use bytes::Bytes;
use mcpcast_session::SessionId;
use serde_json::{Value, json};

use super::Sessions;
use super::events::SessionEvent;
use super::waiters::{Awaited, Waiter};
use crate::admission::Shutdown;
use crate::background::spawn_from_drop;
use crate::catalog::{Outbox, RequestState};
use crate::protocol::names::method;
use crate::protocol::{Failure, FailureKind, RequestId, notification};

/// Reserves a value for an answer. A client can fill only such values, and each only once.
const PLACEHOLDER: Option<Bytes> = Some(Bytes::from_static(b"?"));

fn answer_key(request_id: &str) -> String {
    format!("answer:{request_id}")
}

impl Sessions {
    /// Sends the client a request ahead of the response to its own, and gives the whole response.
    pub(crate) async fn ask(
        self: &Arc<Self>,
        request: &RequestState,
        method: &str,
        params: Value,
        shutdown: &Shutdown,
    ) -> Result<Value, Failure> {
        let session = request.peer.require_session()?;
        let id = Value::from(uuid::Uuid::new_v4().simple().to_string());
        let mut answer = PendingAnswer::reserve(self, session, id.to_string()).await?;
        let question = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        if !request.send(question).await {
            let message = "The client cannot be asked: it has no stream open";
            return Err(FailureKind::Internal.because(message));
        }
        let mut withdrawal = Withdrawal { outbox: request.outbox.as_ref(), id };
        let timeout = self.limits.answer_timeout;
        let response = tokio::select! {
            biased;
            response = answer.arrival() => response?,
            () = tokio::time::sleep(timeout) => {
                let message = format!("The client did not answer: the limit `answer_timeout` is {timeout:?}");
                return Err(FailureKind::Internal.because(message));
            }
            () = shutdown.out_of_time() => {
                let message = "The node is stopping, and the client has not answered its question";
                return Err(FailureKind::Internal.because(message));
            }
        };
        withdrawal.outbox = None;
        serde_json::from_slice(&response)
            .map_err(|error| FailureKind::InvalidParams.because(format!("Invalid answer: {error}")))
    }

    /// Passes a client's response to the handler that asked. One that nobody asked for is dropped.
    pub(crate) async fn pass_on_answer(
        &self,
        session: SessionId,
        id: &RequestId,
        response: String,
    ) -> Result<(), Failure> {
        self.swap_value(session, &answer_key(id.json()), PLACEHOLDER, Some(response.into()))
            .await?;
        // The handler is woken even if the value was filled already, since the client may be
        // repeating an answer of which only the wake-up message failed.
        let awaited = Awaited::Answer(id.json().to_owned());
        self.publish_event(session, SessionEvent::Wake { awaited, key: None }).await
    }
}

/// The value that is reserved for an answer. It is removed when this is dropped.
struct PendingAnswer {
    sessions: Arc<Sessions>,
    session: SessionId,
    key: String,
    waiter: Waiter,
    /// What the value held when it was last looked at.
    stored: Option<Bytes>,
}

impl PendingAnswer {
    async fn reserve(
        sessions: &Arc<Sessions>,
        session: SessionId,
        request_id: String,
    ) -> Result<Self, Failure> {
        let answer = Self {
            sessions: sessions.clone(),
            session,
            key: answer_key(&request_id),
            waiter: sessions.waiters.register(session, Awaited::Answer(request_id)),
            stored: PLACEHOLDER,
        };
        sessions.swap_value(session, &answer.key, None, PLACEHOLDER).await?;
        Ok(answer)
    }

    async fn arrival(&mut self) -> Result<Bytes, Failure> {
        while self.stored == PLACEHOLDER {
            self.waiter.next().await;
            let fetch = || self.sessions.value(self.session, &self.key);
            self.stored = self.sessions.retry_while_unavailable(fetch).await?;
        }
        self.stored.clone().ok_or_else(Failure::unknown_session)
    }
}

impl Drop for PendingAnswer {
    fn drop(&mut self) {
        let sessions = self.sessions.clone();
        let session = self.session;
        let key = std::mem::take(&mut self.key);
        spawn_from_drop(async move {
            // The answer may arrive between the two steps, and the removal is then repeated.
            while let Some(stored) = sessions.value(session, &key).await? {
                if sessions.swap_value(session, &key, Some(stored), None).await? {
                    break;
                }
            }
            Ok::<_, Failure>(())
        });
    }
}

/// When dropped, tells the client that a question is no longer wanted, so that its form closes.
struct Withdrawal<'a> {
    /// It is taken away once the question has been answered.
    outbox: Option<&'a Outbox>,
    id: Value,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        if let Some(outbox) = self.outbox {
            let message = notification(method::CANCELLED, json!({ "requestId": self.id }));
            outbox.try_send(message.to_string().into_bytes()).ok();
        }
    }
}
