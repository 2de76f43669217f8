//! Why a request was not served, in terms that every transport can render.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Revision;

/// Ends the message of a failure that is likely to pass.
pub(crate) const TRY_AGAIN: &str = ": try again shortly";

/// The key, in the data of an unavailable error, of how long to wait before trying again.
const RETRY_AFTER_KEY: &str = "retryAfterSeconds";

/// A kind of failure. Each has a fixed JSON-RPC code and, on HTTP, a fixed status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    Parse,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    /// The per-request `_meta` lacks a required field.
    InvalidMeta,
    ResourceNotFound,
    Internal,
    Application(i32),
    Cancelled,
    /// The handler has questions for the client. This is sent as a result, not as an error.
    NeedsInput,
    HeaderMismatch,
    MissingCapability,
    UnsupportedRevision,
    UnknownSession,
    /// A token is needed and none came.
    NoToken,
    InvalidToken,
    /// Holds the scopes that would do, separated by spaces.
    InsufficientScope(Box<str>),
    Forbidden,
    TooLarge,
    TooSlow,
    UnsupportedMedia,
    NotAcceptable,
    OverQuota,
    Unavailable,
}

impl FailureKind {
    pub(crate) fn because(self, message: impl Into<Cow<'static, str>>) -> Failure {
        Failure(Box::new(Details {
            kind: self,
            message: message.into(),
            data: None,
            is_from_backend: false,
        }))
    }

    pub(crate) fn code(&self, revision: Revision) -> i32 {
        match self {
            Self::Parse => -32700,
            Self::MethodNotFound => -32601,
            Self::InvalidParams | Self::InvalidMeta => -32602,
            Self::Internal | Self::Cancelled | Self::OverQuota | Self::Unavailable => -32603,
            Self::ResourceNotFound => revision.not_found_code(),
            Self::HeaderMismatch => -32020,
            Self::MissingCapability if revision.has_missing_capability_error() => -32021,
            Self::UnsupportedRevision => -32022,
            Self::Application(code) => *code,
            _ => -32600,
        }
    }
}

/// A kind of failure, with what the client is told of it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub(crate) struct Failure(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: FailureKind,
    message: Cow<'static, str>,
    data: Option<Value>,
    is_from_backend: bool,
}

impl Failure {
    pub(crate) fn with_data(mut self, data: impl Into<Option<Value>>) -> Self {
        self.0.data = data.into();
        self
    }

    pub(crate) fn kind(&self) -> &FailureKind {
        &self.0.kind
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn data(&self) -> Option<&Value> {
        self.0.data.as_ref()
    }

    /// How long the client should wait before it tries again, if that is known.
    pub(crate) fn retry_after_seconds(&self) -> Option<u64> {
        self.data()?.get(RETRY_AFTER_KEY)?.as_u64()
    }

    /// The delay is rounded up to whole seconds, and to at least one.
    pub(crate) fn unavailable_for(message: String, delay: Duration) -> Self {
        let seconds = delay.as_secs().saturating_add(u64::from(delay.subsec_nanos() > 0)).max(1);
        FailureKind::Unavailable.because(message).with_data(json!({ RETRY_AFTER_KEY: seconds }))
    }

    /// Whether the hub or the session store was unavailable.
    pub(crate) fn is_from_backend(&self) -> bool {
        self.0.is_from_backend
    }

    fn of_backend(name: &str, reason: &str, error: &dyn std::error::Error) -> Self {
        log_outage(error);
        let message = format!("The {name} is unavailable ({reason}){TRY_AGAIN}");
        let mut failure = FailureKind::Unavailable.because(message);
        failure.0.is_from_backend = true;
        failure
    }

    pub(crate) fn internal() -> Self {
        FailureKind::Internal.because("Internal error")
    }

    pub(crate) fn not_found(uri: &str) -> Self {
        FailureKind::ResourceNotFound.because("Resource not found").with_data(json!({ "uri": uri }))
    }

    /// Completes a handler's bare "not found" with the URI that was asked for. If `uri` is empty,
    /// the request was not for a resource.
    pub(crate) fn about(self, uri: &str) -> Self {
        if *self.kind() != FailureKind::ResourceNotFound || self.data().is_some() {
            self
        } else if uri.is_empty() {
            FailureKind::InvalidParams.because("Not found")
        } else {
            Self::not_found(uri)
        }
    }

    pub(crate) fn cancelled() -> Self {
        FailureKind::Cancelled.because("The request was cancelled")
    }

    pub(crate) fn unknown_session() -> Self {
        FailureKind::UnknownSession.because("Session not found: send initialize to start a new one")
    }

    pub(crate) fn no_session() -> Self {
        FailureKind::InvalidRequest.because(
            "The request belongs to no session: send initialize first and repeat its \
             Mcp-Session-Id, or name revision 2026-07-28 in `params._meta`",
        )
    }

    pub(crate) fn unsupported_revision(requested: &str) -> Self {
        let data = json!({ "supported": Revision::ALL, "requested": requested });
        FailureKind::UnsupportedRevision.because("Unsupported protocol version").with_data(data)
    }

    pub(crate) fn hub_unavailable() -> Self {
        FailureKind::Unavailable.because(format!("The notification hub is unreachable{TRY_AGAIN}"))
    }

    /// A refusal that names the limit and its value.
    pub(crate) fn over_limit(kind: FailureKind, what: &str, limit: &str, value: usize) -> Self {
        kind.because(format!("{what}: the limit `{limit}` is {value}"))
    }
}

/// An outage fails every request alike, so it is logged as a warning only now and then.
fn log_outage(error: &dyn std::error::Error) {
    const QUIET_TIME: Duration = Duration::from_secs(30);
    static LAST_WARNING: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last_warning = LAST_WARNING.lock();
    if last_warning.is_some_and(|last| last.elapsed() < QUIET_TIME) {
        tracing::debug!(%error, "a backend is unavailable");
    } else {
        *last_warning = Some(Instant::now());
        tracing::warn!(%error, "a backend is unavailable");
    }
}

impl From<&mcpcast_hub::Error> for Failure {
    fn from(error: &mcpcast_hub::Error) -> Self {
        if let mcpcast_hub::Error::TooLarge { limit, .. } = error {
            let what = "The hub message is too large";
            return Self::over_limit(FailureKind::TooLarge, what, "hub_message_bytes", *limit);
        }
        if error.is_unavailable() {
            return Self::of_backend("notification hub", error.public_reason(), error);
        }
        tracing::error!(%error, "the hub refused a message");
        Self::internal()
    }
}

impl From<&mcpcast_session::Error> for Failure {
    fn from(error: &mcpcast_session::Error) -> Self {
        use mcpcast_session::Error::{Full, OverShare, TooLarge};
        const SETTINGS: &str = "which is a part of `session_bytes` or else of Redis's `maxmemory`";
        let kind = FailureKind::Unavailable;
        match error {
            Full { capacity } => {
                return Self::over_limit(kind, "Too many sessions", "memory_sessions", *capacity);
            }
            OverShare => {
                return FailureKind::OverQuota.because(format!(
                    "The caller's sessions fill their share of the store, {SETTINGS}"
                ));
            }
            TooLarge { most } => {
                return FailureKind::TooLarge.because(format!(
                    "The caller's share of the store, {SETTINGS}, is only {most} bytes"
                ));
            }
            _ => {}
        }
        if error.is_unavailable() {
            return Self::of_backend("session store", error.public_reason(), error);
        }
        tracing::error!(%error, "the session store failed");
        Self::internal()
    }
}

impl From<mcpcast_hub::Error> for Failure {
    fn from(error: mcpcast_hub::Error) -> Self {
        Self::from(&error)
    }
}

impl From<mcpcast_session::Error> for Failure {
    fn from(error: mcpcast_session::Error) -> Self {
        Self::from(&error)
    }
}
