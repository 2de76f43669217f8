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
use crate::protocol::{Failure, Incoming, Message};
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
        let mut exchange = Exchange::new(self.mcp.dispatcher.clone(), peer, incoming, permit);
        if gets_response {
            tokio::spawn(relay_all(self.mcp.clone(), id, caller, exchange));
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

/// Relays all that comes of a POST to the session's stream. If that cannot be done, the session
/// ends, so that its client does not wait for ever.
async fn relay_all(service: McpService, session: SessionId, caller: Caller, exchange: Exchange) {
    let mut frames = Framing::Events.all_frames(exchange);
    let relay = async {
        while let Some(frame) = frames.next().await {
            let _permit = service.admission.reserve_bytes(caller.principal(), frame.len())?;
            service.sessions.relay(session, frame).await?;
        }
        Ok::<_, Failure>(())
    };
    if let Err(failure) = relay.await {
        tracing::debug!(%failure, "a response could not reach its stream");
        service.sessions.end(session, &caller).await.ok();
    }
}
