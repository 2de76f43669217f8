use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const RESOURCE: &str = "notifications/resources/updated";
const PREFIX: &str = "mcpcast/resources/updated_under";
const RESOURCE_LIST: &str = "notifications/resources/list_changed";
const TOOL_LIST: &str = "notifications/tools/list_changed";
const PROMPT_LIST: &str = "notifications/prompts/list_changed";

/// An announcement that something changed, which mcpcast nodes pass on to their clients.
///
/// Its JSON is the MCP notification, with optional `tenant`, `subject` and `fingerprint` keys.
///
/// ```
/// use mcpcast_hub::{Audience, Notification};
///
/// let change = Notification::resource_updated("orders://7").to(Audience::Tenant("acme".into()));
/// assert_eq!(serde_json::to_value(change).unwrap(), serde_json::json!({
///     "jsonrpc": "2.0",
///     "method": "notifications/resources/updated",
///     "params": { "uri": "orders://7" },
///     "tenant": "acme",
/// }));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notification {
    /// What changed.
    pub change: Change,
    /// Who may hear of it.
    pub audience: Audience,
    /// Names the new state, so that several reports of one change can count as one.
    pub fingerprint: Option<String>,
}

/// What changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// The contents of the resource with this URI.
    Resource(String),
    /// The contents of every resource whose URI starts with this text.
    Prefix(String),
    /// The list of resources or of templates.
    ResourceList,
    /// The list of tools.
    ToolList,
    /// The list of prompts.
    PromptList,
}

impl Change {
    /// Returns the `method` of the notification's JSON.
    ///
    /// It is MCP's own name, except for a [`Prefix`](Self::Prefix). MCP has no notification for
    /// that, so its name is used only between publishers and nodes.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Resource(_) => RESOURCE,
            Self::Prefix(_) => PREFIX,
            Self::ResourceList => RESOURCE_LIST,
            Self::ToolList => TOOL_LIST,
            Self::PromptList => PROMPT_LIST,
        }
    }
}

/// Who may hear of a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Audience {
    /// Every subscriber.
    #[default]
    Everyone,
    /// The subscribers of one tenant.
    Tenant(String),
    /// One subject.
    Subject {
        /// The subject's tenant, if it has one.
        tenant: Option<String>,
        /// The subject.
        subject: String,
    },
}

impl Audience {
    /// Returns the subject if one is given, or else the tenant if one is, or else everyone.
    pub fn new(tenant: Option<String>, subject: Option<String>) -> Self {
        match (tenant, subject) {
            (tenant, Some(subject)) => Self::Subject { tenant, subject },
            (Some(tenant), None) => Self::Tenant(tenant),
            (None, None) => Self::Everyone,
        }
    }

    fn tenant(&self) -> Option<&str> {
        match self {
            Self::Everyone => None,
            Self::Tenant(tenant) => Some(tenant),
            Self::Subject { tenant, .. } => tenant.as_deref(),
        }
    }

    fn subject(&self) -> Option<&str> {
        match self {
            Self::Everyone | Self::Tenant(_) => None,
            Self::Subject { subject, .. } => Some(subject),
        }
    }
}

impl Notification {
    /// Announces that the contents of a resource changed.
    pub fn resource_updated(uri: impl Into<String>) -> Self {
        Change::Resource(uri.into()).into()
    }

    /// Announces that every resource whose URI starts with `prefix` changed.
    pub fn resources_under(prefix: impl Into<String>) -> Self {
        Change::Prefix(prefix.into()).into()
    }

    /// Announces that a resource was added or removed.
    pub fn resource_list_changed() -> Self {
        Change::ResourceList.into()
    }

    /// Announces that a tool was added or removed.
    pub fn tool_list_changed() -> Self {
        Change::ToolList.into()
    }

    /// Announces that a prompt was added or removed.
    pub fn prompt_list_changed() -> Self {
        Change::PromptList.into()
    }

    /// Limits the notification to `audience`.
    #[must_use]
    pub fn to(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }

    /// Sets the [`fingerprint`](Self::fingerprint).
    #[must_use]
    pub fn with_fingerprint(self, fingerprint: impl Into<String>) -> Self {
        Self { fingerprint: Some(fingerprint.into()), ..self }
    }
}

impl From<Change> for Notification {
    fn from(change: Change) -> Self {
        Self { change, audience: Audience::Everyone, fingerprint: None }
    }
}

/// A notification's JSON.
#[derive(Serialize, Deserialize)]
struct Wire<'a> {
    #[serde(skip_deserializing)]
    jsonrpc: &'static str,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<Params<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<Cow<'a, str>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Params<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prefix: Option<Cow<'a, str>>,
}

impl Serialize for Notification {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let params = match &self.change {
            Change::Resource(uri) => Some(Params { uri: Some(uri.into()), prefix: None }),
            Change::Prefix(prefix) => Some(Params { uri: None, prefix: Some(prefix.into()) }),
            Change::ResourceList | Change::ToolList | Change::PromptList => None,
        };
        let wire = Wire {
            jsonrpc: "2.0",
            method: self.change.method().into(),
            params,
            tenant: self.audience.tenant().map(Cow::from),
            subject: self.audience.subject().map(Cow::from),
            fingerprint: self.fingerprint.as_ref().map(Cow::from),
        };
        wire.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Notification {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = Wire::deserialize(deserializer)?;
        let params = wire.params.unwrap_or_default();
        let required = |value: Option<Cow<'_, str>>, name| {
            value.map(Cow::into_owned).ok_or_else(|| de::Error::missing_field(name))
        };
        let change = match &*wire.method {
            RESOURCE => Change::Resource(required(params.uri, "params.uri")?),
            PREFIX => Change::Prefix(required(params.prefix, "params.prefix")?),
            RESOURCE_LIST => Change::ResourceList,
            TOOL_LIST => Change::ToolList,
            PROMPT_LIST => Change::PromptList,
            other => {
                let known = &[RESOURCE, PREFIX, RESOURCE_LIST, TOOL_LIST, PROMPT_LIST];
                return Err(de::Error::unknown_variant(other, known));
            }
        };
        let audience =
            Audience::new(wire.tenant.map(Cow::into_owned), wire.subject.map(Cow::into_owned));
        Ok(Self { change, audience, fingerprint: wire.fingerprint.map(Cow::into_owned) })
    }
}
