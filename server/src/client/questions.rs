//! The application's handlers for a server's questions, and the JSON that they take and give.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ClientError;
use super::error::{INVALID_PARAMS, METHOD_NOT_FOUND, USER_REJECTED};
use crate::protocol::Revision;
use crate::protocol::names::method;
use crate::protocol::{Elicited, Form, Meta, Root, Sampled, Sampling};

/// A handler's refusal to answer a question.
///
/// In a session the server gets a JSON-RPC error, so the question fails in its handler. Revision
/// 2026-07-28 has no such message, so the request fails with [`ClientError::QuestionRefused`].
/// To say that the user turned a form down, answer [`Elicited::Declined`] instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    reason: String,
}

impl Refusal {
    /// A refusal for this reason, which the server may be told.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into() }
    }
}

/// Why a question got no answer.
#[derive(Debug)]
pub(super) enum AnswerError {
    NoHandler,
    InvalidParams(serde_json::Error),
    Refused(Refusal),
}

impl AnswerError {
    /// Returns the `error` of the JSON-RPC response that tells the server.
    pub fn into_rpc_error(self) -> Value {
        match self {
            Self::NoHandler => json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" }),
            Self::InvalidParams(error) => {
                json!({ "code": INVALID_PARAMS, "message": format!("Invalid params: {error}") })
            }
            Self::Refused(refusal) => json!({ "code": USER_REJECTED, "message": refusal.reason }),
        }
    }

    /// Returns the error that ends the request when the server cannot be told.
    pub fn into_client_error(self, method: &str) -> ClientError {
        match self {
            Self::NoHandler => {
                ClientError::Protocol(format!("it asked {method}, which the client does not offer"))
            }
            Self::InvalidParams(error) => {
                ClientError::Protocol(format!("its {method} is malformed: {error}"))
            }
            Self::Refused(Refusal { reason }) => {
                ClientError::QuestionRefused { method: method.to_owned(), reason }
            }
        }
    }
}

/// The `result` that answers a question, once the handler has produced it.
pub(super) type PendingAnswer = BoxFuture<'static, Result<Value, AnswerError>>;

type QuestionHandler = Arc<dyn Fn(&Value) -> serde_json::Result<PendingAnswer> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct QuestionHandlers {
    elicitation: Option<QuestionHandler>,
    sampling: Option<QuestionHandler>,
    roots: Option<QuestionHandler>,
}

impl QuestionHandlers {
    pub fn set_elicitation<Fut>(&mut self, handler: impl Fn(Form) -> Fut + Send + Sync + 'static)
    where
        Fut: Future<Output = Result<Elicited<Value>, Refusal>> + Send + 'static,
    {
        self.elicitation = Some(Arc::new(move |params| {
            let answer = handler(Form::deserialize(params)?);
            Ok(encode_answer(answer, |elicited| match elicited {
                Elicited::Accepted(content) => json!({ "action": "accept", "content": content }),
                Elicited::Declined => json!({ "action": "decline" }),
                Elicited::Cancelled => json!({ "action": "cancel" }),
            }))
        }));
    }

    pub fn set_sampling<Fut>(&mut self, handler: impl Fn(Sampling) -> Fut + Send + Sync + 'static)
    where
        Fut: Future<Output = Result<Sampled, Refusal>> + Send + 'static,
    {
        self.sampling = Some(Arc::new(move |params| {
            let answer = handler(Sampling::deserialize(params)?);
            Ok(encode_answer(answer, |sampled| json!(sampled)))
        }));
    }

    pub fn set_roots<Fut>(&mut self, handler: impl Fn() -> Fut + Send + Sync + 'static)
    where
        Fut: Future<Output = Result<Vec<Root>, Refusal>> + Send + 'static,
    {
        self.roots = Some(Arc::new(move |_params| {
            Ok(encode_answer(handler(), |roots| json!({ "roots": roots })))
        }));
    }

    /// Returns a capability for each handler that `revision` can use.
    pub fn capabilities(&self, revision: Revision) -> Meta {
        let mut capabilities = Meta::new();
        if self.elicitation.is_some() && revision.has_elicitation() {
            // An empty object means forms, and no elicitation by URL.
            capabilities.insert("elicitation".to_owned(), json!({}));
        }
        if self.sampling.is_some() {
            capabilities.insert("sampling".to_owned(), json!({}));
        }
        if self.roots.is_some() {
            capabilities.insert("roots".to_owned(), json!({}));
        }
        capabilities
    }

    /// Passes a question to its handler.
    pub fn ask(&self, method: &str, params: &Value) -> Result<PendingAnswer, AnswerError> {
        let handler = match method {
            method::ELICITATION_CREATE => self.elicitation.as_ref(),
            method::SAMPLING_CREATE_MESSAGE => self.sampling.as_ref(),
            method::ROOTS_LIST => self.roots.as_ref(),
            _ => None,
        };
        let handler = handler.ok_or(AnswerError::NoHandler)?;
        handler(params).map_err(AnswerError::InvalidParams)
    }
}

fn encode_answer<T: 'static>(
    answer: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    encode: fn(T) -> Value,
) -> PendingAnswer {
    async move { answer.await.map(encode).map_err(AnswerError::Refused) }.boxed()
}
