//! One request from start to final result, which on 2026-07-28 may take several rounds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use http::HeaderMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::incoming::{IncomingMessages, ServerMessage};
use super::questions::QuestionHandlers;
use super::reader::MessageReader;
use super::resume::ResumingReader;
use super::rpc::RpcClient;
use super::{ClientError, Result};
use crate::protocol::Meta;

/// A request is sent at most this many times, in case the server never stops asking for input.
const MAX_ROUNDS: usize = 64;

#[derive(Clone)]
pub(super) struct Request {
    pub method: String,
    pub params: Meta,
    pub headers: HeaderMap,
    /// With this limit, the response may last as long as it keeps carrying something. Without it,
    /// the whole response must arrive within the client's timeout.
    pub silence_limit: Option<Duration>,
}

impl Request {
    pub fn new(method: &str, params: Value) -> Result<Self> {
        let params = match params {
            Value::Object(params) if params.get("_meta").is_none_or(Value::is_object) => params,
            Value::Null => Meta::new(),
            _ => {
                let reason = "a request's params, and their `_meta`, must be JSON objects";
                return Err(ClientError::InvalidSetting(reason.to_owned()));
            }
        };
        Ok(Self {
            method: method.to_owned(),
            params,
            headers: HeaderMap::new(),
            silence_limit: None,
        })
    }

    /// Sends the request once, and returns when its response has begun.
    pub async fn send(self, rpc: &Arc<RpcClient>) -> Result<IncomingMessages> {
        let transport = &rpc.settings.transport;
        let silence_limit = self.silence_limit;
        let deadline = match silence_limit {
            Some(_) => None,
            None => Instant::now().checked_add(transport.timeout),
        };
        let response = transport.within_timeout(rpc.send_request(self)).await?;
        let session = rpc.revision().has_sessions().then(|| rpc.clone());
        let reader = ResumingReader::new(MessageReader::new(response, silence_limit), session);
        Ok(IncomingMessages::new(rpc.clone(), reader, deadline))
    }
}

/// A request in flight.
pub(super) struct Call {
    rpc: Arc<RpcClient>,
    request: Request,
    /// How many times the request has been sent.
    rounds: usize,
    incoming: IncomingMessages,
}

impl Call {
    pub async fn start(rpc: Arc<RpcClient>, request: Request) -> Result<Self> {
        let incoming = request.clone().send(&rpc).await?;
        Ok(Self { rpc, request, rounds: 1, incoming })
    }

    /// Waits for the next notification, or for a result that does not ask for input.
    pub async fn next(&mut self) -> Result<ServerMessage> {
        loop {
            let message = self.incoming.next().await?;
            if let ServerMessage::Result(result) = &message
                && !self.rpc.revision().has_sessions()
                && result_type(result)?.as_deref() == Some("input_required")
            {
                self.repeat_with_answers(parse(result)?).await?;
            } else {
                return Ok(message);
            }
        }
    }

    /// Waits for the result, whatever its `resultType`.
    pub async fn result(self) -> Result<Value> {
        parse(&self.raw_result().await?)
    }

    /// Waits for the result, and fails if its `resultType` is one that an extension defines.
    pub async fn complete_result<T: DeserializeOwned>(self) -> Result<T> {
        let result = self.raw_result().await?;
        match result_type(&result)?.as_deref() {
            None | Some("complete") => parse(&result),
            Some(other) => {
                Err(ClientError::Protocol(format!("this client cannot act on `{other}`")))
            }
        }
    }

    async fn raw_result(mut self) -> Result<Box<RawValue>> {
        loop {
            if let ServerMessage::Result(result) = self.next().await? {
                return Ok(result);
            }
        }
    }

    async fn repeat_with_answers(&mut self, required: InputRequired) -> Result<()> {
        if self.rounds == MAX_ROUNDS {
            return Err(ClientError::TooManyRounds(MAX_ROUNDS));
        }
        let InputRequired { input_requests, request_state } = required;
        if input_requests.is_empty() && request_state.is_none() {
            return Err(ClientError::Protocol("it requires input, but asks nothing".to_owned()));
        }
        let answers = answer_all(&self.rpc.settings.handlers, input_requests).await?;

        // Only this round's answers are sent, since `requestState` stands for the earlier ones.
        let mut request = self.request.clone();
        if !answers.is_empty() {
            request.params.insert("inputResponses".to_owned(), answers.into());
        }
        if let Some(state) = request_state {
            request.params.insert("requestState".to_owned(), state.into());
        }
        self.rounds += 1;
        self.incoming = request.send(&self.rpc).await?;
        Ok(())
    }
}

/// A result that asks the client to repeat its request with some answers.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputRequired {
    #[serde(default)]
    input_requests: BTreeMap<String, Question>,
    request_state: Option<String>,
}

#[derive(Deserialize)]
struct Question {
    method: String,
    #[serde(default)]
    params: Value,
}

/// Runs the handlers concurrently, and returns each answer under the name of its question.
async fn answer_all(
    handlers: &QuestionHandlers,
    questions: BTreeMap<String, Question>,
) -> Result<Meta> {
    let mut answers = Vec::new();
    for (name, Question { method, params }) in questions {
        let answer =
            handlers.ask(&method, &params).map_err(|error| error.into_client_error(&method))?;
        answers.push(async move {
            match answer.await {
                Ok(answer) => Ok((name, answer)),
                Err(error) => Err(error.into_client_error(&method)),
            }
        });
    }
    Ok(try_join_all(answers).await?.into_iter().collect())
}

fn result_type(result: &RawValue) -> Result<Option<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct AnyResult {
        result_type: Option<String>,
    }

    Ok(parse::<AnyResult>(result)?.result_type)
}

pub(super) fn parse<T: DeserializeOwned>(result: &RawValue) -> Result<T> {
    serde_json::from_str(result.get()).map_err(ClientError::malformed)
}
