//! The JSON-RPC messages in a response body, whether it is JSON or a stream of events.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sse_stream::SseByteStream;
use tokio::time::Instant;

use super::activity::BodyActivity;
use super::error::RpcError;
use super::{ClientError, Result};

pub(super) const EVENT_STREAM: &str = "text/event-stream";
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
    activity: Arc<Mutex<BodyActivity>>,
    pub silence_limit: Option<Duration>,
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
        let is_stream = has_media_type(&response, EVENT_STREAM);
        let activity = Arc::new(Mutex::new(BodyActivity::new()));
        let chunks = read_chunks(response.into_body(), activity.clone());
        let frames = if is_stream {
            let activity = activity.clone();
            let to_frame = move |event: sse_stream::Sse| {
                activity.lock().message_bytes = 0;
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
        Self { frames, activity, silence_limit, last_event_id: None, retry_delay: None }
    }

    /// Waits for the next message, and is safe to cancel. The end of the body is an error, since
    /// nobody reads on after the last message that they expect.
    pub async fn next(&mut self) -> Result<RawMessage> {
        loop {
            let frame = self.next_frame().await?.ok_or(ClientError::StreamEnded)?;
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

    /// Whether the server has shown that it sends keep-alives on this stream.
    pub fn has_keep_alives(&self) -> bool {
        self.activity.lock().has_keep_alives
    }

    /// Fails when the silence limit passes. Reading may go on after that, with a new limit.
    async fn next_frame(&mut self) -> Result<Option<Frame>> {
        let Some(limit) = self.silence_limit else { return self.frames.try_next().await };
        let mut remaining = limit;
        self.activity.lock().quiet_since = Instant::now();
        loop {
            if let Ok(frame) = tokio::time::timeout(remaining, self.frames.try_next()).await {
                return frame;
            }
            remaining = limit.saturating_sub(self.activity.lock().quiet_since.elapsed());
            if remaining.is_zero() {
                return Err(ClientError::Timeout(limit));
            }
        }
    }
}

pub(super) fn has_media_type(response: &Response<Body>, expected: &str) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = content_type.and_then(|value| value.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(expected))
}

/// Whether this is the stream of an HTTP+SSE server, whose first event says where to post.
pub(super) async fn begins_with_endpoint_event(response: Response<Body>) -> bool {
    if !has_media_type(&response, EVENT_STREAM) {
        return false;
    }
    let chunks = read_chunks(response.into_body(), Arc::new(Mutex::new(BodyActivity::new())));
    let mut events = SseByteStream::new(chunks).boxed();
    while let Some(Ok(event)) = events.next().await {
        if event.data.is_some() {
            return event.event.as_deref() == Some("endpoint");
        }
    }
    false
}

/// Reads an unsuccessful response, and returns the error that it reports.
pub(super) async fn read_error(response: Response<Body>) -> ClientError {
    let (head, body) = response.into_parts();
    let body = to_bytes(body, MAX_ERROR_BYTES).await.unwrap_or_default();
    let error = serde_json::from_slice(&body).ok().and_then(|message: RawMessage| message.error);
    ClientError::from_status(head.status, &head.headers, error)
}

/// Returns the chunks of `body`, and records each in `activity`. The caller resets its count of
/// bytes after each message, so that no one message can grow without bound.
fn read_chunks(
    body: Body,
    activity: Arc<Mutex<BodyActivity>>,
) -> BoxStream<'static, Result<Bytes>> {
    let chunks = body.into_data_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| ClientError::Transport(error.into_inner()))?;
        let mut activity = activity.lock();
        if activity.message_bytes > MAX_MESSAGE_BYTES {
            let reason = format!("a message is over {MAX_MESSAGE_BYTES} bytes");
            return Err(ClientError::Protocol(reason));
        }
        activity.record(&chunk);
        Ok(chunk)
    });
    chunks.fuse().boxed()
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
