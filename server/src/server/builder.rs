//! Putting a server together.

use std::fmt;
use std::sync::Arc;

use http::Extensions;
use mcpcast_hub::{Hub, MemoryHub, RedisHub};
use mcpcast_redis::Redis;
use mcpcast_session::{MemorySessionStore, RedisSessionStore, SessionStore};
use serde_json::json;

use super::{Node, Parts, Registry, Server};
use crate::auth::{Authenticator, Secret};
use crate::transport::http::Policy;
use crate::{Catalog, Declares, Limits, Prompt, Resource, Tool, tool};

/// Why a server could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// A resource's URI or template is not valid.
    #[error(transparent)]
    Template(#[from] mcpcast_uri::TemplateError),
    /// Two resources match the same URIs.
    #[error(transparent)]
    Conflict(#[from] mcpcast_uri::Conflict),
    /// The Redis URL or prefix is not valid.
    #[error(transparent)]
    Redis(#[from] mcpcast_redis::Error),
    /// A function was registered without the attribute that describes it.
    #[error("`{function}` is not a function marked with #[{attribute}]")]
    NotDeclared {
        /// The function's path.
        function: &'static str,
        /// The attribute that it lacks.
        attribute: &'static str,
    },
    /// A handler takes state that the builder was not given.
    #[error("`{handler}` takes State<{state}>: pass one to the builder's `state`")]
    MissingState {
        /// The resource, tool or prompt.
        handler: String,
        /// The type of the state.
        state: &'static str,
    },
    /// A declaration or a setting cannot work.
    #[error("`{name}`: {reason}")]
    Invalid {
        /// The resource, tool, prompt or setting.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
}

impl BuildError {
    pub(crate) fn invalid(name: &str, reason: impl Into<String>) -> Self {
        Self::Invalid { name: name.to_owned(), reason: reason.into() }
    }
}

/// Collects what a [`Server`] offers and how it runs. Mistakes surface in [`build`](Self::build).
#[derive(Default)]
#[must_use]
pub struct Builder {
    name: String,
    version: String,
    instructions: Option<String>,
    resources: Vec<Result<Resource, BuildError>>,
    tools: Vec<Result<Tool, BuildError>>,
    prompts: Vec<Result<Prompt, BuildError>>,
    states: Extensions,
    limits: Limits,
    redis: Option<String>,
    redis_prefix: Option<String>,
    hub: Option<Arc<dyn Hub>>,
    sessions: Option<Arc<dyn SessionStore>>,
    policy: Policy,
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
        self.resources.push(resource.declare());
        self
    }

    /// Adds a [`Tool`], or a function marked with [`#[tool]`](macro@crate::tool).
    pub fn tool<M>(mut self, tool: impl Declares<Tool, M>) -> Self {
        self.tools.push(tool.declare());
        self
    }

    /// Adds a [`Prompt`], or a function marked with [`#[prompt]`](macro@crate::prompt).
    pub fn prompt<M>(mut self, prompt: impl Declares<Prompt, M>) -> Self {
        self.prompts.push(prompt.declare());
        self
    }

    /// Adds everything in a [`Catalog`], or in a struct's [`#[catalog]`](macro@crate::catalog)
    /// block.
    pub fn merge(mut self, catalog: impl Into<Catalog>) -> Self {
        let catalog = catalog.into();
        self.resources.extend(catalog.resources);
        self.tools.extend(catalog.tools);
        self.prompts.extend(catalog.prompts);
        self
    }

    /// Adds the tools `list_resources` and `read_resource`, for clients that only call tools.
    pub fn resource_tools(self) -> Self {
        tool::resource_tools().into_iter().fold(self, Self::tool)
    }

    /// Shares a value with the handlers that take [`State`](crate::State) of its type.
    pub fn state<T: Clone + Send + Sync + 'static>(mut self, state: T) -> Self {
        self.states.insert(state);
        self
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Shares sessions and notifications with other nodes through the Redis at `url`. Without it
    /// they are kept in memory, for one node.
    pub fn redis(self, url: impl Into<String>) -> Self {
        Self { redis: Some(url.into()), ..self }
    }

    /// Sets what the names of keys and channels begin with, so that services can share a Redis.
    pub fn redis_prefix(self, prefix: impl Into<String>) -> Self {
        Self { redis_prefix: Some(prefix.into()), ..self }
    }

    /// Uses this hub in place of the one that the builder would make.
    pub fn hub(self, hub: impl Hub) -> Self {
        Self { hub: Some(Arc::new(hub)), ..self }
    }

    /// Uses this session store in place of the one that the builder would make.
    pub fn session_store(self, store: impl SessionStore) -> Self {
        Self { sessions: Some(Arc::new(store)), ..self }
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
    pub fn console(mut self) -> Self {
        self.policy.console = true;
        self
    }

    /// Checks everything, and starts following the hub.
    ///
    /// A Redis that is not up yet is no error: the node waits for it, and is not ready until then.
    pub async fn build(self) -> Result<Server, BuildError> {
        let limits = self.limits;
        if let Some(name) = limits.unusable() {
            return Err(BuildError::invalid(name, "this limit cannot be zero"));
        }
        let registry = Registry::new(
            self.resources.into_iter().collect::<Result<_, _>>()?,
            self.tools.into_iter().collect::<Result<_, _>>()?,
            self.prompts.into_iter().collect::<Result<_, _>>()?,
            &self.states,
        )?;
        let redis = match (self.redis, self.redis_prefix) {
            (Some(url), Some(prefix)) => Some(Redis::new(&url)?.with_prefix(&prefix)?),
            (Some(url), None) => Some(Redis::new(&url)?),
            (None, _) => None,
        };
        let hub_limits =
            mcpcast_hub::Limits { message_bytes: limits.hub_message_bytes, ..Default::default() };
        let hub = self.hub.unwrap_or_else(|| match redis.clone() {
            Some(redis) => Arc::new(RedisHub::new(redis).with_limits(hub_limits)),
            None => Arc::new(MemoryHub::new().with_limits(hub_limits)),
        });
        let sessions = self.sessions.unwrap_or_else(|| match redis {
            Some(redis) => Arc::new(RedisSessionStore::new(redis)),
            None => Arc::new(MemorySessionStore::with_capacity(limits.memory_sessions)),
        });
        let node = Node::start(Parts {
            server_info: json!({ "name": self.name, "version": self.version }),
            instructions: self.instructions,
            policy: self.policy.checked()?,
            states: self.states,
            registry,
            limits,
            hub,
            sessions,
        });
        node.fanout.await_link().await;
        Ok(Server { node })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).finish_non_exhaustive()
    }
}
