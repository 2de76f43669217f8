//! Tool arguments that clients repeat in an `Mcp-Param-*` header, for proxies to route by.

use http::HeaderName;
use serde_json::Value;

use super::names::header;

/// One property that its schema marks with `x-mcp-header`.
#[derive(Clone, Debug)]
pub(crate) struct MirroredArgument {
    pub(crate) header: HeaderName,
    /// The names of the properties that lead to it from the top of the arguments.
    path: Vec<String>,
}

impl MirroredArgument {
    /// Every property that `schema` marks, or else what is wrong with one of the marks.
    pub(crate) fn find(schema: &Value) -> Result<Vec<Self>, String> {
        let mut found = Vec::<Self>::new();
        let mut unvisited = vec![(Vec::new(), schema)];
        while let Some((path, schema)) = unvisited.pop() {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                let mut property_path = path.clone();
                property_path.push(name.clone());
                unvisited.push((property_path, property));
            }
            let Some(mark) = schema.get("x-mcp-header") else { continue };
            let is_unused = |header: &HeaderName| found.iter().all(|other| other.header != header);
            let Some(header) = header_for(mark).filter(is_unused) else {
                return Err(format!("x-mcp-header {mark} must be a header name, used once"));
            };
            if !is_primitive(&schema["type"]) {
                return Err(format!("x-mcp-header {mark} needs a string, integer or boolean"));
            }
            found.push(Self { header, path });
        }
        Ok(found)
    }

    /// The argument's value. If it is absent or null, no header is sent.
    pub(crate) fn value<'a>(&self, arguments: &'a Value) -> Option<&'a Value> {
        let value = self.path.iter().try_fold(arguments, |value, name| value.get(name));
        value.filter(|value| !value.is_null())
    }
}

fn header_for(mark: &Value) -> Option<HeaderName> {
    let name = mark.as_str().filter(|name| !name.is_empty())?;
    format!("{}{name}", header::PARAM_PREFIX).parse().ok()
}

fn is_primitive(kind: &Value) -> bool {
    match kind {
        Value::Array(kinds) => kinds.iter().all(|kind| kind == "null" || is_primitive(kind)),
        kind => ["string", "integer", "boolean"].iter().any(|primitive| kind == primitive),
    }
}
