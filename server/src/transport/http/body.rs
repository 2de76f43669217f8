//! Bodies, in and out, within the node's limits.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use axum::body::Body;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::poll_fn;
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;

use super::HttpServer;
use crate::admission::{BytesPermit, RequestPermit};
use crate::auth::Caller;
use crate::protocol::{Failure, FailureKind, Writer};

impl HttpServer {
    /// Reads a whole request body, whose bytes `permit` reserves from then on.
    pub(super) async fn read_body(
        &self,
        body: Body,
        caller: &Caller,
        permit: &mut RequestPermit,
    ) -> Result<Bytes, Failure> {
        let mut collect = pin!(self.collect_body(body, caller, permit));
        // Most bodies arrive with their headers, and so never pay for a timer.
        if let Poll::Ready(whole) = poll_fn(|task| Poll::Ready(collect.poll_unpin(task))).await {
            return whole;
        }
        let timeout = self.mcp.limits.request_timeout;
        tokio::time::timeout(timeout, collect).await.unwrap_or_else(|_| {
            let message = format!(
                "The body did not arrive in time: the limit `request_timeout` is {timeout:?}"
            );
            Err(FailureKind::TooSlow.because(message))
        })
    }

    async fn collect_body(
        &self,
        mut body: Body,
        caller: &Caller,
        permit: &mut RequestPermit,
    ) -> Result<Bytes, Failure> {
        let limit = self.mcp.limits.body_bytes;
        let too_large = || {
            Failure::over_limit(FailureKind::TooLarge, "The body is too large", "body_bytes", limit)
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let mut whole = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|_| FailureKind::InvalidRequest.because("The body was cut short"))?;
            let Ok(data) = frame.into_data() else { continue };
            let len = whole.len() + data.len();
            if len > limit {
                return Err(too_large());
            }
            self.mcp.admission.reserve_body(permit, caller.principal(), len)?;
            if whole.is_empty() && body.is_end_stream() {
                return Ok(data);
            }
            whole.extend_from_slice(&data);
        }
        Ok(whole.into())
    }
}

/// A response body of known length that sends `json`'s chunks without joining them.
pub(super) fn json(json: Writer, permit: BytesPermit) -> Body {
    Body::new(Chunks { left: json.len(), chunks: json.into_chunks(), permit })
}

struct Chunks<I> {
    chunks: I,
    left: usize,
    permit: BytesPermit,
}

impl<I: Iterator<Item = Bytes> + Unpin> http_body::Body for Chunks<I> {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Some(chunk) = self.chunks.next() else { return Poll::Ready(None) };
        self.left -= chunk.len();
        // The last chunk is written last, so it holds the permit for all of them.
        let chunk =
            if self.left == 0 { std::mem::take(&mut self.permit).attach_to(chunk) } else { chunk };
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left as u64)
    }
}
