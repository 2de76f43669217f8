//! The JSON-RPC messages in a response body, whether it is JSON or a stream of events.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sse_stream::SseByteStream;

use super::error::RpcError;
use super::{ClientError, Result};

/// This fits the largest read that a server allows by default, even if JSON escapes every byte.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;

/// Any JSON-RPC message: a request, a notification or a response.
#[derive(Debug, Deserialize)]
pub(super) struct RawMessage {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
    pub result: Option<Box<RawValue>>,
    pub error: Option<RpcError>,
}

pub(super) struct MessageReader {
    frames: BoxStream<'static, Result<Frame>>,
    /// The id of the last event that was read.
    pub last_event_id: Option<HeaderValue>,
    /// How long the server wants a client to wait before it reconnects.
    pub retry_delay: Option<Duration>,
}

/// One event of a stream, or the whole of a JSON body.
#[derive(Default)]
struct Frame {
    data: Bytes,
    id: Option<String>,
    retry_ms: Option<u64>,
}

impl MessageReader {
    /// Reads a successful response. With a `silence_limit`, it fails when no byte comes for so
    /// long.
    pub fn new(response: Response<Body>, silence_limit: Option<Duration>) -> Self {
        let content_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        let is_stream = content_type.is_some_and(|value| value.starts_with(b"text/event-stream"));
        let message_bytes = Arc::new(AtomicUsize::new(0));
        let chunks = read_chunks(response.into_body(), silence_limit, message_bytes.clone());
        let frames = if is_stream {
            let to_frame = move |event: sse_stream::Sse| {
                message_bytes.store(0, Relaxed);
                let is_message = event.event.is_none_or(|kind| kind == "message");
                let data = event.data.filter(|_| is_message).unwrap_or_default().into();
                Frame { data, id: event.id, retry_ms: event.retry }
            };
            SseByteStream::new(chunks).map_ok(to_frame).map_err(from_sse_error).boxed()
        } else {
            let whole_body = async move {
                let chunks: Vec<Bytes> = chunks.try_collect().await?;
                Ok(Frame { data: chunks.concat().into(), ..Frame::default() })
            };
            stream::once(whole_body).boxed()
        };
        Self { frames, last_event_id: None, retry_delay: None }
    }

    /// Waits for the next message, and is safe to cancel. The end of the body is an error, since
    /// nobody reads on after the last message that they expect.
    pub async fn next(&mut self) -> Result<RawMessage> {
        loop {
            let frame = self.frames.try_next().await?.ok_or(ClientError::StreamEnded)?;
            if let Some(id) = frame.id {
                self.last_event_id = HeaderValue::try_from(id).ok().filter(|id| !id.is_empty());
            }
            if let Some(retry_ms) = frame.retry_ms {
                self.retry_delay = Some(Duration::from_millis(retry_ms));
            }
            if !frame.data.is_empty() {
                return serde_json::from_slice(&frame.data).map_err(ClientError::malformed);
            }
        }
    }
}

/// Reads an unsuccessful response, and returns the error that it reports.
pub(super) async fn read_error(response: Response<Body>) -> ClientError {
    let (head, body) = response.into_parts();
    let body = to_bytes(body, MAX_ERROR_BYTES).await.unwrap_or_default();
    let error = serde_json::from_slice(&body).ok().and_then(|message: RawMessage| message.error);
    ClientError::from_status(head.status, &head.headers, error)
}

/// Returns the chunks of `body`. Their sizes are added to `message_bytes`, which the caller resets
/// after each message, so that no one message can grow without bound.
fn read_chunks(
    body: Body,
    silence_limit: Option<Duration>,
    message_bytes: Arc<AtomicUsize>,
) -> BoxStream<'static, Result<Bytes>> {
    let chunks = stream::try_unfold(body.into_data_stream(), move |mut body| {
        let message_bytes = message_bytes.clone();
        async move {
            let chunk = match silence_limit {
                Some(limit) => tokio::time::timeout(limit, body.try_next())
                    .await
                    .map_err(|_| ClientError::Timeout(limit))?,
                None => body.try_next().await,
            };
            let chunk = chunk.map_err(|error| ClientError::Transport(error.into_inner()))?;
            let Some(chunk) = chunk else { return Ok(None) };
            if message_bytes.fetch_add(chunk.len(), Relaxed) > MAX_MESSAGE_BYTES {
                let reason = format!("a message is over {MAX_MESSAGE_BYTES} bytes");
                return Err(ClientError::Protocol(reason));
            }
            Ok(Some((chunk, body)))
        }
    });
    chunks.boxed()
}

/// Converts the SSE parser's error, which may wrap one of [`read_chunks`].
fn from_sse_error(error: sse_stream::Error) -> ClientError {
    match error {
        sse_stream::Error::Body(error) => match error.downcast::<ClientError>() {
            Ok(error) => *error,
            Err(error) => ClientError::Transport(error),
        },
        other => ClientError::Protocol(other.to_string()),
    }
}
