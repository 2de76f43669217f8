//! From bytes to JSON-RPC [`Message`]s, in one pass that borrows all it can.

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::names::method;
use super::params::{Parsed, Raw, RawParams, StringField};
use super::{Failure, FailureKind, Incoming, Message, MessageText, Request, RequestId};

/// The fields of any JSON-RPC message. `S` is how its strings are read, and `P` its parameters.
#[derive(Deserialize)]
struct Envelope<'a, S, P> {
    jsonrpc: Option<S>,
    #[serde(borrow, default, deserialize_with = "keep_null")]
    id: Raw<'a>,
    method: Option<S>,
    params: Option<P>,
    #[serde(borrow, default, deserialize_with = "keep_null")]
    result: Raw<'a>,
    #[serde(borrow)]
    error: Raw<'a>,
}

/// Reads a field for which `null` differs from being absent.
fn keep_null<'de, D: Deserializer<'de>>(from: D) -> Result<Raw<'de>, D::Error> {
    <&RawValue>::deserialize(from).map(Some)
}

/// Decodes one body or line. What cannot be understood becomes [`Message::Invalid`].
pub(crate) fn decode(body: &Bytes, batch_size: usize) -> Incoming {
    let refuse = |failure| Incoming::One(Message::Invalid { id: None, failure });
    let Ok(text) = std::str::from_utf8(body) else {
        return refuse(parse_error("the message is not UTF-8"));
    };
    let text = text.trim_start_matches('\u{feff}').trim_ascii_start();
    if !text.starts_with('[') {
        return Incoming::One(decode_message(body, text));
    }
    match serde_json::from_str::<Vec<&RawValue>>(text) {
        Err(error) => refuse(parse_error(error)),
        Ok(batch) if batch.is_empty() => {
            refuse(FailureKind::InvalidRequest.because("The batch is empty"))
        }
        Ok(batch) if batch.len() > batch_size => {
            let kind = FailureKind::InvalidRequest;
            refuse(Failure::over_limit(kind, "The batch is too long", "batch_size", batch_size))
        }
        Ok(batch) => {
            Incoming::Batch(batch.iter().map(|raw| decode_message(body, raw.get())).collect())
        }
    }
}

/// Decodes `text`, which is a part of `body`.
fn decode_message(body: &Bytes, text: &str) -> Message {
    // serde would also read an array as an envelope.
    if !text.starts_with('{') {
        return diagnose(text);
    }
    try_decode::<&str>(body, text)
        .or_else(|| try_decode::<&RawValue>(body, text))
        .unwrap_or_else(|| diagnose(text))
}

fn try_decode<'a, S: StringField<'a>>(body: &Bytes, text: &'a str) -> Option<Message> {
    let mut envelope: Envelope<S, RawParams<S>> = serde_json::from_str(text).ok()?;
    let id = envelope.id.and_then(RequestId::from_raw);
    if envelope.jsonrpc.and_then(S::text).as_deref() != Some("2.0") {
        return Some(invalid(id, "`jsonrpc` must be \"2.0\""));
    }
    if envelope.id.is_some() && id.is_none() {
        return Some(invalid(None, "`id` must be a string or a number"));
    }
    Some(match (id, envelope.method.and_then(S::text)) {
        (Some(id), Some(method)) => {
            let params = envelope.params.get_or_insert_with(RawParams::empty);
            let Parsed { method, call, meta } = params.parse(&method);
            let text = MessageText(body.slice_ref(text.as_bytes()));
            Message::Request(Request { id, method, call, meta, text })
        }
        (None, Some(method)) if method == method::CANCELLED => {
            let raw_id = envelope.params.and_then(|params| params.request_id);
            raw_id.and_then(RequestId::from_raw).map_or(Message::Notification, Message::Cancel)
        }
        (None, Some(_)) => Message::Notification,
        (Some(id), None) if envelope.result.is_some() || envelope.error.is_some() => {
            Message::Answer { id, response: text.to_owned() }
        }
        (id, None) => invalid(id, "`method` must be a string"),
    })
}

/// Looks again at a message that could not be decoded, to find its id and the right error.
#[cold]
fn diagnose(text: &str) -> Message {
    if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
        return Message::Invalid { id: None, failure: parse_error(error) };
    }
    match serde_json::from_str::<Envelope<IgnoredAny, IgnoredAny>>(text) {
        Ok(envelope) if text.starts_with('{') => Message::Invalid {
            id: envelope.id.and_then(RequestId::from_raw),
            failure: FailureKind::InvalidMeta.because(
                "`params` and its `_meta` must be objects, with no key repeated, \
                 no broken Unicode escape, and fewer than 128 levels",
            ),
        },
        _ => invalid(None, "A message must be a JSON object, with no key repeated"),
    }
}

fn parse_error(reason: impl std::fmt::Display) -> Failure {
    FailureKind::Parse.because(format!("Parse error: {reason}"))
}

fn invalid(id: Option<RequestId>, reason: &'static str) -> Message {
    Message::Invalid { id, failure: FailureKind::InvalidRequest.because(reason) }
}
