//! What must hold of the client's reading of a response, whatever the input.

use std::convert::Infallible;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Response, StatusCode};

use super::ClientError;
use super::reader::{EVENT_STREAM, MessageReader};

/// The messages in a body do not depend on how the network divides it, and no header makes a
/// refusal look like something else.
pub fn response(bytes: &[u8]) {
    for media_type in [EVENT_STREAM, "application/json"] {
        let whole = messages(media_type, bytes, usize::MAX);
        assert_eq!(messages(media_type, bytes, 1), whole);
    }
    let Ok(value) = HeaderValue::from_bytes(bytes) else { return };
    let headers = HeaderMap::from_iter([(WWW_AUTHENTICATE, value.clone()), (RETRY_AFTER, value)]);
    let error = |status| ClientError::from_status(status, &headers, None);
    assert!(!error(StatusCode::FORBIDDEN).is_transient());
    assert!(error(StatusCode::SERVICE_UNAVAILABLE).is_transient());
}

/// Describes each message that is read before the first error.
fn messages(media_type: &str, body: &[u8], chunk_len: usize) -> Vec<String> {
    let chunks: Vec<Result<_, Infallible>> =
        body.chunks(chunk_len).map(|chunk| Ok(Bytes::copy_from_slice(chunk))).collect();
    let body = Body::from_stream(stream::iter(chunks));
    let response = Response::builder().header(CONTENT_TYPE, media_type).body(body).unwrap();
    let mut reader = MessageReader::new(response, None);
    let mut messages = Vec::new();
    while let Some(Ok(message)) = reader.next().now_or_never() {
        messages.push(format!("{message:?} {:?} {:?}", reader.last_event_id, reader.retry_delay));
    }
    messages
}
