//! Functions that an application puts around every operation.

use std::borrow::Cow;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Dispatcher, Reply};
use crate::auth::Caller;
use crate::background::panic_message;
use crate::catalog::{RequestState, Result};
use crate::protocol::{Call, Completable, Failure, Meta, Revision};

/// One function that was given to [`Builder::middleware`](crate::Builder::middleware).
pub(crate) struct Middleware(Box<dyn Fn(Operation, Next) -> ReplyFuture + Send + Sync>);

type ReplyFuture = BoxFuture<'static, Result<Reply>>;

impl Middleware {
    pub(crate) fn new<F>(function: impl Fn(Operation, Next) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        Self(Box::new(move |operation, next| function(operation, next).boxed()))
    }
}

/// One MCP request, as middleware sees it.
///
/// The caller has been authenticated, but not yet checked against what it asks for. A request with
/// an unknown method or bad parameters is an operation too, and fails in [`Next::run`].
pub struct Operation {
    request: Arc<RequestState>,
    method: Cow<'static, str>,
    call: Result<Call, Failure>,
}

impl Operation {
    /// The JSON-RPC method, such as `tools/call`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// What the operation is about: the name of a tool or prompt, a resource's URI as the client
    /// spelled it, or the template or prompt that a completion is for.
    pub fn name(&self) -> Option<&str> {
        match self.call.as_ref().ok()? {
            Call::Tool { name, .. } | Call::Prompt { name, .. } => Some(name),
            Call::Read { uri, .. } | Call::Subscribe { uri } | Call::Unsubscribe { uri } => {
                Some(uri)
            }
            Call::Complete(completion) => match &completion.of {
                Completable::Template { uri } => Some(uri),
                Completable::Prompt { name } => Some(name),
            },
            _ => None,
        }
    }

    /// The URIs that the operation reads, subscribes to or unsubscribes from. Only a
    /// `subscriptions/listen` can have more than one.
    pub fn uris(&self) -> &[String] {
        match &self.call {
            Ok(Call::Read { uri, .. } | Call::Subscribe { uri } | Call::Unsubscribe { uri }) => {
                std::slice::from_ref(uri)
            }
            Ok(Call::Listen(filter)) => {
                filter.resource_subscriptions.as_deref().unwrap_or_default()
            }
            _ => &[],
        }
    }

    /// The arguments of a tool or prompt, or the `params` of an extension's method.
    pub fn arguments(&self) -> Option<&Meta> {
        match self.call.as_ref().ok()? {
            Call::Tool { arguments, .. }
            | Call::Prompt { arguments, .. }
            | Call::Extension { params: arguments } => arguments.as_object(),
            _ => None,
        }
    }

    /// The [`arguments`](Self::arguments), to change. They are validated after the middleware.
    pub fn arguments_mut(&mut self) -> Option<&mut Meta> {
        match self.call.as_mut().ok()? {
            Call::Tool { arguments, .. }
            | Call::Prompt { arguments, .. }
            | Call::Extension { params: arguments } => arguments.as_object_mut(),
            _ => None,
        }
    }

    /// Who is calling. Once middleware has asked, a read's result is sent as private.
    pub fn caller(&self) -> &Caller {
        &self.request.peer_for_middleware().caller
    }

    /// The request's `_meta`, which is empty if it has none.
    pub fn meta(&self) -> &Meta {
        self.request.meta()
    }

    /// The client's revision. For `initialize` it is the newest that has sessions.
    pub fn revision(&self) -> Revision {
        self.request.peer.revision
    }

    /// The settings with which the client declared the MCP extension `id`, if it did.
    pub fn client_extension(&self, id: &str) -> Option<Value> {
        self.request.client_extension(id)
    }

    /// A value that the application's HTTP layers put in the request's extensions.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.request.peer_for_middleware().extension()
    }

    /// Whether a handler started it on the client's behalf, as with
    /// [`Context::read_resource`](crate::Context::read_resource).
    pub fn is_nested(&self) -> bool {
        self.request.is_nested()
    }
}

/// The rest of the middleware, and after it the operation itself.
pub struct Next {
    dispatcher: Arc<Dispatcher>,
    /// How many functions have come before.
    position: usize,
}

impl Next {
    /// Passes the operation on. An error has been reduced to what the client would be told. A tool
    /// that failed gives a [`Reply::Tool`] with `is_error` set, as it does to the client.
    pub async fn run(self, operation: Operation) -> Result<Reply> {
        Ok(self.run_next(operation).await?)
    }

    async fn run_next(self, operation: Operation) -> Result<Reply, Failure> {
        let Self { dispatcher, position } = self;
        let Some(Middleware(function)) = dispatcher.parts.middleware.get(position) else {
            return dispatcher
                .execute(&operation.request, &operation.method, operation.call?)
                .await;
        };
        let request = operation.request.clone();
        let method = operation.method.clone();
        let uri = match operation.uris() {
            [only] => only.clone(),
            _ => String::new(),
        };
        let next = Self { dispatcher: dispatcher.clone(), position: position + 1 };
        match AssertUnwindSafe(async { function(operation, next).await }).catch_unwind().await {
            Ok(Ok(reply)) if reply.can_answer(&method) => Ok(reply),
            Ok(Ok(reply)) => {
                let reply = reply.variant_name();
                tracing::error!(%method, reply, "middleware gave a reply that does not fit the method");
                Err(Failure::internal())
            }
            Ok(Err(error)) => Err(request.to_client_failure(error, "middleware", &uri)),
            Err(panic) => {
                tracing::error!(%method, panic = panic_message(&*panic), "middleware panicked");
                Err(Failure::internal())
            }
        }
    }
}

impl Dispatcher {
    /// Runs a call through the middleware, and executes it.
    pub(super) async fn run(
        self: &Arc<Self>,
        request: &Arc<RequestState>,
        method: Cow<'static, str>,
        call: Result<Call, Failure>,
    ) -> Result<Reply, Failure> {
        if self.parts.middleware.is_empty() {
            return self.execute(request, &method, call?).await;
        }
        let operation = Operation { request: request.clone(), method, call };
        Box::pin(Next { dispatcher: self.clone(), position: 0 }.run_next(operation)).await
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation")
            .field("method", &self.method)
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").finish_non_exhaustive()
    }
}
