//! What a server can ask of a client, and what the client answers.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Content, PromptMessage, Role};

/// Something that a client may be able to do for a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// Show its user a form.
    Elicitation,
    /// Ask its model.
    Sampling,
    /// List the folders that it works in.
    Roots,
}

/// A form that a server asks the client to show its user.
#[cfg(feature = "client")]
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Form {
    /// What to tell the user.
    pub message: String,
    /// The JSON Schema of the object that the user fills in.
    #[serde(rename = "requestedSchema")]
    pub schema: Value,
}

#[cfg(feature = "client")]
impl Form {
    /// A form with this message and schema.
    pub fn new(message: impl Into<String>, schema: Value) -> Self {
        Self { message: message.into(), schema }
    }
}

/// What the user did with a form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Elicited<T> {
    /// Filled it in.
    Accepted(T),
    /// Said no.
    Declined,
    /// Closed it.
    Cancelled,
}

impl<T> Elicited<T> {
    /// What was filled in, if anything.
    pub fn accepted(self) -> Option<T> {
        match self {
            Self::Accepted(value) => Some(value),
            Self::Declined | Self::Cancelled => None,
        }
    }
}

/// A request for a reply from the client's model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sampling {
    /// The conversation so far, in text, images and audio. A message that arrives with several
    /// parts becomes one message for each.
    #[serde(deserialize_with = "deserialize_messages")]
    pub messages: Vec<PromptMessage>,
    /// The most tokens to produce.
    pub max_tokens: u32,
    /// The system prompt, which the client may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// The sampling temperature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// Texts at which to stop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_sequences: Option<Vec<String>>,
    /// MCP's `ModelPreferences` object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_preferences: Option<Value>,
}

impl Sampling {
    /// A request with one message from the user.
    pub fn new(prompt: impl Into<Content>, max_tokens: u32) -> Self {
        Self { messages: vec![PromptMessage::user(prompt)], max_tokens, ..Self::default() }
    }
}

/// The reply of the client's model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sampled {
    /// Who speaks.
    pub role: Role,
    /// What was said.
    #[serde(serialize_with = "serialize_content", deserialize_with = "deserialize_content")]
    pub content: Vec<Content>,
    /// Which model replied.
    pub model: String,
    /// Why it stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
}

impl Sampled {
    /// A reply of the assistant, produced by `model`.
    pub fn new(model: impl Into<String>, content: impl Into<Content>) -> Self {
        Self {
            role: Role::Assistant,
            content: vec![content.into()],
            model: model.into(),
            stop_reason: None,
        }
    }

    /// All the text of the reply.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(Content::as_text).collect()
    }
}

/// Writes a single piece of content without an array, which revisions before 2025-11-25 lack.
fn serialize_content<S: Serializer>(content: &[Content], to: S) -> Result<S::Ok, S::Error> {
    match content {
        [single] => single.serialize(to),
        several => several.serialize(to),
    }
}

/// Reads either one piece of content or an array of them.
fn deserialize_content<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Content>, D::Error> {
    let list = match Value::deserialize(from)? {
        list @ Value::Array(_) => list,
        one => Value::Array(vec![one]),
    };
    Vec::deserialize(list).map_err(serde::de::Error::custom)
}

/// Reads messages whose content may be an array, as it may from 2025-11-25 on.
fn deserialize_messages<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<PromptMessage>, D::Error> {
    #[derive(Deserialize)]
    struct Message {
        role: Role,
        #[serde(deserialize_with = "deserialize_content")]
        content: Vec<Content>,
    }
    let mut messages = Vec::new();
    for Message { role, content } in Vec::deserialize(from)? {
        messages.extend(content.into_iter().map(|content| PromptMessage { role, content }));
    }
    Ok(messages)
}

/// A folder or file that the client works in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// Its `file:` URI.
    pub uri: String,
    /// Its name for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Root {
    /// The root at this `file:` URI, with no name.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), name: None }
    }

    /// Sets its name for people.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }
}
