//! The names that MCP uses on the wire, shared by the server and the client.
//!
//! The methods of the four change notifications belong to [`Change`](mcpcast_hub::Change).

/// The path at which Streamable HTTP is served.
pub(crate) const MCP_PATH: &str = "/mcp";

/// HTTP header names, in lower case, and the coding of their values.
pub(crate) mod header {
    use std::borrow::Cow;

    use base64::prelude::{BASE64_STANDARD, Engine};
    #[cfg(any(feature = "client", test))]
    use http::HeaderValue;

    pub(crate) const SESSION_ID: &str = "mcp-session-id";
    pub(crate) const PROTOCOL_VERSION: &str = "mcp-protocol-version";
    pub(crate) const METHOD: &str = "mcp-method";
    pub(crate) const NAME: &str = "mcp-name";
    /// The start of the name of each header that repeats a tool's argument.
    pub(crate) const PARAM_PREFIX: &str = "mcp-param-";
    pub(crate) const LAST_EVENT_ID: &str = "last-event-id";
    pub(crate) const TRACEPARENT: &str = "traceparent";
    /// The fields of a W3C trace context. They have the same names in `_meta`.
    pub(crate) const TRACE_CONTEXT: [&str; 3] = [TRACEPARENT, "tracestate", "baggage"];
    pub(crate) const X_ACCEL_BUFFERING: &str = "x-accel-buffering";
    pub(crate) const X_FORWARDED_PROTO: &str = "x-forwarded-proto";

    const BASE64_PREFIX: &str = "=?base64?";
    const BASE64_SUFFIX: &str = "?=";

    /// Returns `text` as a header value, in the `=?base64?…?=` form if it would not survive as is.
    #[cfg(any(feature = "client", test))]
    pub(crate) fn encode(text: &str) -> HeaderValue {
        let looks_encoded = text.starts_with(BASE64_PREFIX) && text.ends_with(BASE64_SUFFIX);
        let is_plain = text.is_ascii() && text == text.trim() && !looks_encoded;
        if is_plain && let Ok(value) = HeaderValue::from_str(text) {
            return value;
        }
        let encoded = format!("{BASE64_PREFIX}{}{BASE64_SUFFIX}", BASE64_STANDARD.encode(text));
        HeaderValue::try_from(encoded).expect("base64 is visible ASCII")
    }

    /// Undoes the `=?base64?…?=` form. Returns `None` if the base64, or the UTF-8 inside it, is
    /// malformed.
    pub(crate) fn decode(value: &str) -> Option<Cow<'_, str>> {
        let encoded =
            value.strip_prefix(BASE64_PREFIX).and_then(|rest| rest.strip_suffix(BASE64_SUFFIX));
        let Some(encoded) = encoded else { return Some(Cow::Borrowed(value)) };
        let bytes = BASE64_STANDARD.decode(encoded).ok()?;
        String::from_utf8(bytes).ok().map(Cow::Owned)
    }
}

/// JSON-RPC method names.
pub(crate) mod method {
    // A client sends these requests.
    pub(crate) const INITIALIZE: &str = "initialize";
    pub(crate) const SERVER_DISCOVER: &str = "server/discover";
    pub(crate) const RESOURCES_LIST: &str = "resources/list";
    pub(crate) const RESOURCES_TEMPLATES_LIST: &str = "resources/templates/list";
    pub(crate) const RESOURCES_READ: &str = "resources/read";
    pub(crate) const RESOURCES_SUBSCRIBE: &str = "resources/subscribe";
    pub(crate) const RESOURCES_UNSUBSCRIBE: &str = "resources/unsubscribe";
    pub(crate) const SUBSCRIPTIONS_LISTEN: &str = "subscriptions/listen";
    pub(crate) const TOOLS_LIST: &str = "tools/list";
    pub(crate) const TOOLS_CALL: &str = "tools/call";
    pub(crate) const PROMPTS_LIST: &str = "prompts/list";
    pub(crate) const PROMPTS_GET: &str = "prompts/get";
    pub(crate) const COMPLETION_COMPLETE: &str = "completion/complete";
    pub(crate) const LOGGING_SET_LEVEL: &str = "logging/setLevel";

    // A server sends these requests.
    pub(crate) const ELICITATION_CREATE: &str = "elicitation/create";
    pub(crate) const SAMPLING_CREATE_MESSAGE: &str = "sampling/createMessage";
    pub(crate) const ROOTS_LIST: &str = "roots/list";

    // Either side may send this request.
    pub(crate) const PING: &str = "ping";

    // These are notifications.
    #[cfg(feature = "client")]
    pub(crate) const INITIALIZED: &str = "notifications/initialized";
    pub(crate) const CANCELLED: &str = "notifications/cancelled";
    pub(crate) const PROGRESS: &str = "notifications/progress";
    pub(crate) const LOG_MESSAGE: &str = "notifications/message";
    pub(crate) const SUBSCRIPTIONS_ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
}

/// Keys of a message's `_meta` object.
pub(crate) mod meta_key {
    pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    #[cfg(feature = "client")]
    pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
}

#[cfg(test)]
mod tests {
    use super::header::{decode, encode};

    #[test]
    fn any_text_survives_a_header() {
        for text in ["", "plain", " padded ", "Zürich", "two\nlines", "=?base64?YQ==?="] {
            assert_eq!(decode(encode(text).to_str().unwrap()).unwrap(), text);
        }
        assert_eq!(encode("plain"), "plain");
    }

    #[test]
    fn a_malformed_encoded_value_is_refused() {
        assert_eq!(decode("=?base64?!?="), None);
        assert_eq!(decode("=?base64?/w==?="), None);
    }
}
