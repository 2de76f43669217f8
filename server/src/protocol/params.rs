//! From a request's method and parameters to a [`Call`].

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::names::{header, meta_key, method};
use super::{
    Call, CompletionRequest, Failure, FailureKind, List, Meta, RequestId, RequestMeta, Retry,
    TraceField,
};

/// A field that has not been parsed yet, if it is present.
pub(super) type Raw<'a> = Option<&'a RawValue>;

/// How a field that should be a string is read.
///
/// Nearly always it is a string with no escapes, which `&str` borrows fastest. A message that has
/// anything else there is read a second time, with `&RawValue`.
pub(super) trait StringField<'a>: Copy + Deserialize<'a> {
    fn text(self) -> Option<Cow<'a, str>>;
}

impl<'a> StringField<'a> for &'a str {
    fn text(self) -> Option<Cow<'a, str>> {
        Some(self.into())
    }
}

impl<'a> StringField<'a> for &'a RawValue {
    fn text(self) -> Option<Cow<'a, str>> {
        serde_json::from_str::<String>(self.get()).ok().map(Cow::Owned)
    }
}

/// The parameters of every method together. Each stays raw until the method says what type it has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a, S: Deserialize<'de>"))]
pub(super) struct RawParams<'a, S> {
    #[serde(rename = "_meta")]
    meta: Option<RawMeta<'a, S>>,
    uri: Option<S>,
    name: Option<S>,
    cursor: Raw<'a>,
    /// This one is parsed at once, since it may be large and is always needed.
    arguments: Option<Value>,
    input_responses: Raw<'a>,
    request_state: Raw<'a>,
    notifications: Raw<'a>,
    protocol_version: Raw<'a>,
    capabilities: Raw<'a>,
    level: Raw<'a>,
    pub(super) request_id: Raw<'a>,
    r#ref: Raw<'a>,
    argument: Raw<'a>,
    context: Raw<'a>,
}

/// The keys of `_meta` that the server acts on. An attribute cannot refer to [`meta_key`].
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a, S: Deserialize<'de>"))]
struct RawMeta<'a, S> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Option<S>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Raw<'a>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    log_level: Raw<'a>,
    #[serde(rename = "progressToken")]
    progress_token: Raw<'a>,
    traceparent: Option<S>,
    tracestate: Option<S>,
    baggage: Option<S>,
}

type Parser<P> = fn(&mut P) -> Result<Call, Failure>;

/// A request's method and parameters, once parsed.
pub(super) struct Parsed {
    pub(super) method: Cow<'static, str>,
    pub(super) call: Result<Call, Failure>,
    pub(super) meta: RequestMeta,
}

impl<'a, S: StringField<'a>> RawParams<'a, S> {
    /// The methods of the core protocol, with the most frequent first.
    const METHODS: [(&'static str, Parser<Self>); 15] = [
        (method::RESOURCES_READ, |params| {
            Ok(Call::Read { uri: string("uri", params.uri)?, retry: params.retry()? })
        }),
        (method::TOOLS_CALL, |params| {
            Ok(Call::Tool {
                name: string("name", params.name)?,
                arguments: params.arguments()?,
                retry: params.retry()?,
                header_mismatch: None,
            })
        }),
        (method::PROMPTS_GET, |params| {
            let name = string("name", params.name)?;
            Ok(Call::Prompt { name, arguments: params.arguments()?, retry: params.retry()? })
        }),
        (method::RESOURCES_LIST, |params| params.list(List::Resources)),
        (method::RESOURCES_TEMPLATES_LIST, |params| params.list(List::Templates)),
        (method::TOOLS_LIST, |params| params.list(List::Tools)),
        (method::PROMPTS_LIST, |params| params.list(List::Prompts)),
        (method::RESOURCES_SUBSCRIBE, |params| {
            Ok(Call::Subscribe { uri: string("uri", params.uri)? })
        }),
        (method::RESOURCES_UNSUBSCRIBE, |params| {
            Ok(Call::Unsubscribe { uri: string("uri", params.uri)? })
        }),
        (method::SUBSCRIPTIONS_LISTEN, |params| {
            required("notifications", params.notifications).map(Call::Listen)
        }),
        (method::COMPLETION_COMPLETE, |params| params.completion()),
        (method::LOGGING_SET_LEVEL, |params| required("level", params.level).map(Call::SetLevel)),
        (method::SERVER_DISCOVER, |_| Ok(Call::Discover)),
        (method::PING, |_| Ok(Call::Ping)),
        (method::INITIALIZE, |params| {
            Ok(Call::Initialize {
                offer: string("protocolVersion", params.protocol_version)?,
                capabilities: params.capabilities.map_or("{}", RawValue::get).to_owned(),
            })
        }),
    ];

    /// The parameters of a request that has none.
    pub(super) fn empty() -> Self {
        serde_json::from_str("{}").expect("every parameter is optional")
    }

    pub(super) fn parse(&mut self, method: &str) -> Parsed {
        let mut parsed = match Self::METHODS.iter().find(|(name, _)| *name == method) {
            Some((name, parse)) => {
                Parsed { method: (*name).into(), call: parse(self), meta: RequestMeta::default() }
            }
            None => Parsed {
                method: method.to_owned().into(),
                call: Err(FailureKind::MethodNotFound.because("Method not found")),
                meta: RequestMeta::default(),
            },
        };
        if let Some(raw) = &self.meta
            && let Err(failure) = raw.parse_into(&mut parsed.meta)
            && parsed.call.is_ok()
        {
            parsed.call = Err(failure);
        }
        parsed
    }

    fn list(&self, list: List) -> Result<Call, Failure> {
        Ok(Call::List { list, cursor: optional("cursor", self.cursor)? })
    }

    fn arguments(&mut self) -> Result<Value, Failure> {
        match self.arguments.take() {
            None => Ok(Meta::new().into()),
            Some(object @ Value::Object(_)) => Ok(object),
            Some(_) => Err(invalid("arguments", "it must be an object")),
        }
    }

    fn retry(&self) -> Result<Option<Box<Retry>>, Failure> {
        if self.input_responses.is_none() && self.request_state.is_none() {
            return Ok(None);
        }
        Ok(Some(Box::new(Retry {
            answers: optional("inputResponses", self.input_responses)?.unwrap_or_default(),
            state: optional("requestState", self.request_state)?,
        })))
    }

    fn completion(&self) -> Result<Call, Failure> {
        #[derive(Deserialize)]
        struct Argument {
            name: String,
            value: String,
        }
        #[derive(Deserialize)]
        struct Earlier {
            arguments: Option<BTreeMap<String, String>>,
        }
        let Argument { name, value } = required("argument", self.argument)?;
        let earlier: Option<Earlier> = optional("context", self.context)?;
        let filled = earlier.and_then(|earlier| earlier.arguments).unwrap_or_default();
        let of = required("ref", self.r#ref)?;
        Ok(Call::Complete(Box::new(CompletionRequest { of, name, value, filled })))
    }
}

/// Whether `method` belongs to the core protocol, in any revision.
pub(crate) fn is_core_method(method: &str) -> bool {
    RawParams::<&str>::METHODS.iter().any(|(name, _)| *name == method)
}

impl<'a, S: StringField<'a>> RawMeta<'a, S> {
    /// Fills in `meta`. Only the log level can be wrong, and the rest is filled in even then.
    fn parse_into(&self, meta: &mut RequestMeta) -> Result<(), Failure> {
        if let Some(text) = self.revision.and_then(S::text) {
            meta.revision = Some(text.parse().map_err(|_| text.into()));
        }
        meta.has_capabilities = self.capabilities.is_some_and(|raw| raw.get().starts_with('{'));
        meta.progress_token = self.progress_token.and_then(RequestId::from_raw);
        let values = [self.traceparent, self.tracestate, self.baggage];
        for (name, value) in header::TRACE_CONTEXT.into_iter().zip(values) {
            if let Some(value) = value.and_then(S::text) {
                meta.trace.push(TraceField { name, value: value.into_owned() });
            }
        }
        if let Some(raw) = self.log_level {
            meta.log_level = optional(&format!("_meta.{}", meta_key::LOG_LEVEL), Some(raw))?;
        }
        Ok(())
    }
}

fn string<'a, S: StringField<'a>>(name: &str, field: Option<S>) -> Result<String, Failure> {
    let text = field.and_then(S::text).map(Cow::into_owned);
    text.ok_or_else(|| FailureKind::InvalidParams.because(format!("`{name}` must be a string")))
}

fn optional<T: DeserializeOwned>(name: &str, raw: Raw) -> Result<Option<T>, Failure> {
    let parsed = raw.map(|raw| serde_json::from_str(raw.get())).transpose();
    parsed.map_err(|error| invalid(name, error))
}

fn required<T: DeserializeOwned>(name: &str, raw: Raw) -> Result<T, Failure> {
    optional(name, raw)?
        .ok_or_else(|| FailureKind::InvalidParams.because(format!("`{name}` is missing")))
}

fn invalid(name: &str, reason: impl std::fmt::Display) -> Failure {
    FailureKind::InvalidParams.because(format!("Invalid `{name}`: {reason}"))
}
