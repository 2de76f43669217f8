//! Resuming a response in a session, whose stream the server may close before the result.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Method};
use tokio::time::Instant;

use super::reader::{MessageReader, RawMessage};
use super::rpc::RpcClient;
use super::{ClientError, Result};
use crate::protocol::names::header;

/// The wait before resuming, if the server has asked for none.
const DEFAULT_DELAY: Duration = Duration::from_millis(250);
const MIN_DELAY: Duration = Duration::from_millis(20);

/// Reads the messages of one response, over as many streams as it takes.
pub(super) struct ResumingReader {
    pub stream: MessageReader,
    /// The session in which the response can be resumed, if it can.
    session: Option<Arc<RpcClient>>,
    /// The next stream. The wait for it is stored here, so that a cancelled `next` loses nothing.
    reopening: Option<BoxFuture<'static, Result<MessageReader>>>,
    /// The id that was last resumed from, and when that was first tried.
    last_resumed: Option<(HeaderValue, Instant)>,
}

impl ResumingReader {
    pub fn new(stream: MessageReader, session: Option<Arc<RpcClient>>) -> Self {
        Self { stream, session, reopening: None, last_resumed: None }
    }

    /// Waits for the next message, and is safe to cancel.
    pub async fn next(&mut self) -> Result<RawMessage> {
        loop {
            if let Some(reopening) = &mut self.reopening {
                let reopened = reopening.await;
                self.reopening = None;
                self.stream = reopened?;
            }
            match self.stream.next().await {
                Err(error @ (ClientError::StreamEnded | ClientError::Transport(_))) => {
                    self.reopening = Some(self.reopen().ok_or(error)?);
                }
                outcome => return outcome,
            }
        }
    }

    /// Returns `None` if there is no id to resume from, or resuming has long brought no new event.
    fn reopen(&mut self) -> Option<BoxFuture<'static, Result<MessageReader>>> {
        let rpc = self.session.clone()?;
        let id = self.stream.last_event_id.clone()?;
        let timeout = rpc.settings.transport.timeout;
        match &self.last_resumed {
            Some((last_id, since)) if *last_id == id => {
                if since.elapsed() > timeout {
                    return None;
                }
            }
            _ => self.last_resumed = Some((id.clone(), Instant::now())),
        }
        let delay = self.stream.retry_delay.unwrap_or(DEFAULT_DELAY).max(MIN_DELAY).min(timeout);
        let silence_limit = self.stream.silence_limit;
        let reopening = async move {
            tokio::time::sleep(delay).await;
            match open_stream(&rpc, Some(id), silence_limit).await {
                Ok(mut stream) => {
                    stream.retry_delay = Some(delay);
                    Ok(stream)
                }
                // The server gives ids, but does not let a client resume.
                Err(
                    ClientError::Unsupported(_)
                    | ClientError::Http { .. }
                    | ClientError::Rpc { .. },
                ) => Err(ClientError::StreamEnded),
                Err(error) => Err(error),
            }
        };
        Some(reopening.boxed())
    }
}

/// Opens a `GET` stream in the session, which continues from `last_event_id` if there is one.
pub(super) async fn open_stream(
    rpc: &RpcClient,
    last_event_id: Option<HeaderValue>,
    silence_limit: Option<Duration>,
) -> Result<MessageReader> {
    let mut headers = HeaderMap::new();
    if let Some(id) = &last_event_id {
        headers.insert(header::LAST_EVENT_ID, id.clone());
    }
    let opening = rpc.send_http(Method::GET, headers, Bytes::new());
    let response = rpc.settings.transport.within_timeout(opening).await?;
    let mut stream = MessageReader::new(response, silence_limit);
    stream.last_event_id = last_event_id;
    Ok(stream)
}
