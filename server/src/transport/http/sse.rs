//! The HTTP+SSE transport of 2024-11-05, where all that the server sends goes down one GET stream.
//!
//! A POST is served by the node that it lands on, with its own token. What comes of it is relayed
//! to the node that has the stream.

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::request::Parts;
use http::{Method, StatusCode};
use mcpcast_session::SessionId;

use super::streamable::Received;
use super::{HttpServer, respond};
use crate::auth::Caller;
use crate::dispatch::{Exchange, Outgoing};
use crate::protocol::{
    Failure, FailureKind, Incoming, Message, RequestId, Revision, error_response,
};
use crate::transport::McpService;
use crate::transport::framing::Framing;
use crate::transport::notifications::NotificationFrames;

const SESSION_PARAMETER: &str = "sessionId=";

impl HttpServer {
    pub(super) async fn handle_sse(
        &self,
        head: &mut Parts,
        body: Body,
    ) -> Result<Response, Failure> {
        let mut parameters = head.uri.query().unwrap_or_default().split('&');
        let session = parameters.find_map(|parameter| parameter.strip_prefix(SESSION_PARAMETER));
        match (&head.method, session.map(str::to_owned)) {
            (&Method::GET, _) => self.open_sse(head).await,
            (&Method::POST, Some(session)) => self.post_to_sse(head, &session, body).await,
            // This is what makes a client that tried Streamable HTTP first fall back to a GET.
            _ => Ok(respond::method_not_allowed("GET")),
        }
    }

    async fn open_sse(&self, head: &mut Parts) -> Result<Response, Failure> {
        let McpService { dispatcher, sessions, admission, .. } = &self.mcp;
        let caller = self.policy.caller(head).await?;
        let _permit = admission.admit_request(caller.principal())?;
        let session = sessions.begin_with_stream(&caller).await?;
        let id = session.id();
        let relayed = self.with_bytes_reserved(caller.clone(), sessions.relayed_frames(id));
        let stream = dispatcher.open_session_stream(sessions.peer(id, caller).await?, None).await?;
        let notifications = NotificationFrames::duplex(Framing::Events, stream);

        let path = self.policy.public_sse_path(head);
        let endpoint =
            Bytes::from(format!("event: endpoint\ndata: {path}?{SESSION_PARAMETER}{id}\n\n"));
        let frames = stream::iter([endpoint]).chain(until_either_ends(notifications, relayed));
        // The closure owns the session's guard, so the session ends when the response is dropped.
        Ok(respond::events(frames.map(move |frame| {
            let _session = &session;
            frame
        })))
    }

    async fn post_to_sse(
        &self,
        head: &mut Parts,
        session: &str,
        body: Body,
    ) -> Result<Response, Failure> {
        let Received { caller, permit, incoming } = self.receive(head, body).await?;
        let id = session.parse().map_err(|_| Failure::unknown_session())?;
        let mut peer = self.mcp.sessions.peer(id, caller.clone()).await?;
        if !peer.duplex {
            return Err(Failure::unknown_session());
        }
        peer.accepts_streams = true;
        peer.http_extensions = std::mem::take(&mut head.extensions);
        let revision = peer.revision;
        let gets_response =
            matches!(incoming, Incoming::Batch(_) | Incoming::One(Message::Request(_)));
        let request_id = incoming.id().cloned();
        let mut exchange = Exchange::new(self.mcp.dispatcher.clone(), peer, incoming, permit);
        if gets_response {
            let relay =
                Relay { service: self.mcp.clone(), session: id, caller, revision, request_id };
            tokio::spawn(relay.run(exchange));
        } else if let Some(Outgoing::Response(refusal)) = exchange.next().await {
            return Ok(self.json(head, refusal, revision));
        }
        Ok(respond::empty(StatusCode::ACCEPTED))
    }
}

/// Interleaves two streams, and ends as soon as one of them does.
fn until_either_ends<T>(
    one: impl Stream<Item = T>,
    other: impl Stream<Item = T>,
) -> impl Stream<Item = T> {
    let one = one.map(Some).chain(stream::iter([None]));
    let other = other.map(Some).chain(stream::iter([None]));
    stream::select(one, other).scan((), |(), item| std::future::ready(item))
}

/// Takes what comes of one POST to the session's stream.
struct Relay {
    service: McpService,
    session: SessionId,
    caller: Caller,
    revision: Revision,
    /// A batch has none.
    request_id: Option<RequestId>,
}

impl Relay {
    /// If no response can be relayed the session ends, so that its client does not wait for ever.
    async fn run(self, exchange: Exchange) {
        let mut result = self.relay_all(exchange).await;
        if let (Err(failure), Some(id)) = (&result, &self.request_id)
            && *failure.kind() == FailureKind::TooLarge
        {
            let message = format!("The response is too large for HTTP+SSE. {failure}");
            let error =
                error_response(Some(id), self.revision, &FailureKind::Internal.because(message));
            result = self.relay(Framing::Events.frame(&error.into_vec())).await;
        }
        if let Err(failure) = result
            && *failure.kind() != FailureKind::UnknownSession
        {
            tracing::info!(%failure, "ending an HTTP+SSE session, since a response cannot reach it");
            self.service.sessions.end(self.session, &self.caller).await.ok();
        }
    }

    async fn relay_all(&self, exchange: Exchange) -> Result<(), Failure> {
        let mut frames = Framing::Events.all_frames(exchange);
        while let Some(frame) = frames.next().await {
            self.relay(frame).await?;
        }
        Ok(())
    }

    async fn relay(&self, frame: Bytes) -> Result<(), Failure> {
        let _permit = self.service.admission.reserve_bytes(self.caller.principal(), frame.len())?;
        self.service.sessions.relay(self.session, frame).await
    }
}
