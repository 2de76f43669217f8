//! The accept loop: what `axum::serve` does, with timeouts, and a shutdown that ends streams.

use std::convert::Infallible;
use std::fmt;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use ::http::{Request, Version};
use axum::Router;
use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::Drain;
use super::activity::{ConnectionActivity, ConnectionMonitor};
use super::http::{HttpServer, Route};
use super::signal::wait_for_shutdown_signal;
use super::socket::Socket;
use super::stall::{Watchdog, WatchedBody};
use crate::admission::Limits;
use crate::protocol::names::MCP_PATH;

/// How long to wait after a connection could not be accepted, as when file descriptors run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A server that is about to serve HTTP. Await it; it resolves once it has drained.
#[must_use = "it serves only when awaited"]
pub struct Serve {
    listener: TcpListener,
    server: Arc<HttpServer>,
    drain: Drain,
    default_app: Router,
    app: Option<Router>,
    shutdown: Option<BoxFuture<'static, ()>>,
}

impl Serve {
    pub(crate) fn new(
        listener: TcpListener,
        server: Arc<HttpServer>,
        drain: Drain,
        default_app: Router,
    ) -> Self {
        Self { listener, server, drain, default_app, app: None, shutdown: None }
    }

    /// Serves `app` in place of the default routes. Merge [`Server::router`](crate::Server::router)
    /// into it. Its handlers and layers can extract `ConnectInfo<SocketAddr>`.
    pub fn with_app(self, app: Router) -> Self {
        Self { app: Some(app), ..self }
    }

    /// Drains when `signal` resolves, in place of on SIGTERM or Ctrl-C.
    pub fn with_shutdown(self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { shutdown: Some(signal.boxed()), ..self }
    }

    async fn run(self) {
        let Self { listener, server, drain, default_app, app, shutdown } = self;
        let limits = drain.limits.clone();
        let handler = Arc::new(ConnectionHandler {
            has_default_app: app.is_none(),
            app: app.unwrap_or(default_app),
            server,
            hyper: hyper_settings(&limits),
            monitor: ConnectionMonitor::new(&limits),
            stalled_peer: limits.stalled_peer,
        });
        // When another node goes, its clients all come at once. The usual backlog would drop them.
        socket2::SockRef::from(&listener).listen(i32::MAX).ok();
        let connections = TaskTracker::new();
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, address)) => {
                        connections.spawn(handler.clone().serve(stream, address));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "a connection could not be accepted");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        };
        let begin_drain = async {
            shutdown.unwrap_or_else(|| wait_for_shutdown_signal().boxed()).await;
            tracing::info!("draining");
            let deadline = Instant::now() + limits.drain;
            drain.end_streams().await;
            deadline
        };
        let deadline = tokio::select! {
            deadline = begin_drain => deadline,
            (never, ()) = join(accept, handler.monitor.run()) => never,
        };
        drop(listener);
        handler.monitor.close_all();
        connections.close();
        let finished = join(connections.wait(), drain.admission.idle());
        if tokio::time::timeout_at(deadline, finished).await.is_err() {
            tracing::warn!(limit = ?limits.drain, "the drain ran out of time");
        }
    }
}

impl IntoFuture for Serve {
    type Output = ();
    type IntoFuture = BoxFuture<'static, ()>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}

impl fmt::Debug for Serve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve").field("listener", &self.listener).finish_non_exhaustive()
    }
}

/// What every connection is served with.
struct ConnectionHandler {
    server: Arc<HttpServer>,
    app: Router,
    /// With no application in between, MCP requests need not pass through the router.
    has_default_app: bool,
    hyper: auto::Builder<Watchdog>,
    monitor: ConnectionMonitor,
    stalled_peer: Duration,
}

impl ConnectionHandler {
    async fn serve(self: Arc<Self>, stream: TcpStream, address: SocketAddr) {
        let activity = self.monitor.new_connection();
        let socket = TokioIo::new(Socket::new(stream, activity.clone(), self.stalled_peer));
        let service =
            hyper::service::service_fn(|request| self.respond(request, &address, activity.clone()));
        let mut connection = pin!(self.hyper.serve_connection_with_upgrades(socket, service));
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        let _registration = self.monitor.register(activity.clone(), waker);
        let must_close = poll_fn(|cx| match connection.as_mut().poll(cx) {
            Poll::Ready(_) => Poll::Ready(false),
            Poll::Pending if activity.must_close() => Poll::Ready(true),
            Poll::Pending => Poll::Pending,
        });
        // A graceful shutdown lets a request in flight finish. But on a connection that has had no
        // request yet, hyper would wait for one for ever.
        if must_close.await && activity.has_had_request() {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
        }
    }

    fn respond(
        &self,
        request: Request<Incoming>,
        address: &SocketAddr,
        activity: Arc<ConnectionActivity>,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        let is_http2 = request.version() == Version::HTTP_2;
        activity.request_arrived(is_http2);
        let mut request = request.map(Body::new);
        let response = if self.has_default_app && request.uri().path() == MCP_PATH {
            self.server.clone().handle(Route::Streamable, request, Some(ConnectInfo(*address)))
        } else {
            request.extensions_mut().insert(ConnectInfo(*address));
            self.app.clone().oneshot(request).map(|Ok(response)| response).boxed()
        };
        response.map(move |response| {
            let is_stream = response.size_hint().exact().is_none();
            activity.response_ready(is_stream);
            Ok(if is_http2 { response.map(WatchedBody::wrap) } else { response })
        })
    }
}

fn hyper_settings(limits: &Limits) -> auto::Builder<Watchdog> {
    let mut settings = auto::Builder::new(Watchdog { timeout: limits.stalled_peer });
    // The node's own limits refuse with a reason, where HTTP/2's would only make clients queue.
    let streams = u32::try_from(limits.streams.saturating_add(limits.requests)).unwrap_or(u32::MAX);
    settings
        .http2()
        .timer(TokioTimer::new())
        .max_concurrent_streams(streams)
        .max_header_list_size(64 * 1024)
        .keep_alive_interval(limits.stalled_peer)
        .keep_alive_timeout(limits.stalled_peer);
    settings
}
