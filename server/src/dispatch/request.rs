//! One request, from its decoded form to its encoded response.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::poll_fn;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{Dispatcher, Outgoing, Reply, RpcResponse};
use crate::catalog::{CompiledCatalog, Outbox, Peer, RequestState};
use crate::protocol::{Call, Encoder, Failure, FailureKind, Request, RequestId};
use crate::sessions::{Cancellation, SessionGuard};
use crate::telemetry::RequestOutcome;

impl Dispatcher {
    pub(super) async fn serve_request(
        self: Arc<Self>,
        peer: Peer,
        mut request: Request,
        outbox: Option<Outbox>,
        cancel_signal: Option<CancellationToken>,
        is_waiting: Option<Arc<AtomicBool>>,
    ) -> Outgoing {
        let revision = peer.revision;
        let catalog = self.parts.catalog.get();
        let is_extension = self.parts.methods.recognize(&mut request);
        let is_declared = is_extension || names_tool_or_prompt(&request, &catalog);
        let mut timer = self.parts.telemetry.begin_request(&request, revision, is_declared);

        let Request { id, method, call, meta, text } = request;
        let mut state = RequestState::new(self.clone(), catalog, peer);
        state.outbox = outbox;
        state.progress_token = meta.progress_token;
        state.cancel_signal = cancel_signal;
        state.is_waiting = is_waiting;
        state.text = text;
        let state = Arc::new(state);
        let call = revision.check_method(&method).and(call);
        let may_have_acted = matches!(call, Ok(Call::Tool { .. } | Call::Extension { .. }));

        let work = pin!(self.run(&state, method, call));
        let mut cancellation = None;
        let work = timer.in_span(work);
        let reply = self.unless_cancelled(&state, &id, &mut cancellation, work).await;
        let is_tool_error = matches!(&reply, Ok(Reply::Tool(result)) if result.is_error);
        let outgoing = match reply {
            Ok(Reply::Stream(stream)) => self.open_reply_stream(&state, &id, stream, cancellation),
            Ok(reply) if reply.is_slow_to_encode() => {
                let (dispatcher, state, id) = (self.clone(), state.clone(), id.clone());
                let respond = move || dispatcher.respond(&state, &id, reply, may_have_acted);
                spawn_blocking(respond).await.unwrap_or_else(|_| Err(Failure::internal()))
            }
            Ok(reply) => self.respond(&state, &id, reply, may_have_acted),
            Err(failure) => Err(failure),
        };
        match outgoing {
            Ok(outgoing) => {
                timer.set_outcome(if is_tool_error {
                    RequestOutcome::ToolError
                } else {
                    RequestOutcome::Done
                });
                outgoing
            }
            Err(failure) => {
                self.note_failure(&failure);
                self.end_unused_session(&state);
                let response = RpcResponse::error(Some(&id), revision, &failure);
                timer.set_outcome(RequestOutcome::Failed(failure));
                Outgoing::Response(response)
            }
        }
    }

    /// Runs `work` unless the client cancels it or ends its session, on this node or another. If it
    /// had to listen for that, it leaves the listener in `cancellation`, for a stream to go on
    /// with.
    async fn unless_cancelled(
        &self,
        request: &RequestState,
        id: &RequestId,
        cancellation: &mut Option<Cancellation>,
        mut work: impl Future<Output = Result<Reply, Failure>> + Unpin,
    ) -> Result<Reply, Failure> {
        let Some(session) = request.peer.session else { return work.await };
        // Most requests finish at once, and so never pay for listening.
        if let Poll::Ready(reply) = poll_fn(|task| Poll::Ready(work.poll_unpin(task))).await {
            return reply;
        }
        let cancellation = cancellation.insert(self.parts.sessions.cancellation(session, id));
        tokio::select! {
            biased;
            reply = &mut work => return reply,
            () = cancellation.cancelled() => {}
        }
        if let Some(signal) = &request.cancel_signal {
            signal.cancel();
            tokio::time::timeout(self.parts.limits.cancel_grace, work).await.ok();
        }
        Err(Failure::cancelled())
    }

    /// A signal for `request` if it calls a tool that may write. Dropping such a tool at once could
    /// leave a change stored and never announced.
    pub(super) fn cancel_signal_for(&self, request: &Request) -> Option<CancellationToken> {
        let Ok(Call::Tool { name, .. }) = &request.call else { return None };
        self.parts.catalog.get().tool(name)?.tool.may_write().then(CancellationToken::new)
    }

    /// Encodes a reply, and counts it against the caller if it is large.
    fn respond(
        &self,
        request: &Arc<RequestState>,
        id: &RequestId,
        reply: Reply,
        may_have_acted: bool,
    ) -> Result<Outgoing, Failure> {
        let server_info = self.parts.introduction.server_info();
        let json = reply.encode(Encoder { id, revision: request.peer.revision, server_info });
        let principal = request.peer.caller.principal();
        let mut permit = std::mem::take(&mut *request.reserved.lock());
        match self.parts.admission.resize(&mut permit, Some(principal), json.owned_len()) {
            Ok(()) => {}
            // The usual refusal would invite the client to have it done a second time.
            Err(failure) if may_have_acted => {
                let message = format!("The tool ran, but its result was dropped. {failure}");
                return Err(FailureKind::Internal.because(message));
            }
            Err(failure) => return Err(failure),
        }
        let new_session = request.new_session.get().copied();
        Ok(Outgoing::Response(RpcResponse { new_session, permit, ..RpcResponse::new(json) }))
    }

    /// Middleware can refuse an `initialize` that has already begun a session. Its client then
    /// never learns the id.
    fn end_unused_session(&self, request: &RequestState) {
        if let Some(&id) = request.new_session.get() {
            drop(SessionGuard::new(self.parts.sessions.clone(), id, request.peer.caller.clone()));
        }
    }
}

/// Whether the request is for a tool or a prompt that exists.
fn names_tool_or_prompt(request: &Request, catalog: &CompiledCatalog) -> bool {
    match &request.call {
        Ok(Call::Tool { name, .. }) => catalog.tool(name).is_some(),
        Ok(Call::Prompt { name, .. }) => catalog.prompt(name).is_some(),
        _ => false,
    }
}
