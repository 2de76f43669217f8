//! Describing a server before it starts.

use std::fmt;
use std::sync::Arc;

use mcpcast_hub::Hub;
use mcpcast_session::{KeyValueStore, SessionStore};

use super::backends::BackendSettings;
use super::{Server, wiring};
use crate::admission::Limits;
use crate::auth::{Authenticator, Secret};
use crate::catalog::{BuildError, Catalog, Declares, Error, Prompt, Resource, Tool};
use crate::dispatch::{Extension, Middleware, Next, Operation, Reply};
use crate::protocol::Feature;
use crate::transport::http::Policy;

/// Collects what a [`Server`] offers and how it runs. Mistakes surface in [`build`](Self::build).
#[derive(Default)]
#[must_use]
pub struct Builder {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) instructions: Option<String>,
    pub(super) catalog: Catalog,
    /// The state and the error mappers that were given here, which no update touches.
    pub(super) permanent: Catalog,
    pub(super) has_resource_tools: bool,
    pub(super) always_offered: &'static [Feature],
    pub(super) middleware: Vec<Middleware>,
    pub(super) extensions: Vec<Extension>,
    pub(super) limits: Limits,
    pub(super) backends: BackendSettings,
    pub(super) policy: Policy,
}

impl Builder {
    pub(super) fn new(name: String, version: String) -> Self {
        Self { name, version, ..Self::default() }
    }

    /// Tells models how to use the server.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// Adds a [`Resource`], or a function marked with [`#[resource]`](macro@crate::resource).
    pub fn resource<M>(mut self, resource: impl Declares<Resource, M>) -> Self {
        self.catalog.add_resource(resource);
        self
    }

    /// Adds a [`Tool`], or a function marked with [`#[tool]`](macro@crate::tool).
    pub fn tool<M>(mut self, tool: impl Declares<Tool, M>) -> Self {
        self.catalog.add_tool(tool);
        self
    }

    /// Adds a [`Prompt`], or a function marked with [`#[prompt]`](macro@crate::prompt).
    pub fn prompt<M>(mut self, prompt: impl Declares<Prompt, M>) -> Self {
        self.catalog.add_prompt(prompt);
        self
    }

    /// Adds all of a [`Catalog`], or the methods of a value whose `impl` block is marked with
    /// [`#[catalog]`](macro@crate::catalog).
    pub fn merge(mut self, catalog: impl Into<Catalog>) -> Self {
        self.catalog.add_catalog(catalog);
        self
    }

    /// Adds the tools `search_resources`, `list_resources`, `read_resource` and `wait_for_changes`,
    /// through which any model can use the resources. Unless the server has its own
    /// [`instructions`](Self::instructions), it then says what it holds and how to use them.
    pub fn resource_tools(self) -> Self {
        Self { has_resource_tools: true, ..self }
    }

    /// Advertises resources, tools and prompts even while the server has none of a kind.
    ///
    /// A client learns only once what a server offers. So use this if the first tool, say, comes
    /// with an [update](crate::LiveCatalog::update) of the catalog.
    pub fn offer_empty_lists(self) -> Self {
        Self { always_offered: &Feature::ALL, ..self }
    }

    /// Shares a value with the handlers that take [`State`](crate::State) of its type. A type may
    /// be given only once.
    pub fn state<T: Clone + Send + Sync + 'static>(self, state: T) -> Self {
        Self { permanent: self.permanent.state(state), ..self }
    }

    /// Says what clients are told when a handler or middleware fails with an error of the type `E`.
    /// See [`Catalog::map_error`].
    pub fn map_error<E: std::error::Error + 'static>(
        self,
        convert: impl Fn(&E) -> Option<Error> + Send + Sync + 'static,
    ) -> Self {
        Self { permanent: self.permanent.map_error(convert), ..self }
    }

    /// Runs `function` around every operation, on every transport. The first one added is
    /// outermost.
    ///
    /// ```
    /// use mcpcast::{Error, Next, Operation, Reply, Result, Server};
    ///
    /// async fn no_tools_for_guests(operation: Operation, next: Next) -> Result<Reply> {
    ///     if operation.method() == "tools/call" && operation.caller().subject().is_none() {
    ///         return Err(Error::forbidden("Sign in to call tools"));
    ///     }
    ///     next.run(operation).await
    /// }
    ///
    /// let builder = Server::builder("tracker", "1.0").middleware(no_tools_for_guests);
    /// ```
    pub fn middleware<F>(
        mut self,
        function: impl Fn(Operation, Next) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Reply, Error>> + Send + 'static,
    {
        self.middleware.push(Middleware::new(function));
        self
    }

    /// Adds an [`Extension`] to the protocol.
    pub fn extension(mut self, extension: impl Into<Extension>) -> Self {
        self.extensions.push(extension.into());
        self
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits: limits.with_usable_times(), ..self }
    }

    /// Shares sessions, notifications and the key-value store with other nodes through the Redis at
    /// `url`. Without it they are kept in memory, for one node.
    #[cfg(feature = "redis")]
    pub fn redis(mut self, url: impl Into<String>) -> Self {
        self.backends.redis_url = Some(url.into());
        self
    }

    /// Sets what the names of keys and channels begin with, so that services can share a Redis.
    #[cfg(feature = "redis")]
    pub fn redis_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.backends.redis_prefix = Some(prefix.into());
        self
    }

    /// Uses this hub in place of the one that the builder would make.
    pub fn hub(mut self, hub: impl Hub) -> Self {
        self.backends.hub = Some(Arc::new(hub));
        self
    }

    /// Uses this session store in place of the one that the builder would make.
    pub fn session_store(mut self, store: impl SessionStore) -> Self {
        self.backends.session_store = Some(Arc::new(store));
        self
    }

    /// Uses this key-value store in place of the one that the builder would make.
    pub fn key_value_store(mut self, store: impl KeyValueStore) -> Self {
        self.backends.key_value_store = Some(Arc::new(store));
        self
    }

    /// Sets the names that a request's `Host` may have, on any port; `*` allows all. The default
    /// is `localhost`, `127.0.0.1` and `[::1]`.
    pub fn allowed_hosts(mut self, hosts: impl IntoIterator<Item: Into<String>>) -> Self {
        self.policy.hosts = hosts.into_iter().map(Into::into).collect();
        self
    }

    /// Lets pages at these origins, such as `https://app.example.com`, call the server; `*` allows
    /// all. The server's own origin is always allowed.
    pub fn allowed_origins(mut self, origins: impl IntoIterator<Item: Into<String>>) -> Self {
        self.policy.origins = origins.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the URL at which clients reach the MCP endpoint, such as `https://example.com/mcp`. Its
    /// host is allowed, and it is the `resource` of the protected-resource metadata.
    pub fn public_url(mut self, url: impl Into<String>) -> Self {
        self.policy.public_url = Some(url.into());
        self
    }

    /// Requires a bearer token that this, or another authenticator added, accepts.
    pub fn authenticator(mut self, authenticator: impl Authenticator) -> Self {
        self.policy.authenticators.push(Box::new(authenticator));
        self
    }

    /// Serves requests that have no token as the anonymous caller, despite an authenticator.
    pub fn allow_anonymous(mut self) -> Self {
        self.policy.anonymous = true;
        self
    }

    /// Serves `POST /publish` to the bearer of `token`, who may address anyone.
    pub fn publish_token(mut self, token: impl AsRef<str>) -> Self {
        self.policy.publish_token = Some(Secret::new(token.as_ref()));
        self
    }

    /// Serves the web console at `/console`.
    #[cfg(feature = "console")]
    pub fn console(mut self) -> Self {
        self.policy.console = true;
        self
    }

    /// Checks everything, and starts following the hub.
    ///
    /// A Redis that is not up yet is no error: the node waits for it, and is not ready until then.
    pub async fn build(self) -> Result<Server, BuildError> {
        wiring::start(self).await
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).finish_non_exhaustive()
    }
}
