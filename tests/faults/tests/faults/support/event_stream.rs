use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::Response;
use serde_json::Value;
use sse_stream::{Sse, SseStream};

use super::LIST;

/// An open stream.
pub struct EventStream {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    pub last_id: Option<String>,
}

impl EventStream {
    pub(super) fn of(response: Response) -> Self {
        Self {
            events: SseStream::from_bytes_stream(response.bytes_stream()).boxed(),
            last_id: None,
        }
    }

    /// Returns the next URI that is announced, or `None` once the stream has ended. A change of the
    /// list is reported as [`LIST`]. Cancel-safe.
    pub async fn changed(&mut self) -> Option<String> {
        loop {
            let message = self.message().await?;
            if message["method"] == "notifications/resources/updated" {
                return Some(message["params"]["uri"].as_str().unwrap().into());
            }
            if message["method"] == "notifications/resources/list_changed" {
                return Some(LIST.into());
            }
        }
    }

    pub(super) async fn message(&mut self) -> Option<Value> {
        Some(serde_json::from_str(&self.data().await?).unwrap())
    }

    /// Returns the data of the next event that has any.
    pub(super) async fn data(&mut self) -> Option<String> {
        loop {
            let event = self.events.next().await?.ok()?;
            self.last_id = event.id.or(self.last_id.take());
            if let Some(data) = event.data.filter(|data| !data.is_empty()) {
                return Some(data);
            }
        }
    }
}
