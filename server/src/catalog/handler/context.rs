//! What a handler knows of its request, and how it talks back before it returns.

use std::fmt;
use std::sync::{Arc, LazyLock};

use mcpcast_uri::Variables;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Focus, Partial, RequestState, SessionState};
use crate::auth::Caller;
use crate::catalog::{Page, Result, SearchQuery, Window};
use crate::protocol::names::method;
use crate::protocol::{LogLevel, Meta, notification};

/// The request that a handler is serving. Take it as an argument; it is cheap to clone.
///
/// # A handler may be run again from its start
///
/// On 2026-07-28 a question to the client ([`elicit`](Self::elicit), [`sample`](Self::sample),
/// [`roots`](Self::roots)) ends the request. The client repeats it with the answer, perhaps on
/// another node, and the handler starts over; this time the question returns at once. So ask
/// first, and change things only after the last question.
#[derive(Clone)]
pub struct Context {
    pub(crate) request: Arc<RequestState>,
    pub(crate) input: Arc<Input>,
}

/// What one handler is given, apart from the request.
#[derive(Debug)]
pub(crate) enum Input {
    Resource {
        uri: String,
        variables: Variables,
    },
    Tool {
        arguments: Value,
    },
    Prompt {
        arguments: Value,
        variables: Variables,
    },
    /// For the method of an extension.
    Method {
        params: Value,
    },
    /// For a lister.
    Page(Page),
    /// For a search handler.
    Search(SearchQuery),
    /// For a completer.
    Partial(Partial),
    /// For the guard of a tool or a prompt.
    None,
}

impl Context {
    /// The URI being read or checked, as the client spelled it. Empty for other handlers.
    pub fn uri(&self) -> &str {
        match &*self.input {
            Input::Resource { uri, .. } => uri,
            _ => "",
        }
    }

    /// The decoded variables of the URI template, or the arguments of a prompt.
    pub fn variables(&self) -> &Variables {
        static NONE: LazyLock<Variables> = LazyLock::new(Variables::default);
        match &*self.input {
            Input::Resource { variables, .. } | Input::Prompt { variables, .. } => variables,
            _ => &NONE,
        }
    }

    /// The part of the text that the reader wants, if it is only a part. A handler whose contents
    /// can be large may return [`Window::cut`] of them in place of the whole. Once it has been
    /// given a window, its result is never shared with other callers.
    pub fn window(&self) -> Option<Window> {
        let Some(Focus::Window(window)) = self.request.focus.as_deref() else { return None };
        self.request.mark_personal();
        Some(*window)
    }

    /// For a lister, what the URIs that are wanted start with, in their canonical spelling. It is
    /// empty if all are. Others are dropped in any case, so using it only saves work.
    pub fn listed_prefix(&self) -> &str {
        self.request.listed_prefix()
    }

    /// Who is calling. Once a handler has asked, its result is never shared with other callers.
    pub fn caller(&self) -> &Caller {
        &self.request.personal_peer().caller
    }

    /// Who is calling, for a handler that only counts or queues requests by caller. Its result may
    /// still be shared with other callers, so the contents must not depend on this.
    pub fn caller_for_limits(&self) -> &Caller {
        &self.request.peer.caller
    }

    /// A value that the application's HTTP layers put in the request's extensions. Once a handler
    /// has asked, its result is never shared with other callers.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.request.personal_peer().extension()
    }

    /// The request's `_meta`, which is empty if it has none. Once a handler has asked, its result
    /// is never shared with other callers.
    pub fn meta(&self) -> &Meta {
        self.request.mark_personal();
        self.request.meta()
    }

    /// The settings with which the client declared the MCP extension `id`, such as
    /// `io.modelcontextprotocol/ui`, or `None` if it did not. Once a handler has asked, its result
    /// is never shared with other callers.
    pub fn client_extension(&self, id: &str) -> Option<Value> {
        self.request.mark_personal();
        self.request.client_extension(id)
    }

    /// The state of the caller's session. `None` on 2026-07-28, which has no sessions.
    pub fn session(&self) -> Option<SessionState> {
        let id = self.request.personal_peer().session?;
        Some(SessionState::new(self.request.services.clone(), id))
    }

    /// Counts `len` more bytes against the caller's and the node's `buffered_bytes`, until the
    /// request has been answered. Call it before loading something large, so that a caller who asks
    /// for too much at once waits, or after five seconds is refused, before the memory is spent.
    pub async fn reserve_bytes(&self, len: usize) -> Result<()> {
        let request = &self.request;
        let admission = request.services.admission();
        let permit = admission.wait_for_bytes(request.peer.caller.principal(), len).await;
        // One caller's refusal must not reach others who share this read.
        let permit = permit.inspect_err(|_| request.mark_personal())?;
        request.reserved.lock().merge(permit);
        Ok(())
    }

    /// Resolves once the client has cancelled a tool that is not read-only. The tool then has
    /// `cancel_grace` to finish or to undo its work. Any other handler is dropped at once instead.
    pub async fn cancelled(&self) {
        match &self.request.cancel_signal {
            Some(signal) => signal.cancelled().await,
            None => std::future::pending().await,
        }
    }

    /// Reports progress, if the client asked for it. `progress` must grow with each call.
    pub async fn progress(&self, progress: f64, total: Option<f64>, message: Option<&str>) {
        let Some(token) = &self.request.progress_token else { return };
        let mut params = json!({ "progressToken": token.to_value(), "progress": progress });
        if let Some(total) = total {
            params["total"] = total.into();
        }
        if let Some(message) = message
            && self.request.peer.revision.has_progress_messages()
        {
            params["message"] = message.into();
        }
        self.request.send(notification(method::PROGRESS, params)).await;
    }

    /// Sends the client a log message, if it wants messages of this level.
    pub fn log(&self, level: LogLevel, data: impl Serialize) -> impl Future<Output = ()> + Send {
        let is_wanted = self.request.peer.log_level.is_some_and(|least| level >= least);
        // The data is serialized before the future is made, so that it need not be `Send`.
        let data = is_wanted.then(|| serde_json::to_value(data));
        async move {
            let Some(data) = data else { return };
            let data = data.unwrap_or_else(|error| error.to_string().into());
            let params = json!({ "level": level, "data": data });
            self.request.send(notification(method::LOG_MESSAGE, params)).await;
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("uri", &self.uri()).finish_non_exhaustive()
    }
}
