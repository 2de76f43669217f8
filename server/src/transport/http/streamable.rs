//! Streamable HTTP: one endpoint for every revision.

use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};

use super::headers::{self, Accept, McpHeaders};
use super::{HttpServer, respond};
use crate::admission::RequestPermit;
use crate::auth::Caller;
use crate::catalog::Peer;
use crate::dispatch::{Exchange, Outgoing, RpcResponse};
use crate::protocol::names::header;
use crate::protocol::{Failure, FailureKind, Incoming, Message, Revision, decode, parsed_size};
use crate::sessions::{Belonging, sessionless_peer};
use crate::transport::framing::{Framing, KEEP_ALIVE};
use crate::transport::notifications::NotificationFrames;

/// A body up to this length is a small buffer even when parsed, whatever it holds.
const SHORT_BODY: usize = 1024;

/// A POST that has been authenticated, admitted and decoded.
pub(super) struct Received {
    pub(super) caller: Caller,
    pub(super) permit: RequestPermit,
    pub(super) incoming: Incoming,
}

impl HttpServer {
    pub(super) async fn post(
        &self,
        head: &mut Parts,
        body: Body,
        address: Option<ConnectInfo<SocketAddr>>,
    ) -> Result<Response, Failure> {
        let accept = Accept::of(&head.headers);
        if !accept.json && !accept.events {
            let message = "Accept must allow application/json or text/event-stream";
            return Err(FailureKind::NotAcceptable.because(message));
        }
        let Received { caller, permit, mut incoming } = self.receive(head, body).await?;
        let mut peer = match self.identify(head, &mut incoming, caller).await {
            Ok(peer) => peer,
            Err(failure) => {
                let response = RpcResponse::error(incoming.id(), Revision::LATEST, &failure);
                return Ok(self.json(head, response, Revision::LATEST));
            }
        };
        peer.accepts_streams = accept.events;
        peer.http_extensions = std::mem::take(&mut head.extensions);
        peer.address = address;
        let revision = peer.revision;
        let caller = peer.caller.clone();

        // The first thing that goes back decides between a JSON body and an event stream.
        let mut exchange = Exchange::new(self.mcp.dispatcher.clone(), peer, incoming, permit);
        let first = exchange.next().await.unwrap_or(Outgoing::Accepted);
        let new_session = match &first {
            Outgoing::Response(response) => response.new_session,
            _ => None,
        };
        let mut response = match first {
            Outgoing::Accepted => respond::empty(StatusCode::ACCEPTED),
            Outgoing::Listen(id, listen) => {
                respond::events(NotificationFrames::of_listen(Framing::Events, &id, *listen))
            }
            Outgoing::Response(response) if goes_as_json(&response, accept, revision) => {
                self.json(head, response, revision)
            }
            first => self.event_stream(caller, first, exchange),
        };
        if let Some(id) = new_session
            && let Ok(id) = HeaderValue::try_from(id.to_string())
        {
            response.headers_mut().insert(header::SESSION_ID, id);
        }
        Ok(response)
    }

    pub(super) async fn receive(&self, head: &Parts, body: Body) -> Result<Received, Failure> {
        let caller = self.policy.caller(head).await?;
        headers::check_content_type(&head.headers)?;
        let mut permit = self.mcp.admission.admit_request(caller.principal())?;
        let body = self.read_body(body, &caller, &mut permit).await?;
        if body.len() > SHORT_BODY {
            let len = body.len() + parsed_size(&body);
            self.mcp.admission.reserve_body(&mut permit, caller.principal(), len)?;
        }
        Ok(Received { caller, permit, incoming: decode(&body, self.mcp.limits.batch_size) })
    }

    /// Works out whether a POST belongs to a session, and what is known of its client.
    async fn identify(
        &self,
        head: &Parts,
        incoming: &mut Incoming,
        caller: Caller,
    ) -> Result<Peer, Failure> {
        let headers = McpHeaders::of(&head.headers)?;
        if let Incoming::One(Message::Request(request)) = incoming
            && request.meta.trace.is_empty()
        {
            request.meta.trace = headers.trace_context();
        }
        match Belonging::of(incoming, || headers.revision())? {
            Belonging::BeginsSession => Ok(Peer::new(Revision::LATEST_WITH_SESSIONS, caller)),
            Belonging::Sessionless => {
                if let Some(request) = incoming.request() {
                    headers.check_version(request)?;
                }
                let peer = sessionless_peer(incoming, caller)?;
                if let Incoming::One(Message::Request(request)) = incoming {
                    headers.check_mirrors(request, &self.catalog)?;
                }
                Ok(peer)
            }
            Belonging::InSession => match incoming {
                // What is wrong with the message says more than that it has no session.
                Incoming::One(Message::Invalid { failure, .. }) if headers.session.is_none() => {
                    Err(failure.clone())
                }
                _ => self.session_peer(&headers, caller).await,
            },
        }
    }

    /// The client of the session that the `Mcp-Session-Id` header names.
    async fn session_peer(
        &self,
        headers: &McpHeaders<'_>,
        caller: Caller,
    ) -> Result<Peer, Failure> {
        let id = headers.session.ok_or_else(Failure::no_session)?;
        let id = id.parse().map_err(|_| Failure::unknown_session())?;
        let peer = self.mcp.sessions.peer(id, caller).await?;
        // A duplex session belongs to another transport.
        if peer.duplex { Err(Failure::unknown_session()) } else { Ok(peer) }
    }

    fn event_stream(&self, caller: Caller, first: Outgoing, rest: Exchange) -> Response {
        // A streamed reply may be quiet at first, and some proxies hold back a response's headers
        // until its body has begun.
        let opening = matches!(first, Outgoing::Messages(_)).then_some(KEEP_ALIVE);
        let frames = stream::iter(opening)
            .chain(Framing::Events.frames(first))
            .chain(Framing::Events.all_frames(rest));
        respond::events(self.with_bytes_reserved(caller, self.with_keep_alives(frames)))
    }

    /// Serves the other two methods of a session: GET opens its stream, and DELETE ends it.
    pub(super) async fn get_or_delete(
        &self,
        head: &mut Parts,
        address: Option<ConnectInfo<SocketAddr>>,
    ) -> Result<Response, Failure> {
        if !matches!(head.method, Method::GET | Method::DELETE) {
            return Ok(respond::method_not_allowed("GET, POST, DELETE"));
        }
        let caller = self.policy.caller(head).await?;
        let headers = McpHeaders::of(&head.headers)?;
        let has_sessions =
            headers.revision()?.map_or(headers.session.is_some(), Revision::has_sessions);
        if !has_sessions {
            return Ok(respond::method_not_allowed("POST"));
        }
        let _permit = self.mcp.admission.admit_request(caller.principal())?;
        let mut peer = self.session_peer(&headers, caller).await?;
        if head.method == Method::DELETE {
            self.mcp.sessions.end(peer.require_session()?, &peer.caller).await?;
            return Ok(respond::empty(StatusCode::OK));
        }
        if !Accept::of(&head.headers).events {
            return Err(
                FailureKind::NotAcceptable.because("A GET needs `Accept: text/event-stream`")
            );
        }
        peer.http_extensions = std::mem::take(&mut head.extensions);
        peer.address = address;
        let revision = peer.revision;
        let last_event_id = head.headers.get(header::LAST_EVENT_ID).filter(|id| !id.is_empty());
        let last_event_id = last_event_id.map(|id| id.to_str().unwrap_or_default());
        let stream = self.mcp.dispatcher.open_session_stream(peer, last_event_id).await?;
        Ok(respond::events(NotificationFrames::resumable(stream, revision)))
    }
}

fn goes_as_json(response: &RpcResponse, accept: Accept, revision: Revision) -> bool {
    if response.is_cancelled() {
        // A cancelled request must get no response, and only a stream can end without one.
        return !accept.events;
    }
    accept.json || respond::status(response.failure.as_ref(), revision) != StatusCode::OK
}
