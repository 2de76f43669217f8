//! How a client's request fails.

use std::time::Duration;

use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::Value;

pub(super) const METHOD_NOT_FOUND: i32 = -32601;
pub(super) const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
/// Revisions with sessions report a missing resource with this code.
const RESOURCE_NOT_FOUND: i32 = -32002;
pub(super) const HEADER_MISMATCH: i32 = -32020;
/// MCP suggests this code for a request that the user rejects.
pub(super) const USER_REJECTED: i32 = -1;

/// Why a request of a [`Client`](super::Client) failed, in the same terms on every revision.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The server has no such resource, or hides it from this caller.
    #[error("resource not found: {uri}")]
    NotFound {
        /// The URI that was asked for.
        uri: String,
    },
    /// The token is missing, expired or invalid (401).
    #[error("the server wants a valid token: {message}")]
    Unauthorized {
        /// What the server said.
        message: String,
    },
    /// The caller may not do this (403).
    #[error("forbidden: {message}")]
    Forbidden {
        /// What the server said.
        message: String,
        /// The scopes that a token would need, if the server named them.
        scopes: Vec<String>,
    },
    /// The server cannot answer at the moment (429, 502, 503 or 504).
    #[error("the server is unavailable: {message}")]
    Unavailable {
        /// What the server said.
        message: String,
        /// How long it asked the client to wait before trying again.
        retry_after: Option<Duration>,
    },
    /// Any other JSON-RPC error.
    #[error("{message} (error {code})")]
    Rpc {
        /// The JSON-RPC error code.
        code: i32,
        /// What the server said.
        message: String,
        /// The details that came with it.
        data: Option<Value>,
    },
    /// Any other HTTP error, which most often means that the URL is not an MCP endpoint.
    #[error("the server answered HTTP {status}: {message}")]
    Http {
        /// The status code.
        status: u16,
        /// The status code's name, or where a redirect leads.
        message: String,
    },
    /// The server could not be reached, or the connection broke.
    #[error("the connection to the server failed")]
    Transport(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The server sent nothing for this long.
    #[error("the server did not answer within {0:?}")]
    Timeout(Duration),
    /// The server ended a stream while more was expected.
    #[error("the server ended the stream")]
    StreamEnded,
    /// The server does not know the session, even after a new one was begun. This happens when
    /// its nodes share no session store.
    #[error("the server does not know the session")]
    SessionLost,
    /// The server accepted no part of a listener's interest.
    #[error("the server will report none of the changes that were asked for")]
    NothingToHear,
    /// The server lacks this optional part of the protocol.
    #[error("the server does not support {0}")]
    Unsupported(&'static str),
    /// The server's answer is not what the protocol prescribes.
    #[error("unexpected answer from the server: {0}")]
    Protocol(String),
    /// One of the client's handlers refused a question on 2026-07-28, which gives a client no way
    /// to tell the server so.
    #[error("the client refused {method}: {reason}")]
    QuestionRefused {
        /// The method of the question, such as `sampling/createMessage`.
        method: String,
        /// The reason that the handler gave.
        reason: String,
    },
    /// The server still wanted input after the request had been sent this many times.
    #[error("the server still wants input after {0} rounds")]
    TooManyRounds(usize),
    /// The URL, the token or a request's params cannot be used.
    #[error("{0}")]
    InvalidSetting(String),
}

/// The `error` of a JSON-RPC response.
#[derive(Debug, Deserialize)]
pub(super) struct RpcError {
    code: i32,
    message: String,
    data: Option<Value>,
}

impl ClientError {
    /// Whether the same request might succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unavailable { .. }
            | Self::Transport(_)
            | Self::Timeout(_)
            | Self::StreamEnded
            | Self::SessionLost => true,
            Self::Http { status, .. } => *status == 408 || *status >= 500,
            Self::Rpc { code, .. } => *code == INTERNAL_ERROR,
            _ => false,
        }
    }

    /// Classifies an unsuccessful HTTP response. `body` is the JSON-RPC error in it, if any.
    pub(super) fn from_status(
        status: StatusCode,
        headers: &HeaderMap,
        body: Option<RpcError>,
    ) -> Self {
        let header = |name| headers.get(name)?.to_str().ok();
        let message = match &body {
            Some(error) => error.message.clone(),
            None => status.canonical_reason().unwrap_or("no reason given").to_owned(),
        };
        match (status.as_u16(), body) {
            (401, _) => Self::Unauthorized { message },
            (403, _) => {
                let scopes = header(WWW_AUTHENTICATE).and_then(challenged_scopes);
                Self::Forbidden { message, scopes: scopes.unwrap_or_default() }
            }
            (429 | 502..=504, _) => {
                let seconds = header(RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
                Self::Unavailable { message, retry_after: seconds.map(Duration::from_secs) }
            }
            (_, Some(error)) => error.into(),
            (status, None) => Self::Http { status, message },
        }
    }

    /// Turns the error of a read of `uri` into `NotFound` if that is what it means. Many servers
    /// use one code for that and for a bad argument, so `data.uri` or the message has to tell.
    pub(super) fn for_read(self, uri: &str) -> Self {
        match self {
            Self::Rpc { code: RESOURCE_NOT_FOUND, .. } => Self::NotFound { uri: uri.to_owned() },
            Self::Rpc { code: INVALID_PARAMS, ref data, ref message }
                if data.as_ref().is_some_and(|data| data.get("uri").is_some())
                    || says_not_found(message) =>
            {
                Self::NotFound { uri: uri.to_owned() }
            }
            other => other,
        }
    }

    pub(super) fn malformed(error: serde_json::Error) -> Self {
        Self::Protocol(error.to_string())
    }
}

impl From<RpcError> for ClientError {
    fn from(RpcError { code, message, data }: RpcError) -> Self {
        Self::Rpc { code, message, data }
    }
}

fn says_not_found(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    ["not found", "unknown resource", "no such resource", "does not exist"]
        .iter()
        .any(|phrase| message.contains(phrase))
}

/// Returns the scopes that a `WWW-Authenticate` challenge names.
fn challenged_scopes(challenge: &str) -> Option<Vec<String>> {
    let (_, rest) = challenge.split_once("scope=\"")?;
    let (scopes, _) = rest.split_once('"')?;
    Some(scopes.split_whitespace().map(str::to_owned).collect())
}
