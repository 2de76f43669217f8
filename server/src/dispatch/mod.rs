//! From a decoded message to all that goes back for it, whichever transport carried it.
//!
//! An [`Exchange`] takes in one message. Each request in it becomes an [`Operation`], passes
//! through the middleware, and is executed. Its [`Reply`] is then encoded for the client's
//! revision.

mod batch;
mod cache;
mod cached_reads;
mod calls;
mod changes;
mod cursor;
mod exchange;
mod extension;
mod instructions;
mod introduction;
mod lists;
mod live_catalog;
mod middleware;
mod name_search;
mod node;
mod notifier;
mod read;
mod recheck;
mod reply;
mod reply_stream;
mod request;
mod rounds;
mod seal;
mod search;
mod services;
mod subscribe;
mod subscriber_hooks;

use std::any::Any;
use std::sync::Arc;

pub(crate) use cached_reads::CachedReads;
pub use changes::{Announced, Changes, Checkpoint};
#[cfg(fuzzing)]
pub(crate) use cursor::Cursor;
pub(crate) use exchange::{Exchange, Outgoing, RpcResponse};
pub use extension::Extension;
pub(crate) use extension::{Extensions, Methods};
pub(crate) use instructions::Instructions;
pub(crate) use introduction::Introduction;
pub(crate) use live_catalog::CatalogSource;
pub use live_catalog::{LiveCatalog, UpdateError};
pub(crate) use middleware::Middleware;
pub use middleware::{Next, Operation};
pub use node::NodeHandle;
pub(crate) use notifier::Notifier;
pub use reply::{IntoReply, ReadResult, Reply};
pub use reply_stream::{ReplyStream, StreamMessage};
pub(crate) use seal::Sealer;
pub(crate) use subscribe::Listen;
pub(crate) use subscriber_hooks::run_subscriber_hooks;

use crate::admission::{Admission, Limits, Shutdown};
use crate::catalog::{CurrentCatalog, Input, Peer, RequestState};
use crate::protocol::{Call, Failure};
use crate::sessions::Sessions;
use crate::subscriptions::Subscriptions;
use crate::telemetry::Telemetry;

/// The parts that a [`Dispatcher`] is made of.
pub(crate) struct DispatcherParts {
    pub(crate) introduction: Introduction,
    pub(crate) middleware: Vec<Middleware>,
    pub(crate) methods: Methods,
    pub(crate) catalog: Arc<CurrentCatalog>,
    pub(crate) catalog_source: CatalogSource,
    pub(crate) cached_reads: Arc<CachedReads>,
    pub(crate) sealer: Sealer,
    pub(crate) node: NodeHandle,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) subscriptions: Arc<Subscriptions>,
    pub(crate) admission: Arc<Admission>,
    pub(crate) shutdown: Arc<Shutdown>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) limits: Arc<Limits>,
    /// The rest of the server. The dispatcher only keeps it alive, and hands it back.
    pub(crate) owner: Arc<dyn Any + Send + Sync>,
}

/// Serves MCP operations.
pub(crate) struct Dispatcher {
    parts: DispatcherParts,
}

impl Dispatcher {
    pub(crate) fn new(parts: DispatcherParts) -> Self {
        Self { parts }
    }

    /// The dispatcher that is serving `request`.
    pub(crate) fn of(request: &RequestState) -> Arc<Self> {
        let services: Arc<dyn Any + Send + Sync> = request.services.clone();
        services.downcast().expect("only a dispatcher makes requests")
    }

    pub(crate) fn owner(&self) -> Arc<dyn Any + Send + Sync> {
        self.parts.owner.clone()
    }

    /// Lets the node's health show a failure that a backend caused.
    pub(crate) fn note_failure(&self, failure: &Failure) {
        self.parts.node.notifier.note_failure(failure);
    }

    /// The state for work on behalf of `peer` that no JSON-RPC request asked for.
    fn request_state(self: &Arc<Self>, peer: Peer) -> Arc<RequestState> {
        Arc::new(RequestState::new(self.clone(), self.parts.catalog.get(), peer))
    }

    /// Does what a request asks, once it has passed the middleware.
    async fn execute(
        self: &Arc<Self>,
        request: &Arc<RequestState>,
        method: &str,
        call: Call,
    ) -> Result<Reply, Failure> {
        // Reads are the hot path. The rest is boxed, so that the future of a read stays small.
        match call {
            Call::Read { uri, retry } => self.read(request, uri, retry).await,
            other => Box::pin(self.execute_other(request, method, other)).await,
        }
    }

    async fn execute_other(
        self: &Arc<Self>,
        request: &Arc<RequestState>,
        method: &str,
        call: Call,
    ) -> Result<Reply, Failure> {
        let DispatcherParts { introduction, methods, sealer, sessions, .. } = &self.parts;
        let peer = &request.peer;
        match call {
            Call::Read { .. } => unreachable!("`execute` serves reads itself"),
            Call::Discover => Ok(introduction.discover(request)),
            Call::Initialize { offer, capabilities } => {
                introduction.initialize(request, sessions, &offer, &capabilities).await
            }
            Call::Ping => Ok(Reply::empty()),
            Call::SetLevel(level) => {
                sessions.set_log_level(peer.require_session()?, level).await?;
                Ok(Reply::empty())
            }
            Call::List { list, cursor } => {
                lists::list(request, sealer, list, cursor.as_deref()).await
            }
            Call::Tool { name, arguments, retry, header_mismatch } => {
                let tool = request.permitted_tool(&name).await?;
                if let Some(failure) = header_mismatch {
                    return Err(failure);
                }
                calls::call_tool(request, sealer, tool, arguments, retry).await
            }
            Call::Prompt { name, arguments, retry } => {
                let prompt = request.permitted_prompt(&name).await?;
                calls::get_prompt(request, sealer, prompt, arguments, retry).await
            }
            Call::Complete(completion) => calls::complete(request, *completion).await,
            Call::Subscribe { uri } => self.subscribe(request, uri).await,
            Call::Unsubscribe { uri } => {
                sessions.unsubscribe(peer.require_session()?, uri).await?;
                Ok(Reply::empty())
            }
            Call::Listen(filter) => self.listen(request, filter).await,
            Call::Extension { params } => {
                methods.run(method, &request.context(Input::Method { params })).await
            }
        }
    }
}
