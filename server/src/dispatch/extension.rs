//! Additions to the protocol: methods, a capability, and the work behind them.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{IntoReply, Middleware, Next, NodeHandle, Operation, Reply};
use crate::background::restart_on_failure;
use crate::catalog::{
    BoxedHandler, BuildError, Catalog, CompiledCatalog, Context, Handler, IntoResult, Result,
};
use crate::protocol::{Call, Failure, FailureKind, Meta, Request, is_core_method};

/// The keys of `capabilities` that the server sets itself.
const CORE_CAPABILITIES: [&str; 6] =
    ["resources", "tools", "prompts", "completions", "logging", "extensions"];

type StartTask = Arc<dyn Fn(NodeHandle) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// An MCP extension: methods of its own, a capability that advertises them, and whatever handlers,
/// middleware and background work it needs.
///
/// ```
/// use mcpcast::{Extension, Params, Server};
/// use serde_json::json;
///
/// #[derive(serde::Deserialize)]
/// struct Sum {
///     numbers: Vec<f64>,
/// }
///
/// let maths = Extension::new("com.example/maths").method("maths/sum", |Params(sum): Params<Sum>| {
///     async move { json!({ "total": sum.numbers.iter().sum::<f64>() }) }
/// });
/// let builder = Server::builder("calculator", "1.0").extension(maths);
/// ```
#[must_use]
pub struct Extension {
    id: String,
    settings: Meta,
    capabilities: Meta,
    methods: Vec<(String, BoxedHandler<Reply>)>,
    catalog: Catalog,
    middleware: Vec<Middleware>,
    tasks: Vec<StartTask>,
}

impl Extension {
    /// An extension that is advertised under `capabilities.extensions[id]`. The id is a reversed
    /// domain name, a slash and a name, such as `com.example/maths`.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            settings: Meta::new(),
            capabilities: Meta::new(),
            methods: Vec::new(),
            catalog: Catalog::new(),
            middleware: Vec::new(),
            tasks: Vec::new(),
        }
    }

    /// Adds an entry to the object that the extension is advertised with.
    pub fn setting(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    /// Also advertises `capabilities[name]`, for clients that look for the extension there.
    pub fn capability(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.capabilities.insert(name.into(), value.into());
        self
    }

    /// Serves the JSON-RPC method `name`, on every revision.
    ///
    /// The handler takes [`Params`](crate::Params), [`NodeHandle`], and what any handler can take.
    /// It runs within `resource_timeout`, for any caller that the server lets in.
    pub fn method<H, A>(mut self, name: impl Into<String>, handler: H) -> Self
    where
        H: Handler<A, Output: IntoReply + 'static>,
    {
        self.methods.push((name.into(), BoxedHandler::new(handler, IntoReply::into_reply)));
        self
    }

    /// Adds resources, tools, prompts and state. An update of the server's catalog leaves them as
    /// they are, and a tool of the application's own wins over one of the same name here.
    pub fn merge(mut self, catalog: impl Into<Catalog>) -> Self {
        self.catalog.add_catalog(catalog);
        self
    }

    /// Adds middleware, which runs inside all of the application's own.
    pub fn middleware<F>(
        mut self,
        function: impl Fn(Operation, Next) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        self.middleware.push(Middleware::new(function));
        self
    }

    /// Runs `task` on each node, from when the server is built until it is dropped. If the task
    /// fails or panics, that is logged and it is started again after a pause.
    pub fn background<F>(mut self, task: impl Fn(NodeHandle) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: IntoResult<()> + 'static> + Send + 'static,
    {
        self.tasks.push(Arc::new(move |node| task(node).map(IntoResult::into_result).boxed()));
        self
    }
}

impl fmt::Debug for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extension").field("id", &self.id).finish_non_exhaustive()
    }
}

/// All of a server's extensions, taken apart and sorted by kind.
#[derive(Default)]
pub(crate) struct Extensions {
    pub(crate) capabilities: Meta,
    pub(crate) methods: Methods,
    pub(crate) catalog: Catalog,
    pub(crate) middleware: Vec<Middleware>,
    pub(crate) tasks: Vec<BackgroundTask>,
}

impl Extensions {
    pub(crate) fn combine(all: Vec<Extension>) -> Result<Self, BuildError> {
        let mut combined = Self::default();
        let mut ids = HashSet::new();
        for extension in all {
            let id = extension.id.clone();
            if !ids.insert(id.clone()) {
                return Err(BuildError::invalid(&id, "this extension is added twice"));
            }
            combined.add(extension).map_err(|reason| BuildError::invalid(&id, reason))?;
        }
        Ok(combined)
    }

    fn add(&mut self, extension: Extension) -> Result<(), String> {
        let Extension { id, settings, capabilities, methods, catalog, middleware, tasks } =
            extension;
        if !id.split_once('/').is_some_and(|(domain, name)| !domain.is_empty() && !name.is_empty())
        {
            return Err("an extension's id has the form `com.example/name`".into());
        }
        for (name, value) in capabilities {
            if CORE_CAPABILITIES.contains(&name.as_str()) || self.capabilities.contains_key(&name) {
                return Err(format!("the capability `{name}` is taken"));
            }
            self.capabilities.insert(name, value);
        }
        self.capabilities.entry("extensions").or_insert(json!({}))[&id] = settings.into();
        for (name, handler) in methods {
            if is_core_method(&name) || self.methods.0.contains_key(&name) {
                return Err(format!("the method `{name}` is taken"));
            }
            self.methods.0.insert(name, handler);
        }
        self.catalog.add_catalog(catalog);
        self.middleware.extend(middleware);
        self.tasks
            .extend(tasks.into_iter().map(|start| BackgroundTask { extension: id.clone(), start }));
        Ok(())
    }
}

pub(crate) struct BackgroundTask {
    extension: String,
    start: StartTask,
}

impl BackgroundTask {
    pub(crate) async fn run(self, node: NodeHandle) {
        restart_on_failure(&self.extension, || (self.start)(node.clone())).await;
    }
}

/// The methods of all the extensions, by name.
#[derive(Default)]
pub(crate) struct Methods(HashMap<String, BoxedHandler<Reply>>);

impl Methods {
    /// Checks that `catalog` has all the state that the handlers take.
    pub(crate) fn check_states(&self, catalog: &CompiledCatalog) -> Result<(), BuildError> {
        for (name, handler) in &self.0 {
            catalog.check_states_of(name, &handler.requirements)?;
        }
        Ok(())
    }

    /// The decoder knows only the core protocol. If the method of `request` is one of these, this
    /// decodes its parameters, and gives true.
    pub(super) fn recognize(&self, request: &mut Request) -> bool {
        let is_one_of_these = request.call.is_err() && self.0.contains_key(&*request.method);
        if is_one_of_these {
            request.call =
                request.text.params().map(|params| Call::Extension { params: params.into() });
        }
        is_one_of_these
    }

    pub(super) async fn run(&self, name: &str, cx: &Context) -> Result<Reply, Failure> {
        match self.0.get(name) {
            Some(handler) => handler.run(cx, name).await,
            None => Err(FailureKind::MethodNotFound.because("Method not found")),
        }
    }
}
