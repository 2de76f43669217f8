//! How a handler fails, and how much of that the client is told.

use std::any::Any;
use std::error::Error as StdError;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::protocol::{Failure, FailureKind};

type BoxError = Box<dyn StdError + Send + Sync>;

/// Converts the errors of one type. See [`Catalog::map_error`](super::Catalog::map_error).
pub(super) type ErrorMapper = Arc<dyn Fn(&(dyn StdError + 'static)) -> Option<Error> + Send + Sync>;

/// The `E` that `error` is or holds. These three wrappers leave what they hold out of the chain of
/// sources.
pub(super) fn unwrap_as<'a, E: StdError + 'static>(
    error: &'a (dyn StdError + 'static),
) -> Option<&'a E> {
    if let Some(boxed) = error.downcast_ref::<Box<E>>() {
        return Some(boxed);
    }
    if let Some(shared) = error.downcast_ref::<Arc<E>>() {
        return Some(shared);
    }
    let inside_io_error = || error.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref();
    error.downcast_ref().or_else(inside_io_error)
}

/// The result of a handler.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The failure of a handler or of middleware.
///
/// `?` turns any error into one that is logged in full and reaches the client only as
/// "Internal error". The constructors are for what the client should be told, and
/// [`Builder::map_error`](crate::Builder::map_error) says that once for a whole error type.
///
/// ```
/// use mcpcast::{Error, Result};
///
/// fn page(number: u32) -> Result<String> {
///     if number == 0 {
///         return Err(Error::invalid_params("pages count from 1"));
///     }
///     Ok(std::fs::read_to_string(format!("pages/{number}.txt"))?)
/// }
/// ```
///
/// It keeps its meaning inside an `anyhow::Error`, and as the source of a `thiserror` variant.
#[derive(Debug)]
pub struct Error(Cause);

/// Every variant gives what it holds as its source, so that it is found again when an application
/// has wrapped the error in one of its own.
#[derive(Debug)]
enum Cause {
    Shown(Failure),
    Hidden(BoxError),
    /// Boxing an `anyhow::Error` would lose the type of the error inside it.
    Anyhow(anyhow::Error),
}

/// The broad kind of an [`Error`], for middleware that counts or logs failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such resource or method, or the caller may not know of it.
    NotFound,
    /// The request is wrong. That includes naming an unknown tool or prompt.
    InvalidRequest,
    /// The caller lacks a right.
    Forbidden,
    /// The request or the caller is past a limit.
    OverLimit,
    /// The node is overloaded, or cannot reach something that it needs.
    Unavailable,
    /// An error from [`Error::rpc`], with its code.
    Rpc(i32),
    /// The server failed.
    Internal,
}

impl Error {
    /// There is no such resource. The same as returning `None`.
    pub fn not_found() -> Self {
        FailureKind::ResourceNotFound.because("Not found").into()
    }

    /// The request is wrong, for a reason that the client is told.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        FailureKind::InvalidParams.because(message.into()).into()
    }

    /// The caller may not do this, for a reason that the client is told. Over HTTP it is a 403.
    pub fn forbidden(message: impl Into<String>) -> Self {
        FailureKind::Forbidden.because(message.into()).into()
    }

    /// The handler failed, for a reason that the client is told.
    pub fn message(message: impl Into<String>) -> Self {
        FailureKind::Internal.because(message.into()).into()
    }

    /// Something that the handler needs is away or busy, and the client may try again shortly. Over
    /// HTTP it is a 503.
    pub fn unavailable(message: impl Into<String>) -> Self {
        FailureKind::Unavailable.because(message.into()).into()
    }

    /// Like [`unavailable`](Self::unavailable), but the client should first wait for `delay`.
    ///
    /// It is rounded up to whole seconds, and sent as HTTP's `Retry-After` and as
    /// `retryAfterSeconds` in the error's data.
    pub fn unavailable_for(message: impl Into<String>, delay: Duration) -> Self {
        Failure::unavailable_for(message.into(), delay).into()
    }

    /// A JSON-RPC error with a code of the application's own.
    pub fn rpc(code: i32, message: impl Into<String>, data: Option<Value>) -> Self {
        FailureKind::Application(code).because(message.into()).with_data(data).into()
    }

    /// What kind of failure this is. An error that came through `?` is internal.
    pub fn kind(&self) -> ErrorKind {
        let Cause::Shown(failure) = &self.0 else { return ErrorKind::Internal };
        match failure.kind() {
            FailureKind::ResourceNotFound | FailureKind::MethodNotFound => ErrorKind::NotFound,
            FailureKind::Forbidden | FailureKind::InsufficientScope(_) => ErrorKind::Forbidden,
            FailureKind::OverQuota | FailureKind::TooLarge => ErrorKind::OverLimit,
            FailureKind::Unavailable => ErrorKind::Unavailable,
            FailureKind::Application(code) => ErrorKind::Rpc(*code),
            FailureKind::Internal | FailureKind::Cancelled | FailureKind::NeedsInput => {
                ErrorKind::Internal
            }
            _ => ErrorKind::InvalidRequest,
        }
    }

    /// What the client may know, going by the outermost cause that has a meaning for it. If none
    /// has, the error is logged under the name of its `handler`. `uri` is empty unless a resource
    /// was asked for.
    pub(super) fn into_failure(self, mappers: &[ErrorMapper], handler: &str, uri: &str) -> Failure {
        let mut next = self.0.source();
        while let Some(cause) = next {
            if let Some(failure) = cause.downcast_ref::<Failure>() {
                return failure.clone().about(uri);
            }
            if let Some(mapped) = mappers.iter().find_map(|convert| convert(cause)) {
                return mapped.into_failure(&[], handler, uri);
            }
            if let Some(error) = cause.downcast_ref::<mcpcast_hub::Error>() {
                return Failure::from(error);
            }
            if let Some(error) = cause.downcast_ref::<mcpcast_session::Error>() {
                return Failure::from(error);
            }
            next = cause.source();
        }
        tracing::error!(handler, error = self.0.source(), "a handler failed");
        Failure::internal()
    }
}

impl<E: Into<BoxError> + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let mut error = Some(error);
        let any: &mut dyn Any = &mut error;
        if let Some(anyhow) = any.downcast_mut::<Option<anyhow::Error>>().and_then(Option::take) {
            return Self(Cause::Anyhow(anyhow));
        }
        let boxed: BoxError = error.expect("only an anyhow error was taken out").into();
        match boxed.downcast::<Failure>() {
            Ok(failure) => Self(Cause::Shown(*failure)),
            Err(other) => Self(Cause::Hidden(other)),
        }
    }
}

impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        Self::new(error.0)
    }
}

/// `Error` cannot implement the standard trait itself, since any error that does converts into it.
impl Deref for Error {
    type Target = dyn StdError + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shown(failure) => failure.fmt(f),
            Self::Hidden(error) => error.fmt(f),
            Self::Anyhow(error) => error.fmt(f),
        }
    }
}

impl StdError for Cause {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(match self {
            Self::Shown(failure) => failure,
            Self::Hidden(error) => &**error,
            Self::Anyhow(error) => &**error,
        })
    }
}
