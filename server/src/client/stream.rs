//! A response that is read one notification at a time.

use std::fmt;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::call::{Call, parse};
use super::incoming::ServerMessage;
use super::{ClientError, Result};

/// A JSON-RPC notification that the server sent ahead of a result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerNotification {
    /// Its method, such as `notifications/progress`.
    pub method: String,
    /// Its params, or null if it has none.
    pub params: Value,
}

/// The response to [`Client::request_stream`](super::Client::request_stream): any number of
/// notifications, and then a result.
///
/// Questions are answered only while one of its methods is awaited. Dropping it closes the
/// response, which on 2026-07-28 cancels the request.
///
/// ```
/// use mcpcast::{Context, Server, tool};
/// use serde_json::json;
///
/// #[tool]
/// async fn reindex(cx: Context) -> &'static str {
///     cx.progress(1.0, Some(2.0), None).await;
///     "done"
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let server = Server::builder("search", "1.0").tool(reindex).build().await?;
/// let params = json!({ "name": "reindex", "_meta": { "progressToken": 1 } });
/// let mut response = server.client().request_stream("tools/call", params).await?;
/// while let Some(notification) = response.next().await? {
///     assert_eq!(notification.method, "notifications/progress");
/// }
/// assert_eq!(response.result().await?["content"][0]["text"], "done");
/// # Ok(()) }
/// ```
pub struct ResponseStream {
    /// The stream owns the work in progress, so a cancelled `next` loses nothing.
    messages: BoxStream<'static, Result<ServerMessage>>,
    result: Option<Value>,
}

impl ResponseStream {
    pub(super) fn new(call: Call) -> Self {
        let messages = stream::try_unfold(call, |mut call| async move {
            let message = call.next().await?;
            Ok(Some((message, call)))
        });
        Self { messages: messages.fuse().boxed(), result: None }
    }

    /// Waits for the next notification, and returns `None` once the result has come. It is safe to
    /// cancel.
    pub async fn next(&mut self) -> Result<Option<ServerNotification>> {
        if self.result.is_some() {
            return Ok(None);
        }
        match self.messages.try_next().await?.ok_or(ClientError::StreamEnded)? {
            ServerMessage::Notification(notification) => Ok(Some(notification)),
            ServerMessage::Result(result) => {
                self.result = Some(parse(&result)?);
                Ok(None)
            }
        }
    }

    /// Waits for the result, and skips any notifications that have not been read.
    pub async fn result(mut self) -> Result<Value> {
        loop {
            if let Some(result) = self.result {
                return Ok(result);
            }
            self.next().await?;
        }
    }
}

impl fmt::Debug for ResponseStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseStream").finish_non_exhaustive()
    }
}
