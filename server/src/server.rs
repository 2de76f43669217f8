//! The server as its owner sees it. This module wires the others together, and does nothing else.

mod backends;
mod builder;
mod wiring;

use std::sync::Arc;
use std::{fmt, io};

pub use builder::Builder;
use mcpcast_hub::{Hub, Notification};
use mcpcast_session::KeyValueStore;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use wiring::Parts;

use crate::auth::Caller;
use crate::catalog::Context;
#[cfg(feature = "client")]
use crate::client::Client;
use crate::dispatch::{Dispatcher, LiveCatalog};
use crate::transport::{self, Serve};

/// One node of an MCP server. Clones are cheap, and are the same node.
#[derive(Clone)]
pub struct Server {
    dispatcher: Arc<Dispatcher>,
    parts: Arc<Parts>,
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

    /// Tells the subscribers of every URI that starts with `prefix`, on every node, to read it
    /// again.
    pub async fn notify_resources_under(
        &self,
        prefix: impl Into<String>,
    ) -> Result<(), mcpcast_hub::Error> {
        self.notify(Notification::resources_under(prefix)).await
    }

    /// Tells every listener, on every node, that resources were added or removed.
    pub async fn notify_resource_list_changed(&self) -> Result<(), mcpcast_hub::Error> {
        self.notify(Notification::resource_list_changed()).await
    }

    /// Publishes any notification: one for a single tenant or subject, say, or about tools.
    pub async fn notify(&self, notification: Notification) -> Result<(), mcpcast_hub::Error> {
        self.parts.node.notify(notification).await
    }

    /// The resources, tools and prompts of this node, to change while it runs.
    pub fn catalog(&self) -> LiveCatalog {
        LiveCatalog::new(self.dispatcher.clone())
    }

    /// The hub, which can carry the application's own topics too.
    pub fn hub(&self) -> Arc<dyn Hub> {
        self.parts.node.hub().clone()
    }

    /// The expiring key-value store that all nodes share.
    pub fn store(&self) -> Arc<dyn KeyValueStore> {
        self.parts.node.store().clone()
    }

    /// Serves HTTP/1.1 and HTTP/2 on `listener`: [`router`](Self::router) and
    /// [`probes`](Self::probes), with timeouts for slow peers and a drain on SIGTERM or Ctrl-C.
    pub fn serve(&self, listener: TcpListener) -> Serve {
        let http = self.parts.http_server(&self.dispatcher);
        let default_app = http.standalone_router().merge(self.probes());
        Serve::new(listener, http, self.parts.drain(), default_app)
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
        transport::serve_lines(self.parts.mcp_service(&self.dispatcher), input, output, caller)
            .await
    }

    /// The routes to merge into an axum app: `/mcp`, `/sse` and, as configured, `/publish`,
    /// `/console` and the protected-resource metadata.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> axum::Router<S> {
        self.parts.http_server(&self.dispatcher).router()
    }

    /// `/healthz` and `/readyz`, which stand apart because an app may have its own.
    pub fn probes<S: Clone + Send + Sync + 'static>(&self) -> axum::Router<S> {
        self.parts.probes().router()
    }

    /// Whether the node has reached its hub once and is not draining.
    pub fn is_ready(&self) -> bool {
        self.parts.probes().is_ready()
    }

    /// Shows in the probes' body what is wrong with one of the application's sources, or with
    /// `None` that it works again. The node stays ready. Anyone can read the probes, so name no
    /// secret.
    pub fn report_problem(&self, source: &str, problem: Option<String>) {
        self.parts.health.report(source, problem);
    }

    /// Takes the node out of service: fails readiness, carries on while the balancer notices, ends
    /// streams over a few seconds, and waits for requests in flight.
    ///
    /// [`serve`](Self::serve) does this itself. With `axum::serve`, await it at the end of the
    /// shutdown signal, which would otherwise wait on open streams for ever.
    pub async fn drain(&self) {
        self.parts.drain().run().await;
    }

    /// A client that reaches this server in process, with no socket, as an anonymous caller.
    #[cfg(feature = "client")]
    pub fn client(&self) -> Client {
        self.client_as(Caller::anonymous())
    }

    /// A client that reaches this server in process as `caller`, who needs no token.
    #[cfg(feature = "client")]
    pub fn client_as(&self, caller: Caller) -> Client {
        let allowed_host = self.parts.policy.hosts.iter().find_map(|host| host.parse().ok());
        Client::in_process(self.router(), allowed_host, caller)
    }
}

impl Context {
    /// The server, to announce what the handler has changed.
    pub fn server(&self) -> Server {
        let dispatcher = Dispatcher::of(&self.request);
        let parts =
            dispatcher.owner().downcast().expect("a dispatcher is owned by a server's parts");
        Server { dispatcher, parts }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.parts.name).finish_non_exhaustive()
    }
}
