//! The pieces that tool results and prompts are made of.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Annotations, Contents, Meta, ResourceInfo};

/// A side of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
}

/// One piece of a tool result or a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// What it holds.
    #[serde(flatten)]
    pub kind: ContentKind,
    /// Hints on how a host should use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Annotations>,
    /// Application metadata.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Meta>,
}

/// What a [`Content`] holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum ContentKind {
    /// Text.
    Text {
        /// The text.
        text: String,
    },
    /// A picture.
    Image {
        /// The image file.
        #[serde(with = "super::base64_text")]
        data: Bytes,
        /// Its MIME type.
        mime_type: String,
    },
    /// A sound.
    Audio {
        /// The audio file.
        #[serde(with = "super::base64_text")]
        data: Bytes,
        /// Its MIME type.
        mime_type: String,
    },
    /// The contents of a resource.
    Resource {
        /// The contents, with their URI.
        resource: Contents,
    },
    /// A resource that the client may read or subscribe to.
    ResourceLink(Box<ResourceInfo>),
}

impl Content {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        ContentKind::Text { text: text.into() }.into()
    }

    /// A picture.
    pub fn image(data: impl Into<Bytes>, mime_type: impl Into<String>) -> Self {
        ContentKind::Image { data: data.into(), mime_type: mime_type.into() }.into()
    }

    /// A sound.
    pub fn audio(data: impl Into<Bytes>, mime_type: impl Into<String>) -> Self {
        ContentKind::Audio { data: data.into(), mime_type: mime_type.into() }.into()
    }

    /// The contents of the resource at `uri`.
    pub fn resource(uri: impl Into<String>, contents: Contents) -> Self {
        let mime_type = contents.mime_type_or(None).to_owned();
        ContentKind::Resource { resource: contents.uri(uri).mime_type(mime_type) }.into()
    }

    /// A link to a resource.
    pub fn link(mut resource: ResourceInfo) -> Self {
        // A link and its content block are one JSON object, so these may appear only once.
        let annotations = resource.annotations.take();
        let meta = resource.meta.take();
        Self { kind: ContentKind::ResourceLink(Box::new(resource)), annotations, meta }
    }

    /// The text, if this is text.
    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            ContentKind::Text { text } => Some(text),
            _ => None,
        }
    }
}

impl From<ContentKind> for Content {
    fn from(kind: ContentKind) -> Self {
        Self { kind, annotations: None, meta: None }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

/// What calling a tool gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    /// What the model reads.
    #[serde(default)]
    pub content: Vec<Content>,
    /// The result as data, fitting the tool's output schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<Value>,
    /// Whether the tool failed.
    #[serde(default)]
    pub is_error: bool,
    /// Metadata for the host or an MCP App, which the model does not see.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Meta>,
}

impl ToolResult {
    /// A failure that the model can read and act on.
    pub fn error(message: impl Into<String>) -> Self {
        Self { content: vec![Content::text(message)], is_error: true, ..Self::default() }
    }

    /// A result that is one text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Content::text(text)], ..Self::default() }
    }

    /// Adds an entry to `_meta`.
    #[must_use]
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.meta.get_or_insert_default().insert(key.into(), value.into());
        self
    }
}

/// One message of a prompt or a sampling request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromptMessage {
    /// Who says it.
    pub role: Role,
    /// What is said.
    pub content: Content,
}

impl PromptMessage {
    /// A message from the person.
    pub fn user(content: impl Into<Content>) -> Self {
        Self { role: Role::User, content: content.into() }
    }

    /// A message from the model.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self { role: Role::Assistant, content: content.into() }
    }
}

/// What getting a prompt gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PromptResult {
    /// What the prompt is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The conversation to start with.
    pub messages: Vec<PromptMessage>,
}
