//! The server as its owner sees it.

mod builder;
mod load;
mod node;
mod registry;
mod seal;

use std::sync::Arc;
use std::{fmt, io};

pub use builder::{BuildError, Builder};
pub(crate) use load::{Charge, Load, SMALL_BUFFER, Ticket, overloaded};
use mcpcast_hub::{Hub, Notification, Topic};
pub(crate) use node::Node;
use node::Parts;
pub(crate) use registry::{CheckedTool, Registry, after};
pub(crate) use seal::Seal;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

use crate::transport::{self, Serve};
use crate::{Caller, Client};

/// One node of an MCP server. Clones are cheap, and are the same node.
#[derive(Clone)]
pub struct Server {
    pub(crate) node: Arc<Node>,
}

impl Server {
    /// Starts describing a server that clients will know by this name and version.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> Builder {
        Builder::new(name.into(), version.into())
    }

    /// Tells every subscriber of `uri`, on every node, to read it again.
    ///
    /// Call it after the change is stored. An error leaves open whether it was sent, so retry.
    pub async fn notify_resource_updated(
        &self,
        uri: impl Into<String>,
    ) -> Result<(), mcpcast_hub::Error> {
        self.notify(Notification::resource_updated(uri)).await
    }

    /// Tells every listener, on every node, that resources were added or removed.
    pub async fn notify_resource_list_changed(&self) -> Result<(), mcpcast_hub::Error> {
        self.notify(Notification::resource_list_changed()).await
    }

    /// Publishes any notification: one for a single tenant or subject, say, or about tools.
    pub async fn notify(&self, notification: Notification) -> Result<(), mcpcast_hub::Error> {
        self.node.hub.publish(Topic::notifications(), notification).await.map(drop)
    }

    /// The hub, which can carry the application's own topics too.
    pub fn hub(&self) -> Arc<dyn Hub> {
        self.node.hub.clone()
    }

    /// Serves HTTP/1.1 and HTTP/2 on `listener`: [`router`](Self::router) and
    /// [`probes`](Self::probes), with timeouts for slow peers and a drain on SIGTERM or Ctrl-C.
    pub fn serve(&self, listener: TcpListener) -> Serve {
        Serve::new(self.clone(), listener)
    }

    /// Serves one client on standard input and output, until the input ends.
    pub async fn serve_stdio(&self) -> io::Result<()> {
        self.serve_lines(tokio::io::stdin(), tokio::io::stdout(), Caller::anonymous()).await
    }

    /// Serves `caller` as on stdio, but over any pair of byte streams.
    pub async fn serve_lines(
        &self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        caller: Caller,
    ) -> io::Result<()> {
        transport::stdio::serve(self.node.clone(), input, output, caller).await
    }

    /// The routes to merge into an axum app: `/mcp`, `/sse` and, as configured, `/publish`,
    /// `/console` and the protected-resource metadata.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> axum::Router<S> {
        transport::http::router(self.node.clone())
    }

    /// `/healthz` and `/readyz`, which stand apart because an app may have its own.
    pub fn probes<S: Clone + Send + Sync + 'static>(&self) -> axum::Router<S> {
        transport::http::probes(self.node.clone())
    }

    /// A client that reaches this server in process, with no socket, as an anonymous caller.
    pub fn client(&self) -> Client {
        self.client_as(Caller::anonymous())
    }

    /// A client that reaches this server in process as `caller`, who needs no token.
    pub fn client_as(&self, caller: Caller) -> Client {
        let host = self.node.policy.hosts.iter().find_map(|host| host.parse().ok());
        Client::in_process(self.router(), host, caller)
    }

    /// Whether the node has reached its hub once and is not draining.
    pub fn is_ready(&self) -> bool {
        self.node.fanout.has_connected() && !self.node.is_draining()
    }

    /// Takes the node out of service: fails readiness, carries on while the balancer notices, ends
    /// streams over a few seconds, and waits for requests in flight.
    ///
    /// [`serve`](Self::serve) does this itself. With `axum::serve`, await it at the end of the
    /// shutdown signal, which would otherwise wait on open streams for ever.
    pub async fn drain(&self) {
        let steps = async {
            self.node.leave_service().await;
            self.node.load.idle().await;
        };
        _ = tokio::time::timeout(self.node.limits.drain, steps).await;
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("info", &self.node.server_info).finish_non_exhaustive()
    }
}
