//! A reply that stays open, and sends notifications until it ends.

use std::fmt;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use serde::Serialize;
use serde_json::{Value, json};
use sync_wrapper::SyncWrapper;

use super::{Dispatcher, Listen, Outgoing, Reply};
use crate::admission::Permit;
use crate::background::panic_message;
use crate::catalog::{RequestState, Result};
use crate::protocol::names::meta_key;
use crate::protocol::{
    Encoder, Failure, FailureKind, Meta, RequestId, error_response, notification,
};
use crate::sessions::Cancellation;

/// The stream of a [`Reply::Stream`]. Middleware can pass it on, or drop it to refuse.
pub struct ReplyStream(Source);

enum Source {
    Listen(Box<Listen>),
    Messages(SyncWrapper<BoxStream<'static, Result<StreamMessage>>>),
}

impl ReplyStream {
    pub(super) fn of_listen(listen: Listen) -> Self {
        Self(Source::Listen(Box::new(listen)))
    }

    pub(super) fn into_listen(self) -> Option<Listen> {
        match self.0 {
            Source::Listen(listen) => Some(*listen),
            Source::Messages(_) => None,
        }
    }

    pub(super) fn of_messages(
        messages: impl Stream<Item = Result<StreamMessage>> + Send + 'static,
    ) -> Self {
        Self(Source::Messages(SyncWrapper::new(messages.boxed())))
    }
}

/// One notification of a [streamed reply](Reply::stream).
///
/// The server adds the request's id to its `_meta`, as `io.modelcontextprotocol/subscriptionId`, so
/// that a client with one connection can tell its streams apart.
#[derive(Clone, Debug)]
pub struct StreamMessage {
    method: String,
    params: Meta,
}

impl StreamMessage {
    /// A notification with this method. It fails unless `params` serializes to a JSON object.
    pub fn new(method: impl Into<String>, params: impl Serialize) -> Result<Self> {
        match serde_json::to_value(params)? {
            Value::Object(params) => Ok(Self { method: method.into(), params }),
            _ => Err("the params of a notification must be a JSON object".into()),
        }
    }

    fn encode(mut self, request: &RequestId) -> Vec<u8> {
        if let Value::Object(meta) = self.params.entry("_meta").or_insert(json!({})) {
            meta.insert(meta_key::SUBSCRIPTION_ID.into(), request.to_value());
        }
        notification(&self.method, self.params.into()).to_string().into_bytes()
    }
}

impl Dispatcher {
    pub(super) fn open_reply_stream(
        &self,
        request: &Arc<RequestState>,
        id: &RequestId,
        ReplyStream(source): ReplyStream,
        cancellation: Option<Cancellation>,
    ) -> Result<Outgoing, Failure> {
        id.check_for_stream()?;
        let messages = match source {
            Source::Listen(listen) => return Ok(Outgoing::Listen(id.clone(), listen)),
            Source::Messages(messages) => messages.into_inner(),
        };
        if !request.peer.accepts_streams {
            return Err(FailureKind::NotAcceptable.because(
                "The reply is a stream: it needs `Accept: text/event-stream`, and no batch",
            ));
        }
        let listen = |session| self.parts.sessions.cancellation(session, id);
        let cancellation = cancellation.or_else(|| request.peer.session.map(listen));
        let open = OpenStream {
            _permit: self.parts.admission.admit_stream(request.peer.caller.principal())?,
            interruption: self.interruption(request, cancellation).boxed(),
            request: request.clone(),
            id: id.clone(),
            messages,
        };
        let encoded = stream::unfold(Some(open), |open| async { open?.next().await });
        Ok(Outgoing::Messages(encoded.boxed()))
    }

    /// Resolves when the stream must end although it has more to send.
    fn interruption(
        &self,
        request: &RequestState,
        cancellation: Option<Cancellation>,
    ) -> impl Future<Output = Interruption> + use<> {
        let cancelled = cancellation.map(Cancellation::stream_cancelled);
        let time_to_expiry = request.peer.caller.time_to_expiry();
        let shutdown = self.parts.shutdown.clone();
        let drained = async move {
            shutdown.ending_streams().await;
            tokio::time::sleep(shutdown.spread().mul_f64(fastrand::f64())).await;
        };
        async move {
            tokio::select! {
                result = if_any(cancelled) => match result {
                    Ok(()) => Interruption::Cancelled,
                    Err(_store_unavailable) => Interruption::EndedByServer,
                },
                () = if_any(time_to_expiry.map(tokio::time::sleep)) => Interruption::EndedByServer,
                () = drained => Interruption::EndedByServer,
            }
        }
    }
}

/// Waits for `future`, or for ever if there is none.
async fn if_any<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

enum Interruption {
    Cancelled,
    EndedByServer,
}

struct OpenStream {
    request: Arc<RequestState>,
    id: RequestId,
    messages: BoxStream<'static, Result<StreamMessage>>,
    interruption: BoxFuture<'static, Interruption>,
    _permit: Permit,
}

impl OpenStream {
    /// The next JSON-RPC message, and the stream again unless that message is the response.
    async fn next(mut self) -> Option<(Vec<u8>, Option<Self>)> {
        let next = tokio::select! {
            biased;
            interruption = &mut self.interruption => match interruption {
                Interruption::Cancelled => return None,
                Interruption::EndedByServer => Ok(None),
            },
            next = AssertUnwindSafe(self.messages.next()).catch_unwind() => next,
        };
        let failure = match next {
            Ok(Some(Ok(message))) => return Some((message.encode(&self.id), Some(self))),
            Ok(None) => return Some((self.empty_result(), None)),
            Ok(Some(Err(error))) => self.request.to_client_failure(error, "a streamed reply", ""),
            Err(panic) => {
                tracing::error!(panic = panic_message(&*panic), "a streamed reply panicked");
                Failure::internal()
            }
        };
        Some((
            error_response(Some(&self.id), self.request.peer.revision, &failure).into_vec(),
            None,
        ))
    }

    fn empty_result(&self) -> Vec<u8> {
        let dispatcher = Dispatcher::of(&self.request);
        let server_info = dispatcher.parts.introduction.server_info();
        let encoder = Encoder { id: &self.id, revision: self.request.peer.revision, server_info };
        Reply::empty().encode(encoder).into_vec()
    }
}

impl fmt::Debug for ReplyStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyStream").finish_non_exhaustive()
    }
}
