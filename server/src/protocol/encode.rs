//! Results and errors as JSON-RPC responses.

use serde::Serialize;
use serde_json::{Value, json};

use super::names::meta_key;
use super::{
    Content, ContentKind, Contents, Failure, ListPage, Meta, RequestId, ResourceInfo, Revision,
    ToolResult, Writer,
};

/// A JSON-RPC notification.
pub(crate) fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

/// The response to a request that failed. It has no id if the request's could not be read.
pub(crate) fn error_response(
    id: Option<&RequestId>,
    revision: Revision,
    failure: &Failure,
) -> Writer {
    let mut json = Writer::default();
    json.raw(r#"{"jsonrpc":"2.0","#);
    if let Some(id) = id {
        json.raw(r#""id":"#).raw(id.json()).raw(",");
    }
    json.raw(r#""error":{"code":"#).value(&failure.kind().code(revision));
    json.raw(r#","message":"#).string(failure.message());
    if let Some(data) = failure.data() {
        json.raw(r#","data":"#).value(data);
    }
    json.raw("}}");
    json
}

/// For how long and by whom a result may be cached. The default is not at all.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CacheHint {
    pub(crate) ttl_ms: u64,
    pub(crate) public: bool,
}

/// Writes the result of one request in the form that its revision expects.
#[derive(Clone, Copy)]
pub(crate) struct Encoder<'a> {
    pub(crate) id: &'a RequestId,
    pub(crate) revision: Revision,
    /// The server's name and version, as JSON.
    pub(crate) server_info: &'a str,
}

impl Encoder<'_> {
    /// The result of a read. `write_contents` writes the array of contents.
    pub(crate) fn read_result(
        self,
        hint: CacheHint,
        write_contents: impl FnOnce(&mut Writer),
    ) -> Writer {
        let mut json = self.begin();
        write_contents(json.raw(r#""contents":"#));
        self.finish(json, Some(hint), None)
    }

    /// One page of a list, whose entries go under `key`.
    pub(crate) fn list_result(self, key: &str, page: &ListPage<impl Serialize>) -> Writer {
        let mut json = self.begin();
        json.string(key).raw(":").value(&page.entries);
        if let Some(cursor) = &page.next_cursor {
            json.raw(r#","nextCursor":"#).string(cursor);
        }
        self.finish(json, Some(CacheHint::default()), None)
    }

    pub(crate) fn tool_result(self, result: &ToolResult) -> Writer {
        let mut json = self.begin();
        json.raw(r#""content":["#);
        for (index, content) in result.content.iter().enumerate() {
            write_content(json.raw(if index == 0 { "" } else { "," }), content);
        }
        json.raw(r#"],"isError":"#).value(&result.is_error);
        if let Some(structured) = &result.structured_content {
            json.raw(r#","structuredContent":"#).value(structured);
        }
        self.finish(json, None, result.meta.as_ref())
    }

    /// A result made of the fields of `object`, which must have at least one.
    pub(crate) fn fields_result(self, object: &impl Serialize) -> Writer {
        let mut json = self.begin();
        json.fields(object);
        self.finish(json, None, None)
    }

    /// Any result. It may have a `resultType` and a `_meta` of its own.
    pub(crate) fn object_result(self, mut object: Meta) -> Writer {
        if self.revision.has_result_types() {
            object.entry("resultType").or_insert("complete".into());
            if let Value::Object(meta) = object.entry("_meta").or_insert(json!({})) {
                let server_info = serde_json::from_str(self.server_info).unwrap_or_default();
                meta.insert(meta_key::SERVER_INFO.into(), server_info);
            }
        }
        let mut json = Writer::default();
        json.raw(r#"{"jsonrpc":"2.0","id":"#).raw(self.id.json());
        json.raw(r#","result":"#).value(&object).raw("}");
        json
    }

    fn begin(self) -> Writer {
        let mut json = Writer::with_capacity(1024);
        json.raw(r#"{"jsonrpc":"2.0","id":"#).raw(self.id.json()).raw(r#","result":{"#);
        json
    }

    /// Adds the fields that every result has, after at least one of the result's own.
    fn finish(self, mut json: Writer, hint: Option<CacheHint>, meta: Option<&Meta>) -> Writer {
        if !self.revision.has_result_types() {
            if let Some(meta) = meta {
                json.raw(r#","_meta":"#).value(meta);
            }
            json.raw("}}");
            return json;
        }
        json.raw(r#","resultType":"complete""#);
        if let Some(CacheHint { ttl_ms, public }) = hint {
            json.raw(r#","ttlMs":"#).value(&ttl_ms).raw(r#","cacheScope":"#);
            json.raw(if public { r#""public""# } else { r#""private""# });
        }
        json.raw(r#","_meta":{""#).raw(meta_key::SERVER_INFO).raw(r#"":"#).raw(self.server_info);
        for (key, value) in meta.into_iter().flatten() {
            if key != meta_key::SERVER_INFO {
                json.raw(",").string(key).raw(":").value(value);
            }
        }
        json.raw("}}}");
        json
    }
}

/// Plain text and images are what grows large, so they get the vectorised encoders.
fn write_content(json: &mut Writer, content: &Content) {
    let is_plain = content.annotations.is_none() && content.meta.is_none();
    match &content.kind {
        ContentKind::Text { text } if is_plain => {
            json.raw(r#"{"type":"text","text":"#).text_contents(text).raw("}");
        }
        ContentKind::Image { data, mime_type } if is_plain => {
            json.raw(r#"{"type":"image","mimeType":"#).string(mime_type);
            json.raw(r#","data":"#).blob_contents(data).raw("}");
        }
        _ => {
            json.value(content);
        }
    }
}

/// Writes the array of contents for a read of `uri`. What an item leaves out is taken from the
/// resource as it was `declared`.
pub(crate) fn write_contents(
    json: &mut Writer,
    all: &[Contents],
    uri: &str,
    declared: &ResourceInfo,
    revision: Revision,
) {
    json.raw("[");
    for (index, contents) in all.iter().enumerate() {
        json.raw(if index == 0 { "{" } else { ",{" });
        json.raw(r#""uri":"#).string(contents.uri.as_deref().unwrap_or(uri));
        json.raw(r#","mimeType":"#).string(contents.mime_type_or(declared.mime_type.as_deref()));
        if revision.has_meta()
            && let Some(meta) = contents.meta_over(uri, declared.meta.as_ref())
        {
            json.raw(r#","_meta":"#).value(&meta);
        }
        match contents.as_text() {
            Some(text) => json.raw(r#","text":"#).text_contents(text),
            None => json.raw(r#","blob":"#).blob_contents(contents.as_bytes()),
        };
        json.raw("}");
    }
    json.raw("]");
}
