//! What a client can send, once decoded.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Failure, FailureKind, Feature, Meta, Revision};

/// One HTTP body, or one line of stdio.
#[derive(Debug)]
pub(crate) enum Incoming {
    One(Message),
    Batch(Vec<Message>),
}

#[derive(Debug)]
pub(crate) enum Message {
    Request(Request),
    Cancel(RequestId),
    /// A notification that asks nothing of the server.
    Notification,
    /// The client's reply to a question: the whole JSON-RPC response.
    Answer {
        id: RequestId,
        response: String,
    },
    Invalid {
        id: Option<RequestId>,
        failure: Failure,
    },
}

impl Incoming {
    pub(crate) fn request(&self) -> Option<&Request> {
        match self {
            Self::One(Message::Request(request)) => Some(request),
            _ => None,
        }
    }

    /// The id that a refusal of the whole message should carry.
    pub(crate) fn id(&self) -> Option<&RequestId> {
        if let Self::One(message) = self { message.id() } else { None }
    }
}

impl Message {
    pub(crate) fn id(&self) -> Option<&RequestId> {
        match self {
            Self::Request(request) => Some(&request.id),
            Self::Invalid { id, .. } => id.as_ref(),
            _ => None,
        }
    }
}

/// A JSON string or number, kept as it was written so that it is echoed exactly.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RequestId(Box<str>);

impl RequestId {
    /// The longest id that the server repeats: in notifications, over the hub, or in the store.
    const LONGEST_REPEATED: usize = 256;

    /// `None` unless `raw` is a string or a number.
    pub(super) fn from_raw(raw: &RawValue) -> Option<Self> {
        let is_id = raw.get().starts_with(|first| matches!(first, '"' | '-' | '0'..='9'));
        is_id.then(|| Self(raw.get().into()))
    }

    pub(crate) fn is_repeatable(&self) -> bool {
        self.0.len() <= Self::LONGEST_REPEATED
    }

    /// Refuses an id that is too long for each message of a stream to repeat.
    pub(crate) fn check_for_stream(&self) -> Result<(), Failure> {
        if self.is_repeatable() {
            return Ok(());
        }
        let longest = Self::LONGEST_REPEATED;
        let message = format!("The id of a request for a stream may be {longest} bytes at most");
        Err(FailureKind::InvalidRequest.because(message))
    }

    pub(crate) fn json(&self) -> &str {
        &self.0
    }

    pub(crate) fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

/// The JSON text of a request, from which the parts that are seldom needed are parsed on demand.
#[derive(Clone, Debug, Default)]
pub(crate) struct MessageText(pub(super) Bytes);

#[derive(Deserialize)]
struct WithParams<P> {
    params: Option<P>,
}

impl MessageText {
    /// The whole of `params._meta`. It is empty if there is none.
    pub(crate) fn meta(&self) -> Meta {
        #[derive(Deserialize)]
        struct OnlyMeta {
            #[serde(rename = "_meta")]
            meta: Option<Meta>,
        }
        let parsed = serde_json::from_slice::<WithParams<OnlyMeta>>(&self.0).ok();
        parsed.and_then(|message| message.params?.meta).unwrap_or_default()
    }

    /// The whole of `params`, apart from its `_meta`.
    pub(crate) fn params(&self) -> Result<Meta, Failure> {
        let message: WithParams<Meta> = serde_json::from_slice(&self.0).map_err(|error| {
            FailureKind::InvalidParams.because(format!("Invalid params: {error}"))
        })?;
        let mut params = message.params.unwrap_or_default();
        params.remove("_meta");
        Ok(params)
    }
}

#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) id: RequestId,
    /// It is borrowed if the method belongs to the core protocol.
    pub(crate) method: Cow<'static, str>,
    /// An error if the method is unknown or its parameters are wrong.
    pub(crate) call: Result<Call, Failure>,
    pub(crate) meta: RequestMeta,
    pub(crate) text: MessageText,
}

impl Request {
    /// The URI or name that the `Mcp-Name` header repeats.
    pub(crate) fn target(&self) -> Option<&str> {
        match self.call.as_ref().ok()? {
            Call::Read { uri: target, .. }
            | Call::Tool { name: target, .. }
            | Call::Prompt { name: target, .. } => Some(target),
            _ => None,
        }
    }
}

/// What the server reads of `params._meta`.
#[derive(Debug, Default)]
pub(crate) struct RequestMeta {
    /// The protocol version, or the text that names none.
    pub(crate) revision: Option<Result<Revision, Box<str>>>,
    /// Whether the client declared its capabilities. They are parsed only if a handler asks.
    pub(crate) has_capabilities: bool,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) progress_token: Option<RequestId>,
    pub(crate) trace: Vec<TraceField>,
}

/// One field of a W3C trace context.
#[derive(Debug)]
#[cfg_attr(not(feature = "telemetry"), expect(dead_code, reason = "only telemetry reads it"))]
pub(crate) struct TraceField {
    /// The name that it has as a header, and in `_meta`.
    pub(crate) name: &'static str,
    pub(crate) value: String,
}

#[derive(Debug)]
pub(crate) enum Call {
    Discover,
    Initialize {
        offer: String,
        capabilities: String,
    },
    Ping,
    SetLevel(LogLevel),
    List {
        list: List,
        cursor: Option<String>,
    },
    Read {
        uri: String,
        retry: Option<Box<Retry>>,
    },
    Tool {
        name: String,
        arguments: Value,
        retry: Option<Box<Retry>>,
        /// How the headers that repeat arguments disagree with them. It is reported only once the
        /// caller is known to have access, since it shows that the tool exists.
        header_mismatch: Option<Failure>,
    },
    Prompt {
        name: String,
        arguments: Value,
        retry: Option<Box<Retry>>,
    },
    Complete(Box<CompletionRequest>),
    Subscribe {
        uri: String,
    },
    Unsubscribe {
        uri: String,
    },
    Listen(Filter),
    /// A method that an extension serves.
    Extension {
        params: Value,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum List {
    Resources,
    Templates,
    Tools,
    Prompts,
}

/// What a client adds when it repeats a request that needed its input.
#[derive(Debug, Default)]
pub(crate) struct Retry {
    pub(crate) answers: Meta,
    pub(crate) state: Option<String>,
}

/// What a `subscriptions/listen` asks for, or is granted.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resources_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prompts_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resource_subscriptions: Option<Vec<String>>,
}

impl Filter {
    /// The field that says whether changes to the list of `feature` are wanted.
    pub(crate) fn list_changed_mut(&mut self, feature: Feature) -> &mut Option<bool> {
        match feature {
            Feature::Resources => &mut self.resources_list_changed,
            Feature::Tools => &mut self.tools_list_changed,
            Feature::Prompts => &mut self.prompts_list_changed,
        }
    }
}

#[derive(Debug)]
pub(crate) struct CompletionRequest {
    pub(crate) of: Completable,
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) filled: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type")]
pub(crate) enum Completable {
    #[serde(rename = "ref/resource")]
    Template { uri: String },
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
}

/// How severe a log message for the client is, as in syslog. More severe compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    /// Detail for debugging.
    Debug,
    /// Ordinary progress.
    Info,
    /// Normal but significant.
    Notice,
    /// Something may be wrong.
    Warning,
    /// An operation failed.
    Error,
    /// A component failed.
    Critical,
    /// Someone must act now.
    Alert,
    /// The system is unusable.
    Emergency,
}
