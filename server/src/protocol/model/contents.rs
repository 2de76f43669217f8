//! What reading a resource gives.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Meta, ResourceInfo};

/// The key in `_meta` of the reason why text is sent as a blob.
const UNDECODED_KEY: &str = "mcpcast/undecoded";

/// The text or bytes of a resource.
///
/// Most handlers return a string, bytes or [`Json`](crate::Json) instead. Return `Contents`, or a
/// `Vec` of them, to choose the URI, MIME type or metadata for each read.
///
/// ```
/// let contents = mcpcast::Contents::text("# Notes").mime_type("text/markdown");
/// assert_eq!(contents.as_text(), Some("# Notes"));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    /// Whose contents these are. A handler leaves it out to mean the URI that was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    /// A handler leaves it out to mean the declared type, or else the default for the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    /// Application metadata.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Meta>,
    #[serde(flatten)]
    pub(crate) payload: Payload,
}

/// Each form in which a handler may hold its data, so that none is copied before encoding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Payload {
    #[serde(rename = "text")]
    Text(Cow<'static, str>),
    #[serde(rename = "blob", with = "super::base64_text")]
    Blob(Bytes),
    #[serde(rename(serialize = "text"), skip_deserializing)]
    SharedText(Arc<str>),
    #[serde(rename(serialize = "text"), skip_deserializing)]
    Json(String),
}

impl Contents {
    /// Text contents.
    pub fn text(text: impl Into<Cow<'static, str>>) -> Self {
        Payload::Text(text.into()).into()
    }

    /// Binary contents, which travel as base64.
    pub fn blob(data: impl Into<Bytes>) -> Self {
        Payload::Blob(data.into()).into()
    }

    /// A blob of text that could not be decoded. The `reason` travels in `_meta`, for a person or a
    /// model who expected text.
    pub fn undecoded(data: impl Into<Bytes>, reason: impl Into<String>) -> Self {
        let meta = Meta::from_iter([(UNDECODED_KEY.to_owned(), reason.into().into())]);
        Self { meta: Some(meta), ..Self::blob(data) }
    }

    /// Names the resource that these contents belong to.
    pub fn uri(self, uri: impl Into<String>) -> Self {
        Self { uri: Some(uri.into()), ..self }
    }

    /// Sets the MIME type.
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        Self { mime_type: Some(mime_type.into()), ..self }
    }

    /// The text, unless this is a blob.
    pub fn as_text(&self) -> Option<&str> {
        self.payload.as_text()
    }

    /// The decoded blob, or the text as UTF-8.
    pub fn as_bytes(&self) -> &[u8] {
        self.payload.as_bytes()
    }

    /// The reason that was given to [`undecoded`](Self::undecoded), if these contents have one.
    pub fn undecoded_reason(&self) -> Option<&str> {
        self.meta.as_ref()?.get(UNDECODED_KEY)?.as_str()
    }

    /// The MIME type to send, given the one that the resource declares.
    pub(crate) fn mime_type_or<'a>(&'a self, declared: Option<&'a str>) -> &'a str {
        self.mime_type.as_deref().or(declared).unwrap_or(match self.payload {
            Payload::Text(_) | Payload::SharedText(_) => "text/plain",
            Payload::Json(_) => "application/json",
            Payload::Blob(_) => "application/octet-stream",
        })
    }

    /// The `_meta` to send in a read of `uri`: this item's entries over those that the resource
    /// declares. An item that belongs to another URI gets only its own.
    pub(crate) fn meta_over<'a>(
        &'a self,
        uri: &str,
        declared: Option<&'a Meta>,
    ) -> Option<Cow<'a, Meta>> {
        let declared = declared.filter(|_| self.uri.as_deref().is_none_or(|own| own == uri));
        match (declared, &self.meta) {
            (Some(declared), Some(own)) => {
                let mut both = declared.clone();
                both.extend(own.clone());
                Some(Cow::Owned(both))
            }
            (declared, own) => own.as_ref().or(declared).map(Cow::Borrowed),
        }
    }

    /// Fills in what the handler left out, for a read of `uri`.
    pub(crate) fn fill_in(&mut self, uri: &str, declared: &ResourceInfo) {
        self.meta = self.meta_over(uri, declared.meta.as_ref()).map(Cow::into_owned);
        self.mime_type = Some(self.mime_type_or(declared.mime_type.as_deref()).to_owned());
        self.uri.get_or_insert_with(|| uri.to_owned());
    }
}

impl Payload {
    fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::SharedText(text) => Some(text),
            Self::Json(text) => Some(text),
            Self::Blob(_) => None,
        }
    }

    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Blob(data) => data,
            text => text.as_text().unwrap_or_default().as_bytes(),
        }
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        self.as_text().is_some() == other.as_text().is_some() && self.as_bytes() == other.as_bytes()
    }
}

impl From<Payload> for Contents {
    fn from(payload: Payload) -> Self {
        Self { uri: None, mime_type: None, meta: None, payload }
    }
}
