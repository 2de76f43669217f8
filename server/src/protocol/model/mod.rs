//! The values that handlers return and clients receive, in the shape of the latest revision.

mod content;
mod contents;
mod info;
mod questions;

pub use content::{Content, ContentKind, PromptMessage, PromptResult, Role, ToolResult};
pub use contents::Contents;
pub(crate) use contents::Payload;
pub use info::{
    Annotations, Icon, ListPage, PromptArgument, PromptInfo, ResourceInfo, TemplateInfo,
    ToolAnnotations, ToolInfo,
};
#[cfg(feature = "client")]
pub use questions::Form;
pub use questions::{Capability, Elicited, Root, Sampled, Sampling};

/// The free-form `_meta` object that MCP allows on most values.
pub type Meta = serde_json::Map<String, serde_json::Value>;

/// Binary data as MCP carries it in JSON.
mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use bytes::Bytes;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(data: &Bytes, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(data))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
        let text = String::deserialize(from)?;
        BASE64_STANDARD.decode(text).map(Bytes::from).map_err(D::Error::custom)
    }
}
