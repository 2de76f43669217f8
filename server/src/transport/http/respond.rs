//! JSON-RPC responses and streams as HTTP responses.

use std::convert::Infallible;
use std::task::{Poll, ready};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::request::Parts;
use http::{HeaderValue, StatusCode, header};
use tokio::time::{Instant, MissedTickBehavior};

use super::{HttpServer, body};
use crate::auth::Caller;
use crate::dispatch::RpcResponse;
use crate::protocol::names::header::X_ACCEL_BUFFERING;
use crate::protocol::{Failure, FailureKind, Revision};
use crate::transport::framing::KEEP_ALIVE;

/// Most failures of an operation are 200, as JSON-RPC has it. The rest get a status, because a
/// proxy or the client's HTTP layer has to act on them.
pub(super) fn status(failure: Option<&FailureKind>, revision: Revision) -> StatusCode {
    let Some(failure) = failure else { return StatusCode::OK };
    match failure {
        FailureKind::MethodNotFound if revision.has_statuses_for_protocol_errors() => {
            StatusCode::NOT_FOUND
        }
        FailureKind::MissingCapability if revision.has_statuses_for_protocol_errors() => {
            StatusCode::BAD_REQUEST
        }
        FailureKind::Parse
        | FailureKind::InvalidRequest
        | FailureKind::InvalidMeta
        | FailureKind::HeaderMismatch
        | FailureKind::UnsupportedRevision => StatusCode::BAD_REQUEST,
        FailureKind::NoToken | FailureKind::InvalidToken => StatusCode::UNAUTHORIZED,
        FailureKind::InsufficientScope(_) | FailureKind::Forbidden => StatusCode::FORBIDDEN,
        FailureKind::UnknownSession => StatusCode::NOT_FOUND,
        FailureKind::NotAcceptable => StatusCode::NOT_ACCEPTABLE,
        FailureKind::TooSlow => StatusCode::REQUEST_TIMEOUT,
        FailureKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        FailureKind::UnsupportedMedia => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        FailureKind::OverQuota => StatusCode::TOO_MANY_REQUESTS,
        FailureKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::OK,
    }
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = status;
    response
}

pub(super) fn method_not_allowed(allowed: &'static str) -> Response {
    let mut response = empty(StatusCode::METHOD_NOT_ALLOWED);
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}

/// A stream of server-sent events, which have been framed already.
pub(super) fn events(frames: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let mut response = Response::new(Body::from_stream(frames.map(Ok::<_, Infallible>)));
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    headers.insert(X_ACCEL_BUFFERING, HeaderValue::from_static("no"));
    response
}

impl HttpServer {
    /// The response to a request that failed before its JSON-RPC id was known.
    pub(super) fn refusal(&self, head: &Parts, failure: &Failure) -> Response {
        let status = match status(Some(failure.kind()), Revision::LATEST) {
            StatusCode::OK => StatusCode::INTERNAL_SERVER_ERROR,
            status => status,
        };
        self.json_with_status(head, RpcResponse::error(None, Revision::LATEST, failure), status)
    }

    pub(super) fn json(&self, head: &Parts, response: RpcResponse, revision: Revision) -> Response {
        let status = status(response.failure.as_ref(), revision);
        self.json_with_status(head, response, status)
    }

    fn json_with_status(&self, head: &Parts, rpc: RpcResponse, mut status: StatusCode) -> Response {
        // A caller that was let in without a token can get the scope by getting one.
        if matches!(rpc.failure, Some(FailureKind::InsufficientScope(_)))
            && self.policy.is_anonymous(head)
        {
            status = StatusCode::UNAUTHORIZED;
        }
        let mut response = Response::new(body::json(rpc.json, rpc.permit));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers
            .insert(header::CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        if let Some(failure) = &rpc.failure
            && status != StatusCode::OK
        {
            self.telemetry.refused(status.as_u16());
            if let Some(challenge) = self.challenge(head, failure) {
                headers.insert(header::WWW_AUTHENTICATE, challenge);
            }
            if matches!(failure, FailureKind::OverQuota | FailureKind::Unavailable) {
                headers.insert(header::RETRY_AFTER, rpc.retry_after_seconds.unwrap_or(1).into());
            }
        }
        response
    }

    /// Counts each large frame against `buffered_bytes`. The stream ends if there is no room.
    pub(super) fn with_bytes_reserved<F: Stream<Item = Bytes> + Send>(
        &self,
        caller: Caller,
        frames: F,
    ) -> impl Stream<Item = Bytes> + Send + use<F> {
        let admission = self.mcp.admission.clone();
        frames.scan((), move |(), frame| {
            let permit = admission.reserve_bytes(caller.principal(), frame.len()).ok();
            std::future::ready(permit.map(|permit| permit.attach_to(frame)))
        })
    }

    /// Adds keep-alive comments to a stream that has none of its own.
    pub(super) fn with_keep_alives<F: Stream<Item = Bytes> + Send + Unpin>(
        &self,
        mut frames: F,
    ) -> impl Stream<Item = Bytes> + Send + use<F> {
        let period = self.mcp.limits.keep_alive;
        let mut ticks = tokio::time::interval_at(Instant::now() + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        stream::poll_fn(move |cx| {
            if let Poll::Ready(frame) = frames.poll_next_unpin(cx) {
                return Poll::Ready(frame);
            }
            ready!(ticks.poll_tick(cx));
            Poll::Ready(Some(KEEP_ALIVE))
        })
    }
}
