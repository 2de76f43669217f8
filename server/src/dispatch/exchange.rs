//! One incoming message, and all that goes back for it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::Stream;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use mcpcast_session::SessionId;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Dispatcher, Listen};
use crate::admission::{BytesPermit, RequestPermit};
use crate::background::spawn_from_drop;
use crate::catalog::{Outbox, Peer};
use crate::protocol::{
    Call, Failure, FailureKind, Incoming, Message, RequestId, Revision, Writer, error_response,
};

/// How many messages a handler may be ahead of its client before it has to wait.
const OUTBOX_SIZE: usize = 16;

/// What goes back to the client.
pub(crate) enum Outgoing {
    /// A notification or a question, ahead of the response.
    Early(Vec<u8>),
    Response(RpcResponse),
    /// The stream that answers a `subscriptions/listen`.
    Listen(RequestId, Box<Listen>),
    /// The messages of a streamed reply. The last one is the response.
    Messages(BoxStream<'static, Vec<u8>>),
    /// The message was taken, and needs no response.
    Accepted,
}

/// An encoded JSON-RPC response, with what a transport needs to know of it.
#[derive(Debug)]
pub(crate) struct RpcResponse {
    pub(crate) json: Writer,
    pub(crate) failure: Option<FailureKind>,
    pub(crate) retry_after_seconds: Option<u64>,
    /// The session that the request began.
    pub(crate) new_session: Option<SessionId>,
    /// It must be held until `json` has been written.
    pub(crate) permit: BytesPermit,
}

impl RpcResponse {
    pub(super) fn new(json: Writer) -> Self {
        let permit = BytesPermit::default();
        Self { json, failure: None, retry_after_seconds: None, new_session: None, permit }
    }

    pub(crate) fn error(id: Option<&RequestId>, revision: Revision, failure: &Failure) -> Self {
        let json = error_response(id, revision, failure);
        let retry_after_seconds = failure.retry_after_seconds();
        Self { failure: Some(failure.kind().clone()), retry_after_seconds, ..Self::new(json) }
    }

    /// A cancelled request must get no response, wherever the transport allows that.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.failure == Some(FailureKind::Cancelled)
    }
}

/// Yields any number of [`Outgoing::Early`], and then one of the other variants.
///
/// Dropping it cancels a sessionless request. In a session a disconnect cancels nothing, so the
/// handler keeps running.
pub(crate) struct Exchange {
    work: Option<BoxFuture<'static, Outgoing>>,
    early: Option<mpsc::Receiver<Vec<u8>>>,
    /// What `work` gave, while early messages are still ahead of it.
    last: Option<Outgoing>,
    if_dropped: IfDropped,
    /// It is held until the last message has been passed on, however long a slow client takes.
    permit: Option<RequestPermit>,
    /// A streamed reply may keep the request's body for as long as it runs.
    body_permit: BytesPermit,
    /// A tool sets this once it waits for changes, and so counts as a stream.
    is_waiting: Option<Arc<AtomicBool>>,
}

/// What becomes of unfinished work when its [`Exchange`] is dropped.
enum IfDropped {
    Stop,
    KeepRunning,
    /// The work is a tool that may write. It is told, and gets this long to finish.
    SignalAndWait {
        signal: CancellationToken,
        grace: Duration,
    },
}

impl Exchange {
    pub(crate) fn new(
        dispatcher: Arc<Dispatcher>,
        peer: Peer,
        incoming: Incoming,
        permit: RequestPermit,
    ) -> Self {
        let (outbox, early) =
            may_send_early(&peer, &incoming).then(|| mpsc::channel(OUTBOX_SIZE)).unzip();
        let mut if_dropped =
            if peer.session.is_some() { IfDropped::KeepRunning } else { IfDropped::Stop };
        let mut is_waiting = None;
        let work: BoxFuture<_> = match incoming {
            Incoming::One(Message::Request(request)) => {
                let signal = dispatcher.cancel_signal_for(&request);
                if let (Some(signal), None) = (signal.clone(), peer.session) {
                    let grace = dispatcher.parts.limits.cancel_grace;
                    if_dropped = IfDropped::SignalAndWait { signal, grace };
                }
                is_waiting = matches!(request.call, Ok(Call::Tool { .. })).then(Arc::default);
                Box::pin(dispatcher.serve_request(
                    peer,
                    request,
                    outbox,
                    signal,
                    is_waiting.clone(),
                ))
            }
            Incoming::One(message) => Box::pin(dispatcher.serve_message(peer, message, outbox)),
            Incoming::Batch(messages) => Box::pin(dispatcher.serve_batch(peer, messages, outbox)),
        };
        Self {
            work: Some(work),
            early,
            last: None,
            if_dropped,
            permit: Some(permit),
            body_permit: BytesPermit::default(),
            is_waiting,
        }
    }

    /// A stream has a permit of its own, and does not count as a request in flight.
    fn become_stream(&mut self) {
        if let Some(permit) = self.permit.take() {
            self.body_permit = permit.body;
        }
    }

    fn finish(&mut self, last: Outgoing) {
        match last {
            Outgoing::Listen(..) => self.permit = None,
            Outgoing::Messages(_) => self.become_stream(),
            _ => {}
        }
        self.work = None;
        self.last = Some(last);
    }
}

/// Whether a handler could have anything to send ahead of its response. Most cannot, and are spared
/// the cost of a channel.
fn may_send_early(peer: &Peer, incoming: &Incoming) -> bool {
    match incoming {
        _ if !peer.accepts_streams => false,
        Incoming::Batch(_) => true,
        Incoming::One(Message::Request(request)) => {
            let runs_handler = match request.call {
                Ok(Call::Read { .. } | Call::Tool { .. } | Call::Prompt { .. }) => true,
                Ok(_) => false,
                // A method that the protocol lacks may be an extension's.
                Err(ref failure) => *failure.kind() == FailureKind::MethodNotFound,
            };
            // A session always has a log level, so its client can also be asked questions.
            runs_handler && (peer.log_level.is_some() || request.meta.progress_token.is_some())
        }
        Incoming::One(_) => false,
    }
}

impl Stream for Exchange {
    type Item = Outgoing;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Outgoing>> {
        if let Some(work) = &mut self.work
            && let Poll::Ready(last) = work.as_mut().poll(cx)
        {
            self.finish(last);
        }
        if self.work.is_some() {
            if self.is_waiting.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)) {
                self.become_stream();
            }
            return match self.early.as_mut().map(|early| early.poll_recv(cx)) {
                Some(Poll::Ready(Some(message))) => Poll::Ready(Some(Outgoing::Early(message))),
                _ => Poll::Pending,
            };
        }
        if let Some(early) = &mut self.early
            && let Ok(message) = early.try_recv()
        {
            return Poll::Ready(Some(Outgoing::Early(message)));
        }
        self.early = None;
        Poll::Ready(self.last.take())
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(work) = self.work.take() else { return };
        let grace = match &self.if_dropped {
            IfDropped::Stop => return,
            IfDropped::KeepRunning => Duration::MAX,
            IfDropped::SignalAndWait { signal, grace } => {
                signal.cancel();
                *grace
            }
        };
        let permit = (self.permit.take(), std::mem::take(&mut self.body_permit));
        spawn_from_drop(async move {
            tokio::time::timeout(grace, work).await.ok();
            drop(permit);
        });
    }
}

impl Dispatcher {
    /// Serves one message of any kind.
    pub(super) async fn serve_message(
        self: Arc<Self>,
        peer: Peer,
        message: Message,
        outbox: Option<Outbox>,
    ) -> Outgoing {
        let sessions = &self.parts.sessions;
        let passed_on = match (message, peer.session) {
            (Message::Request(request), _) => {
                let signal = self.cancel_signal_for(&request);
                return self.serve_request(peer, request, outbox, signal, None).await;
            }
            (Message::Invalid { id, failure }, _) => {
                return Outgoing::Response(RpcResponse::error(
                    id.as_ref(),
                    peer.revision,
                    &failure,
                ));
            }
            (Message::Cancel(id), Some(session)) if id.is_repeatable() => {
                sessions.cancel(session, &id).await
            }
            (Message::Answer { id, response }, Some(session)) if id.is_repeatable() => {
                sessions.pass_on_answer(session, &id, response).await
            }
            _ => Ok(()),
        };
        match passed_on {
            Ok(()) => Outgoing::Accepted,
            Err(failure) => Outgoing::Response(RpcResponse::error(None, peer.revision, &failure)),
        }
    }
}
