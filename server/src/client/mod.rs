//! A small MCP client for every revision, over Streamable HTTP or in process.
//!
//! ```no_run
//! use mcpcast::Client;
//! use mcpcast::client::{Change, Event, Interest};
//!
//! # async fn run() -> Result<(), mcpcast::client::ClientError> {
//! let client = Client::new("http://127.0.0.1:8080/mcp")?;
//! let mut listener = client.listen(Interest::resources(["config://app"])).await?;
//! loop {
//!     if let Event::Changed(change) | Event::MayHaveChanged(change) = listener.next().await?
//!         && let Change::Resource(uri) = change
//!     {
//!         println!("{:?}", client.read(&uri).await?);
//!     }
//! }
//! # }
//! ```

mod activity;
mod call;
mod error;
mod event;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod incoming;
mod listener;
mod methods;
mod negotiate;
mod questions;
mod reader;
mod remote;
mod resume;
mod rpc;
mod settings;
mod stream;
mod subscription;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use http::{HeaderMap, HeaderValue};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::call::{Call, Request};
pub use self::error::ClientError;
pub use self::event::{Change, Event, Interest};
pub use self::listener::Listener;
use self::methods::MirroredArguments;
pub use self::questions::Refusal;
use self::rpc::RpcClient;
use self::settings::Settings;
pub use self::stream::{ResponseStream, ServerNotification};
use self::transport::Transport;
use crate::auth::Caller;
pub use crate::protocol::Form;
use crate::protocol::Revision;

type Result<T, E = ClientError> = std::result::Result<T, E>;

/// A client of one MCP server. It connects on first use, and its clones share one session. A client
/// that a `with_` method returns begins a session of its own, unless only the silence limit
/// differs.
///
/// # Answering questions
///
/// The client declares exactly the capabilities that it has handlers for:
/// [elicitation](Self::with_elicitation), [sampling](Self::with_sampling) and
/// [roots](Self::with_roots). The same handlers serve every revision.
///
/// ```
/// use mcpcast::{Context, Elicited, Result, Server, tool};
/// use serde_json::json;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Confirmation {
///     sure: bool,
/// }
///
/// #[tool]
/// async fn delete(cx: Context) -> Result<&'static str> {
///     let answer = cx.elicit::<Confirmation>("confirm", "Delete it?").await?;
///     Ok(if answer.accepted().is_some_and(|answer| answer.sure) { "Deleted." } else { "Kept." })
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let server = Server::builder("notebook", "1.0").tool(delete).build().await?;
/// let client = server.client().with_elicitation(|form| async move {
///     assert_eq!(form.message, "Delete it?");
///     Ok(Elicited::Accepted(json!({ "sure": true })))
/// });
/// let result = client.call_tool("delete", json!({})).await?;
/// assert_eq!(result.content[0].as_text(), Some("Deleted."));
/// # Ok(()) }
/// ```
///
/// Questions that are asked together are answered concurrently, and a handler that panics makes the
/// request panic. On 2026-07-28 a request is sent at most 64 times, and then fails with
/// [`ClientError::TooManyRounds`].
#[derive(Clone, Debug)]
pub struct Client {
    settings: Settings,
    shared: Arc<SharedState>,
}

/// What the clones of a client share.
#[derive(Debug, Default)]
struct SharedState {
    rpc: tokio::sync::Mutex<Option<Arc<RpcClient>>>,
    mirrored_arguments: parking_lot::Mutex<MirroredArguments>,
}

impl Client {
    /// A client of the endpoint at `url`. A URL with no path means `/mcp`. One whose path is `/`
    /// means the root, or `/mcp` if the root is no endpoint.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self::from_settings(Settings::new(Transport::remote(url)?)))
    }

    /// A client that calls `router` directly as `caller`, with `host` as its `Host` header.
    pub(crate) fn in_process(router: Router, host: Option<HeaderValue>, caller: Caller) -> Self {
        Self::from_settings(Settings::new(Transport::in_process(router, host, caller)))
    }

    fn from_settings(settings: Settings) -> Self {
        Self { settings, shared: Arc::default() }
    }

    /// The revision in use.
    pub async fn revision(&self) -> Result<Revision> {
        Ok(self.rpc().await?.revision())
    }

    /// Subscribes, and returns once the server has accepted or refused each part of `interest`.
    ///
    /// Read after this returns, and no change can fall between the read and the subscription.
    pub async fn listen(&self, interest: Interest) -> Result<Listener> {
        Listener::start(self.settings.clone(), interest).await
    }

    /// Ends the session, if there is one. A later request begins another.
    ///
    /// Dropping the last clone does the same in the background, if the runtime lives long enough.
    pub async fn close(&self) -> Result<()> {
        let rpc = self.shared.rpc.lock().await.take();
        match rpc {
            Some(rpc) => rpc.close().await,
            None => Ok(()),
        }
    }

    /// Returns the shared JSON-RPC client, connecting if there is none or its session has ended.
    async fn rpc(&self) -> Result<Arc<RpcClient>> {
        let connecting = async {
            let mut current = self.shared.rpc.lock().await;
            if let Some(rpc) = &*current
                && !rpc.has_ended()
            {
                return Ok(rpc.clone());
            }
            let rpc = negotiate::connect(&self.settings).await?;
            *current = Some(rpc.clone());
            Ok(rpc)
        };
        self.settings.transport.within_timeout(connecting).await
    }

    /// Sends a request and waits for its final result.
    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
        headers: HeaderMap,
    ) -> Result<T> {
        self.start(method, params, headers, None).await?.complete_result().await
    }

    /// Sends a request, and returns once its response has begun.
    async fn start(
        &self,
        method: &str,
        params: Value,
        headers: HeaderMap,
        silence_limit: Option<Duration>,
    ) -> Result<Call> {
        let request = Request { headers, silence_limit, ..Request::new(method, params)? };
        match Call::start(self.rpc().await?, request.clone()).await {
            // The server did not run the request, so even a tool call is safe to repeat.
            Err(ClientError::SessionLost) => Call::start(self.rpc().await?, request).await,
            outcome => outcome,
        }
    }
}
