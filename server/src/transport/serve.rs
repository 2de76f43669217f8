//! The accept loop: what `axum::serve` does, with timeouts and a shutdown that ends streams.

use std::convert::Infallible;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use ::http::{Request, Version};
use axum::Router;
use axum::body::Body;
use axum::response::{Redirect, Response};
use axum::routing::get;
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

use super::http::{self, Endpoint};
use super::pulse::{Monitor, Pulse};
use super::signal::wait_for_shutdown_signal;
use super::socket::Socket;
use super::stall::{Watchdog, Watched};
use crate::Server;
use crate::server::Node;

/// A server about to serve HTTP. Await it; it resolves once it has drained.
#[must_use = "it serves only when awaited"]
pub struct Serve {
    server: Server,
    listener: TcpListener,
    app: Option<Router>,
    shutdown: Option<BoxFuture<'static, ()>>,
}

impl Serve {
    pub(crate) fn new(server: Server, listener: TcpListener) -> Self {
        Self { server, listener, app: None, shutdown: None }
    }

    /// Serves `app` in place of the default routes. Merge [`Server::router`] into it.
    pub fn with_app(self, app: Router) -> Self {
        Self { app: Some(app), ..self }
    }

    /// Drains when `signal` resolves, in place of on SIGTERM or Ctrl-C.
    pub fn with_shutdown(self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { shutdown: Some(signal.boxed()), ..self }
    }

    async fn run(self) {
        let Self { server, listener, app, shutdown } = self;
        let node = server.node.clone();
        let site = Arc::new(Site {
            owns_routes: app.is_none(),
            app: app.unwrap_or_else(|| default_routes(&server)),
            http: http_settings(&node),
            monitor: Monitor::new(&node.limits),
            node: node.clone(),
        });
        // Clients all return at once when another node goes. The usual backlog would drop them.
        _ = socket2::SockRef::from(&listener).listen(i32::MAX);
        let connections = TaskTracker::new();
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        _ = connections.spawn(site.clone().serve(stream));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "a connection could not be accepted");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        let drain = async {
            shutdown.unwrap_or_else(|| wait_for_shutdown_signal().boxed()).await;
            tracing::info!("draining");
            let deadline = Instant::now() + node.limits.drain;
            node.leave_service().await;
            deadline
        };
        let deadline = tokio::select! {
            deadline = drain => deadline,
            (never, ()) = join(accept, site.monitor.run()) => never,
        };
        drop(listener);
        site.monitor.close_all();
        connections.close();
        let finished = async { tokio::join!(connections.wait(), node.load.idle()) };
        if tokio::time::timeout_at(deadline, finished).await.is_err() {
            tracing::warn!(limit = ?node.limits.drain, "the drain ran out of time");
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
struct Site {
    node: Arc<Node>,
    app: Router,
    /// With no application in between, MCP requests need not pass through the router.
    owns_routes: bool,
    http: auto::Builder<Watchdog>,
    monitor: Monitor,
}

impl Site {
    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let pulse = self.monitor.pulse();
        let socket =
            TokioIo::new(Socket::new(stream, pulse.clone(), self.node.limits.stalled_peer));
        let service = hyper::service::service_fn(|request| self.respond(request, pulse.clone()));
        let mut connection = pin!(self.http.serve_connection_with_upgrades(socket, service));
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        let _watching = self.monitor.watch(pulse.clone(), waker);
        let must_close = poll_fn(|cx| match connection.as_mut().poll(cx) {
            Poll::Ready(_) => Poll::Ready(false),
            Poll::Pending if pulse.must_close() => Poll::Ready(true),
            Poll::Pending => Poll::Pending,
        });
        // This lets a request in flight finish. hyper would also wait for a first one for ever.
        if must_close.await && pulse.has_spoken() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }

    fn respond(
        &self,
        request: Request<Incoming>,
        pulse: Arc<Pulse>,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        let is_http2 = request.version() == Version::HTTP_2;
        pulse.request_arrived(is_http2);
        let request = request.map(Body::new);
        let response = if self.owns_routes && request.uri().path() == http::MCP_PATH {
            http::handle(self.node.clone(), Endpoint::Streamable, request)
        } else {
            self.app.clone().oneshot(request).map(|Ok(response)| response).boxed()
        };
        response.map(move |response| {
            pulse.responding(response.size_hint().exact().is_none());
            Ok(if is_http2 { response.map(Watched::wrap) } else { response })
        })
    }
}

fn default_routes(server: &Server) -> Router {
    let routes = server.router().merge(server.probes());
    if !server.node.policy.console {
        return routes;
    }
    routes.route("/", get(async || Redirect::temporary("console")))
}

fn http_settings(node: &Node) -> auto::Builder<Watchdog> {
    let limits = &node.limits;
    let mut http = auto::Builder::new(Watchdog(limits.stalled_peer));
    // The node's own limits refuse with a reason, where HTTP/2's would only make clients queue.
    let streams = u32::try_from(limits.streams.saturating_add(limits.requests)).unwrap_or(u32::MAX);
    http.http2()
        .timer(TokioTimer::new())
        .max_concurrent_streams(streams)
        .max_header_list_size(64 * 1024)
        .keep_alive_interval(limits.stalled_peer)
        .keep_alive_timeout(limits.stalled_peer);
    http
}
