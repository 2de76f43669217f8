//! Resets an HTTP/2 stream whose peer has stopped reading it.
//!
//! The connection may be healthy all the while, so no socket timeout would notice. hyper runs each
//! stream as a task, and dropping that task resets the stream and frees what it had queued.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::select;
use http_body::{Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep_until};

/// hyper takes a frame whole, however large it is, and progress shows only between frames. So a
/// body is given to it in pieces of this size.
const PIECE: usize = 128 * 1024;

tokio::task_local! {
    /// When the task's body gave hyper a frame, unless hyper has come back for the next.
    static UNREAD_SINCE: Cell<Option<Instant>>;
}

/// Does nothing outside a task that the [`Watchdog`] spawned.
fn note_unread_since(time: Option<Instant>) {
    UNREAD_SINCE.try_with(|since| since.set(time)).ok();
}

/// Spawns hyper's tasks, and drops one whose [`WatchedBody`] body has gone unread for `timeout`.
#[derive(Clone, Copy)]
pub(super) struct Watchdog {
    pub(super) timeout: Duration,
}

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for Watchdog {
    fn execute(&self, task: F) {
        let timeout = self.timeout;
        let mut timer: Option<Pin<Box<Sleep>>> = None;
        let stalled = poll_fn(move |cx| {
            let deadline = UNREAD_SINCE.with(Cell::get).map(|since| since + timeout);
            if timer.as_ref().map(|timer| timer.deadline()) != deadline {
                timer = deadline.map(|deadline| Box::pin(sleep_until(deadline)));
            }
            timer.as_mut().map_or(Poll::Pending, |timer| timer.as_mut().poll(cx))
        });
        let watched = select(Box::pin(task), stalled);
        tokio::spawn(UNREAD_SINCE.scope(Cell::new(None), async { drop(watched.await) }));
    }
}

/// A response body that tells the [`Watchdog`] how it is being read.
pub(super) struct WatchedBody {
    body: Body,
    rest: Bytes,
    is_large: bool,
}

impl WatchedBody {
    pub(super) fn wrap(body: Body) -> Body {
        let is_large = http_body::Body::size_hint(&body).lower() > PIECE as u64;
        Body::new(Self { body, rest: Bytes::new(), is_large })
    }
}

impl http_body::Body for WatchedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        note_unread_since(None);
        if self.rest.is_empty() {
            let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(cx)?) else {
                return Poll::Ready(None);
            };
            match frame.into_data() {
                Ok(data) => self.rest = data,
                Err(trailers) => return Poll::Ready(Some(Ok(trailers))),
            }
        }
        note_unread_since(Some(Instant::now()));
        self.is_large |= self.rest.len() > PIECE;
        // hyper's task ends once it has queued the last frame, and nothing would watch that frame.
        // Sending the last byte by itself keeps the task alive until the peer has read the rest.
        let held_back = usize::from(self.is_large && self.rest.len() > 1);
        let size = (self.rest.len() - held_back).min(PIECE);
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(size)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact();
        exact.map(|left| SizeHint::with_exact(left + self.rest.len() as u64)).unwrap_or_default()
    }
}
