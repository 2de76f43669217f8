//! What all the handlers that run for one request have in common.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use mcpcast_session::SessionId;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::questions::Questions;
use super::{Context, Input, Peer, Services};
use crate::admission::{BytesPermit, Limits};
use crate::background::panic_message;
use crate::catalog::{CompiledCatalog, Error, Window};
use crate::protocol::names::meta_key;
use crate::protocol::{Failure, FailureKind, MessageText, Meta, RequestId};

/// How many handlers may be waiting, one inside another, on resources that they read.
const DEEPEST_NESTING: usize = 8;

/// Takes the JSON-RPC messages that go to the client ahead of the response.
pub(crate) type Outbox = mpsc::Sender<Vec<u8>>;

/// What a nested operation is narrowed to.
#[derive(Debug)]
pub(crate) enum Focus {
    /// A read of a part of a text.
    Window(Window),
    /// A list of the URIs that start with this prefix.
    Prefix(String),
    /// The same, without the resources that have a search handler.
    Unsearchable(String),
}

pub(crate) struct RequestState {
    pub(crate) services: Arc<dyn Services>,
    pub(crate) catalog: Arc<CompiledCatalog>,
    pub(crate) peer: Peer,
    /// Present if the client can receive messages ahead of the response.
    pub(crate) outbox: Option<Outbox>,
    pub(crate) progress_token: Option<RequestId>,
    /// Present for a tool that may write, which is told of a cancellation before it is dropped.
    pub(crate) cancel_signal: Option<CancellationToken>,
    /// Present for a call whose handler may wait for changes. It is set once that has begun.
    pub(crate) is_waiting: Option<Arc<AtomicBool>>,
    pub(crate) focus: Option<Box<Focus>>,
    /// The request as it was sent. Its `_meta` is parsed only if someone asks for it.
    pub(crate) text: MessageText,
    /// The session that this request began, if it is an `initialize`.
    pub(crate) new_session: OnceLock<SessionId>,
    /// The room that its handlers have reserved for what they read.
    pub(crate) reserved: Mutex<BytesPermit>,
    meta: OnceLock<Meta>,
    questions: Questions,
    is_personal: AtomicBool,
    is_private: AtomicBool,
    /// Whether a handler of this request, or of one nested in it, has asked the client anything.
    has_asked: AtomicBool,
    /// For an operation that a handler started, the request which that handler is serving.
    parent: Option<Arc<Self>>,
}

impl RequestState {
    pub(crate) fn new(
        services: Arc<dyn Services>,
        catalog: Arc<CompiledCatalog>,
        peer: Peer,
    ) -> Self {
        Self {
            services,
            catalog,
            peer,
            outbox: None,
            progress_token: None,
            cancel_signal: None,
            is_waiting: None,
            focus: None,
            text: MessageText::default(),
            new_session: OnceLock::new(),
            reserved: Mutex::default(),
            meta: OnceLock::new(),
            questions: Questions::default(),
            is_personal: AtomicBool::new(false),
            is_private: AtomicBool::new(false),
            has_asked: AtomicBool::new(false),
            parent: None,
        }
    }

    /// The state for an operation that a handler of this request starts on its client's behalf.
    /// It gets the catalog of now, since a stream or a hook may have outlived its own.
    pub(crate) fn nested(self: &Arc<Self>) -> Result<Self, Failure> {
        if self.with_ancestors().count() > DEEPEST_NESTING {
            let message = format!("Handlers may read one another only {DEEPEST_NESTING} deep");
            return Err(FailureKind::Internal.because(message));
        }
        // What the operation gives depends on the caller's rights, and so does this result now.
        let peer = self.personal_peer().clone();
        Ok(Self {
            outbox: self.outbox.clone(),
            progress_token: self.progress_token.clone(),
            text: self.text.clone(),
            parent: Some(self.clone()),
            ..Self::new(self.services.clone(), self.services.current_catalog(), peer)
        })
    }

    /// Like [`nested`](Self::nested), for an operation that is narrowed to `focus`.
    pub(crate) fn focused(self: &Arc<Self>, focus: Focus) -> Result<Arc<Self>, Failure> {
        Ok(Arc::new(Self { focus: Some(Box::new(focus)), ..self.nested()? }))
    }

    /// What the URIs that this request lists must start with.
    pub(crate) fn listed_prefix(&self) -> &str {
        match self.focus.as_deref() {
            Some(Focus::Prefix(prefix) | Focus::Unsearchable(prefix)) => prefix,
            Some(Focus::Window(_)) | None => "",
        }
    }

    /// Gives up the place among the requests in flight, since the request now counts as a stream.
    pub(crate) fn begin_waiting(&self) {
        if let Some(is_waiting) = &self.is_waiting {
            is_waiting.store(true, Ordering::Relaxed);
        }
    }

    fn with_ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |request| request.parent.as_deref())
    }

    pub(crate) fn is_nested(&self) -> bool {
        self.parent.is_some()
    }

    pub(crate) fn context(self: &Arc<Self>, input: Input) -> Context {
        Context { request: self.clone(), input: Arc::new(input) }
    }

    pub(crate) fn limits(&self) -> &Limits {
        self.services.limits()
    }

    /// The questions to the client. A nested operation shares those of the client's own request.
    pub(crate) fn questions(&self) -> &Questions {
        &self.with_ancestors().last().unwrap_or(self).questions
    }

    pub(super) fn mark_asked(&self) {
        for request in self.with_ancestors() {
            request.has_asked.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn has_asked(&self) -> bool {
        self.has_asked.load(Ordering::Relaxed)
    }

    pub(crate) fn meta(&self) -> &Meta {
        self.meta.get_or_init(|| self.text.meta())
    }

    /// What the client says that it can do. It is parsed on each call, since few handlers ask.
    pub(crate) fn client_capabilities(&self) -> Value {
        match &self.peer.session_capabilities {
            Some(json) => serde_json::from_str(json).unwrap_or_default(),
            None => self.meta().get(meta_key::CLIENT_CAPABILITIES).cloned().unwrap_or_default(),
        }
    }

    /// The settings with which the client declared the extension `id`, if it did.
    pub(crate) fn client_extension(&self, id: &str) -> Option<Value> {
        Some(self.client_capabilities().get_mut("extensions")?.get_mut(id)?.take())
    }

    /// Notes that the result may now depend on who asked, so that it is never cached or shared.
    pub(super) fn mark_personal(&self) {
        self.is_personal.store(true, Ordering::Relaxed);
    }

    /// The peer, for a handler whose result may depend on it.
    pub(super) fn personal_peer(&self) -> &Peer {
        self.mark_personal();
        &self.peer
    }

    /// The peer, for middleware. It sits outside the node's cache, which so stays in use, but it
    /// may refuse or change the result for some callers, so no cache further out may share it.
    pub(crate) fn peer_for_middleware(&self) -> &Peer {
        self.is_private.store(true, Ordering::Relaxed);
        &self.peer
    }

    /// Whether middleware has looked at who is calling.
    pub(crate) fn is_private(&self) -> bool {
        self.is_private.load(Ordering::Relaxed)
    }

    /// Whether a handler has looked at anything that sets this request apart from others.
    pub(crate) fn is_personal(&self) -> bool {
        self.is_personal.load(Ordering::Relaxed)
    }

    /// Reduces the error of `handler` to what the client may know, and logs the rest. `uri` is
    /// empty unless a resource was asked for.
    pub(crate) fn to_client_failure(&self, error: Error, handler: &str, uri: &str) -> Failure {
        let convert =
            AssertUnwindSafe(|| error.into_failure(&self.catalog.error_mappers, handler, uri));
        catch_unwind(convert).unwrap_or_else(|panic| {
            tracing::error!(
                handler,
                panic = panic_message(&*panic),
                "a `map_error` function panicked"
            );
            Failure::internal()
        })
    }

    /// Sends a message ahead of the response, and waits while the client is behind. Gives false if
    /// the client cannot receive it.
    pub(crate) async fn send(&self, message: Value) -> bool {
        let Some(outbox) = &self.outbox else { return false };
        outbox.send(message.to_string().into_bytes()).await.is_ok()
    }
}
