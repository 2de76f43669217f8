//! The result of an operation, before it is encoded for the client's revision.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::Stream;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ReplyStream, StreamMessage};
use crate::catalog::{Context, Error, Json, Resource, Result};
use crate::protocol::names::method;
use crate::protocol::{
    Adapt, CacheHint, Contents, Encoder, LARGE_CONTENTS, ListPage, Meta, PromptInfo, PromptResult,
    ResourceInfo, Revision, TemplateInfo, ToolInfo, ToolResult, Writer, is_core_method,
    write_contents,
};

/// The most values that MCP lets one completion hold.
const MOST_COMPLETIONS: usize = 100;

/// What an [`Operation`](crate::Operation) gives, in the shape of the latest revision. Middleware
/// can change it, or give one of its own.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reply {
    /// The result of `resources/read`.
    Read(ReadResult),
    /// The result of `tools/call`.
    Tool(ToolResult),
    /// The result of `prompts/get`.
    Prompt(PromptResult),
    /// A page of `resources/list`.
    Resources(ListPage<ResourceInfo>),
    /// A page of `resources/templates/list`.
    Templates(ListPage<TemplateInfo>),
    /// A page of `tools/list`.
    Tools(ListPage<ToolInfo>),
    /// A page of `prompts/list`.
    Prompts(ListPage<PromptInfo>),
    /// The values of `completion/complete`. The client gets the first 100.
    Completion(Vec<String>),
    /// The fields of an `input_required` result: the handler has questions, and the client will
    /// repeat the request with the answers.
    InputRequired(Meta),
    /// The fields of any other result, such as that of `initialize` or of an extension's method.
    Json(Meta),
    /// A stream, from `subscriptions/listen` or from [`Reply::stream`].
    Stream(ReplyStream),
}

impl Reply {
    /// A reply that sends each of `messages` as a notification, and then an empty result. If the
    /// stream gives an error, that is the response instead.
    ///
    /// The next message is taken only once the client has room for it. The reply counts as a stream
    /// against the limits, and has no time limit. It is dropped if the client cancels or goes away,
    /// and ends with its result when the caller's token expires or the node drains.
    pub fn stream(messages: impl Stream<Item = Result<StreamMessage>> + Send + 'static) -> Self {
        Self::Stream(ReplyStream::of_messages(messages))
    }

    pub(super) fn empty() -> Self {
        Self::Json(Meta::new())
    }

    /// The method that this variant is the result of, if it belongs to just one.
    fn own_method(&self) -> Option<&'static str> {
        match self {
            Self::Read(_) => Some(method::RESOURCES_READ),
            Self::Tool(_) => Some(method::TOOLS_CALL),
            Self::Prompt(_) => Some(method::PROMPTS_GET),
            Self::Resources(_) => Some(method::RESOURCES_LIST),
            Self::Templates(_) => Some(method::RESOURCES_TEMPLATES_LIST),
            Self::Tools(_) => Some(method::TOOLS_LIST),
            Self::Prompts(_) => Some(method::PROMPTS_LIST),
            Self::Completion(_) => Some(method::COMPLETION_COMPLETE),
            Self::InputRequired(_) | Self::Json(_) | Self::Stream(_) => None,
        }
    }

    /// An extension's method may be answered with anything.
    pub(super) fn can_answer(&self, method: &str) -> bool {
        self.own_method().is_none_or(|own| own == method || !is_core_method(method))
    }

    /// Says what kind of reply this is, for the log.
    pub(super) fn variant_name(&self) -> &'static str {
        self.own_method().unwrap_or("JSON or a stream")
    }

    /// Whether encoding it would hold up the other requests of an async thread.
    pub(super) fn is_slow_to_encode(&self) -> bool {
        let Self::Read(ReadResult {
            body: Body::FromHandler { contents, .. } | Body::Complete { contents, .. },
            ..
        }) = self
        else {
            return false;
        };
        contents.iter().map(|item| item.as_bytes().len()).sum::<usize>() > LARGE_CONTENTS
    }

    /// Encodes any reply but a stream.
    pub(super) fn encode(self, encoder: Encoder) -> Writer {
        match self {
            Self::Read(result) => result.encode(encoder),
            Self::Tool(mut result) => {
                result.adapt(encoder.revision);
                encoder.tool_result(&result)
            }
            Self::Prompt(mut result) => {
                result.adapt(encoder.revision);
                encoder.fields_result(&result)
            }
            Self::Resources(page) => encode_page(encoder, "resources", page),
            Self::Templates(page) => encode_page(encoder, "resourceTemplates", page),
            Self::Tools(page) => encode_page(encoder, "tools", page),
            Self::Prompts(page) => encode_page(encoder, "prompts", page),
            Self::Completion(mut values) => {
                let has_more = values.len() > MOST_COMPLETIONS;
                values.truncate(MOST_COMPLETIONS);
                encoder.fields_result(
                    &json!({ "completion": { "values": values, "hasMore": has_more } }),
                )
            }
            Self::InputRequired(mut fields) => {
                fields.insert("resultType".into(), "input_required".into());
                encoder.object_result(fields)
            }
            Self::Json(fields) => encoder.object_result(fields),
            Self::Stream(_) => unreachable!("a stream is opened, not encoded"),
        }
    }
}

fn encode_page<T: Adapt + Serialize>(encoder: Encoder, key: &str, mut page: ListPage<T>) -> Writer {
    page.entries.adapt(encoder.revision);
    encoder.list_result(key, &page)
}

/// The contents that a read gave.
#[derive(Debug)]
pub struct ReadResult {
    body: Body,
    hint: CacheHint,
}

/// Contents are left in the form that they came in until middleware asks for them.
#[derive(Debug)]
enum Body {
    /// As the handler returned them, for the URI of `cx`.
    FromHandler { contents: Vec<Contents>, resource: Arc<Resource>, cx: Context },
    /// The JSON array from the cache.
    Encoded(Bytes),
    /// With the URI and the MIME type of each item filled in.
    Complete { contents: Vec<Contents>, uri: String },
}

impl ReadResult {
    /// The result of reading `uri`, for middleware that answers by itself. Clients are told not to
    /// cache it.
    pub fn new(uri: impl Into<String>, contents: Vec<Contents>) -> Self {
        let body = Body::complete(contents, uri.into(), &ResourceInfo::default());
        Self { body, hint: CacheHint::default() }
    }

    pub(super) fn from_handler(
        contents: Vec<Contents>,
        resource: Arc<Resource>,
        cx: Context,
        hint: CacheHint,
    ) -> Self {
        Self { body: Body::FromHandler { contents, resource, cx }, hint }
    }

    pub(super) fn from_cache(json: Bytes, hint: CacheHint) -> Self {
        Self { body: Body::Encoded(json), hint }
    }

    /// The contents, to look at or to change. The node's cache keeps its own copy as it was.
    ///
    /// The result may now depend on the caller, so it is sent as private. Contents from the cache
    /// have to be decoded first.
    pub fn contents_mut(&mut self) -> &mut Vec<Contents> {
        self.hint.public = false;
        self.body = match std::mem::replace(&mut self.body, Body::Encoded(Bytes::new())) {
            Body::FromHandler { contents, resource, cx } => {
                Body::complete(contents, cx.uri().to_owned(), &resource.info)
            }
            Body::Encoded(json) => {
                // The server wrote this JSON itself, from at least one item that has a URI.
                let contents: Vec<Contents> = serde_json::from_slice(&json).unwrap_or_default();
                let uri = contents.first().and_then(|first| first.uri.clone()).unwrap_or_default();
                Body::Complete { contents, uri }
            }
            complete @ Body::Complete { .. } => complete,
        };
        match &mut self.body {
            Body::Complete { contents, .. } => contents,
            _ => unreachable!("the body was completed just above"),
        }
    }

    fn encode(self, encoder: Encoder) -> Writer {
        encoder.read_result(self.hint, |json| self.body.write(json, encoder.revision))
    }
}

impl Body {
    fn complete(mut contents: Vec<Contents>, uri: String, declared: &ResourceInfo) -> Self {
        for item in &mut contents {
            item.fill_in(&uri, declared);
        }
        Self::Complete { contents, uri }
    }

    fn write(self, json: &mut Writer, revision: Revision) {
        match self {
            Self::FromHandler { contents, resource, cx } => {
                write_contents(json, &contents, cx.uri(), &resource.info, revision);
            }
            Self::Encoded(array) => {
                json.shared(array);
            }
            Self::Complete { contents, uri } => {
                write_contents(json, &contents, &uri, &ResourceInfo::default(), revision);
            }
        }
    }
}

/// A value that the method of an [`Extension`](crate::Extension) may return.
///
/// | Returned | Becomes |
/// | --- | --- |
/// | [`Json<T>`], `serde_json::Value` | the result; it must be a JSON object |
/// | `()` | an empty result |
/// | [`Reply`] | itself, such as a [stream](Reply::stream) |
/// | `Result<T, E>` | see [`Error`] |
#[diagnostic::on_unimplemented(note = "to return a serializable value, wrap it in `mcpcast::Json`")]
pub trait IntoReply {
    /// The reply.
    fn into_reply(self) -> Result<Reply>;
}

impl IntoReply for Reply {
    fn into_reply(self) -> Result<Reply> {
        Ok(self)
    }
}

impl IntoReply for () {
    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::empty())
    }
}

impl IntoReply for Value {
    fn into_reply(self) -> Result<Reply> {
        match self {
            Self::Object(fields) => Ok(Reply::Json(fields)),
            _ => Err("the result of a method must be a JSON object".into()),
        }
    }
}

impl<T: Serialize> IntoReply for Json<T> {
    fn into_reply(self) -> Result<Reply> {
        serde_json::to_value(self.0)?.into_reply()
    }
}

impl<T: IntoReply, E: Into<Error>> IntoReply for Result<T, E> {
    fn into_reply(self) -> Result<Reply> {
        self.map_err(Into::into)?.into_reply()
    }
}
