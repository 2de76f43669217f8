//! A client's TCP connection, as hyper is given it.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::activity::ConnectionActivity;

/// Up to this size, joining the parts of a write costs less than the kernel's vectored call.
const WORTH_JOINING: usize = 8 * 1024;

thread_local! {
    static JOINED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Socket {
    stream: TcpStream,
    activity: Arc<ConnectionActivity>,
    has_short_queue: bool,
}

impl Socket {
    pub(super) fn new(
        stream: TcpStream,
        activity: Arc<ConnectionActivity>,
        stalled_peer: Duration,
    ) -> Self {
        // These options only improve on the defaults, so a socket that refuses one is still served.
        stream.set_nodelay(true).ok();
        // This one closes a peer that is gone, or whose window is full because it never reads.
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(stalled_peer)).ok();
        #[cfg(not(target_os = "linux"))]
        let _ = stalled_peer;
        Self { stream, activity, has_short_queue: false }
    }

    /// Shortens the kernel's send queue once the connection has carried a stream. Notifications can
    /// merge only before they are written, and the kernel would take megabytes of them for a client
    /// that does not read. Other responses keep the long queue, which takes fewer wake-ups to fill.
    fn before_write(&mut self) -> Pin<&mut TcpStream> {
        self.activity.bytes_sent();
        if !self.has_short_queue && self.activity.has_streamed() {
            self.has_short_queue = true;
            #[cfg(target_os = "linux")]
            socket2::SockRef::from(&self.stream).set_tcp_notsent_lowat(64 * 1024).ok();
        }
        Pin::new(&mut self.stream)
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        self.activity.bytes_arrived();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.before_write().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let stream = self.before_write();
        if parts.iter().map(|part| part.len()).sum::<usize>() > WORTH_JOINING {
            return stream.poll_write_vectored(cx, parts);
        }
        JOINED.with_borrow_mut(|joined| {
            joined.clear();
            for part in parts {
                joined.extend_from_slice(part);
            }
            stream.poll_write(cx, joined)
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
