//! Everything over HTTP.

mod bearer;
mod body;
mod cors;
mod headers;
mod metadata;
mod policy;
mod probes;
mod publish;
mod respond;
mod sse;
mod streamable;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, OriginalUri, Request};
use axum::response::Response;
use axum::routing::{any, post};
use futures_util::future::BoxFuture;
use http::{HeaderValue, Method, header};
use mcpcast_hub::Hub;
pub(crate) use policy::Policy;
pub(crate) use probes::Probes;

use super::McpService;
use crate::admission::Shutdown;
use crate::catalog::CurrentCatalog;
use crate::protocol::names::MCP_PATH;
use crate::telemetry::Telemetry;

const SSE_PATH: &str = "/sse";

/// Serves the HTTP routes of one node.
pub(crate) struct HttpServer {
    pub(crate) mcp: McpService,
    pub(crate) policy: Arc<Policy>,
    /// For the scopes in the metadata, and for the arguments that headers repeat.
    pub(crate) catalog: Arc<CurrentCatalog>,
    /// For `/publish`.
    pub(crate) hub: Arc<dyn Hub>,
    pub(crate) shutdown: Arc<Shutdown>,
    pub(crate) telemetry: Arc<Telemetry>,
}

/// The routes that browsers may call, and that therefore check `Host` and `Origin`.
#[derive(Clone, Copy)]
pub(super) enum Route {
    Streamable,
    Sse,
    Metadata,
}

impl HttpServer {
    pub(crate) fn router<S: Clone + Send + Sync + 'static>(self: &Arc<Self>) -> Router<S> {
        let handler = |route| {
            let server = self.clone();
            any(move |request| server.handle(route, request, None))
        };
        let mut router = Router::new()
            .route(MCP_PATH, handler(Route::Streamable))
            .route(&format!("{MCP_PATH}/"), handler(Route::Streamable))
            .route(SSE_PATH, handler(Route::Sse));
        if !self.policy.authenticators.is_empty() {
            router = router
                .route(metadata::PATH, handler(Route::Metadata))
                .route(&format!("{}/{{*resource}}", metadata::PATH), handler(Route::Metadata));
        }
        #[cfg(feature = "console")]
        if self.policy.console {
            router = router.merge(self.clone().console_routes());
        }
        if self.policy.has_publishers() {
            let server = self.clone();
            router = router.route("/publish", post(move |request| server.handle_publish(request)));
        }
        router.with_state(())
    }

    /// The routes of a server that is not part of an application, apart from the probes.
    pub(crate) fn standalone_router(self: &Arc<Self>) -> Router {
        #[cfg(feature = "console")]
        if self.policy.console {
            let to_console = async || axum::response::Redirect::temporary("console");
            return self.router().route("/", axum::routing::get(to_console));
        }
        self.router()
    }

    #[cfg(feature = "console")]
    fn console_routes(self: Arc<Self>) -> Router {
        let check = move |request: Request, next: axum::middleware::Next| {
            let server = self.clone();
            async move {
                let (head, body) = request.into_parts();
                match server.policy.check_host_and_origin(&head) {
                    Ok(()) => next.run(Request::from_parts(head, body)).await,
                    Err(failure) => server.refusal(&head, &failure),
                }
            }
        };
        crate::console::routes().route_layer(axum::middleware::from_fn(check))
    }

    /// The future is boxed, because hyper keeps room for it for as long as a connection lives.
    pub(super) fn handle(
        self: Arc<Self>,
        route: Route,
        request: Request,
        address: Option<ConnectInfo<SocketAddr>>,
    ) -> BoxFuture<'static, Response> {
        let (mut head, body) = request.into_parts();
        // Nesting a router strips a prefix, which the URLs that clients are given must have.
        if let Some(OriginalUri(uri)) = head.extensions.get() {
            head.uri = uri.clone();
        }
        Box::pin(async move {
            if let Err(failure) = self.policy.check_host_and_origin(&head) {
                return self.refusal(&head, &failure);
            }
            let result = match route {
                _ if head.method == Method::OPTIONS => Ok(cors::preflight(&head)),
                Route::Streamable if head.method == Method::POST => {
                    self.post(&mut head, body, address).await
                }
                Route::Streamable => Box::pin(self.get_or_delete(&mut head, address)).await,
                Route::Sse => Box::pin(self.handle_sse(&mut head, body)).await,
                Route::Metadata => Ok(self.metadata(&head)),
            };
            let mut response = result.unwrap_or_else(|failure| self.refusal(&head, &failure));
            if let Some(origin) = head.headers.get(header::ORIGIN) {
                cors::allow_origin(&mut response, origin);
            }
            if self.shutdown.is_draining() && head.version < http::Version::HTTP_2 {
                response
                    .headers_mut()
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    }
}
