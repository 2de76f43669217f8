//! Tool arguments that clients repeat in an `Mcp-Param-*` header, for proxies to route by.

use http::HeaderName;
use serde_json::Value;

/// One property that its schema marks with `x-mcp-header`.
#[derive(Clone, Debug)]
pub(crate) struct Mirrored {
    pub(crate) header: HeaderName,
    path: Vec<String>,
}

impl Mirrored {
    /// All that `schema` marks, or what is wrong with a mark.
    pub(crate) fn find(schema: &Value) -> Result<Vec<Self>, String> {
        let mut found = Vec::<Self>::new();
        let mut unvisited = vec![(Vec::new(), schema)];
        while let Some((path, schema)) = unvisited.pop() {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                unvisited.push(([&path[..], std::slice::from_ref(name)].concat(), property));
            }
            let Some(mark) = schema.get("x-mcp-header") else { continue };
            let header = mark.as_str().filter(|name| !name.is_empty());
            let header = header.and_then(|name| format!("mcp-param-{name}").parse().ok());
            match header.filter(|header| found.iter().all(|other| other.header != header)) {
                Some(header) if is_primitive(&schema["type"]) => found.push(Self { header, path }),
                Some(_) => {
                    return Err(format!("x-mcp-header {mark} needs a string, integer or boolean"));
                }
                None => {
                    return Err(format!("x-mcp-header {mark} must be a header name, used once"));
                }
            }
        }
        Ok(found)
    }

    /// The argument, unless it is absent or null, in which case no header is sent.
    pub(crate) fn value<'a>(&self, arguments: &'a Value) -> Option<&'a Value> {
        let value = self.path.iter().try_fold(arguments, |value, name| value.get(name));
        value.filter(|value| !value.is_null())
    }
}

fn is_primitive(kind: &Value) -> bool {
    match kind {
        Value::Array(kinds) => kinds.iter().all(|kind| kind == "null" || is_primitive(kind)),
        kind => ["string", "integer", "boolean"].iter().any(|primitive| kind == primitive),
    }
}
