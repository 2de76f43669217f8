//! The notifications and the result in one response. The server's requests in it are answered here.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::{AbortHandle, Abortable, BoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::questions::AnswerError;
use super::reader::RawMessage;
use super::resume::ResumingReader;
use super::rpc::RpcClient;
use super::{ClientError, Result, ServerNotification};
use crate::protocol::names::method;

/// The response is not read further while this many questions are being answered.
const MAX_OPEN_QUESTIONS: usize = 256;

/// A message that is meant for whoever made the request.
pub(super) enum ServerMessage {
    Notification(ServerNotification),
    Result(Box<RawValue>),
}

pub(super) struct IncomingMessages {
    rpc: Arc<RpcClient>,
    pub reader: ResumingReader,
    /// When the request times out, if it can.
    deadline: Option<Instant>,
    /// Each of these runs a handler, posts its answer, and gives the id of the question.
    answers: FuturesUnordered<BoxFuture<'static, Result<Value>>>,
    /// The means to stop each handler that is still running, by the id of its question.
    abort_handles: HashMap<Value, AbortHandle>,
}

impl IncomingMessages {
    pub fn new(rpc: Arc<RpcClient>, reader: ResumingReader, deadline: Option<Instant>) -> Self {
        Self {
            rpc,
            reader,
            deadline,
            answers: FuturesUnordered::new(),
            abort_handles: HashMap::new(),
        }
    }

    /// Waits for the next notification or the result. A JSON-RPC error is returned as an error.
    pub async fn next(&mut self) -> Result<ServerMessage> {
        loop {
            match self.read_while_answering().await? {
                RawMessage { error: Some(error), .. } => return Err(error.into()),
                RawMessage { id: Some(id), method: Some(method), params, .. } => {
                    self.handle_request(id, &method, &params).await?;
                }
                RawMessage { method: Some(method), params, .. } => {
                    if method == method::CANCELLED
                        && let Some(handler) = self.abort_handles.remove(&params["requestId"])
                    {
                        handler.abort();
                    } else {
                        let notification = ServerNotification { method, params };
                        return Ok(ServerMessage::Notification(notification));
                    }
                }
                RawMessage { result: Some(result), .. } => {
                    return Ok(ServerMessage::Result(result));
                }
                RawMessage { .. } => {
                    let reason = "a message has no method, result or error";
                    return Err(ClientError::Protocol(reason.to_owned()));
                }
            }
        }
    }

    /// Reads the next message, and meanwhile drives the handlers of open questions.
    async fn read_while_answering(&mut self) -> Result<RawMessage> {
        let timeout = self.rpc.settings.transport.timeout;
        loop {
            // The server is not late while it waits for the client.
            let deadline = self.deadline.filter(|_| self.answers.is_empty());
            tokio::select! {
                biased;
                Some(answered) = self.answers.next() => {
                    self.abort_handles.remove(&answered?);
                    if self.deadline.is_some() {
                        self.deadline = Instant::now().checked_add(timeout);
                    }
                }
                () = sleep_until(deadline) => return Err(ClientError::Timeout(timeout)),
                message = self.reader.next(), if self.answers.len() < MAX_OPEN_QUESTIONS => {
                    return message;
                }
            }
        }
    }

    /// Responds to a request of the server at once, or starts the handler that will.
    async fn handle_request(&mut self, id: Value, method: &str, params: &Value) -> Result<()> {
        if method == method::PING {
            return self.rpc.respond(id, Ok(json!({}))).await;
        }
        let answer = match self.rpc.settings.handlers.ask(method, params) {
            Ok(answer) => answer,
            Err(error) => return self.rpc.respond(id, Err(error.into_rpc_error())).await,
        };
        let (abort_handle, registration) = AbortHandle::new_pair();
        self.abort_handles.insert(id.clone(), abort_handle);
        let rpc = self.rpc.clone();
        let answering = async move {
            // A question that the server has cancelled gets no response.
            if let Ok(outcome) = Abortable::new(answer, registration).await {
                rpc.respond(id.clone(), outcome.map_err(AnswerError::into_rpc_error)).await?;
            }
            Ok(id)
        };
        self.answers.push(answering.boxed());
        Ok(())
    }
}

/// Waits until `deadline`, or for ever if there is none.
async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
