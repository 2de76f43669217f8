use std::sync::Arc;

/// A [W3C trace context](https://www.w3.org/TR/trace-context/): the span that published a message.
///
/// ```
/// use mcpcast_hub::TraceContext;
///
/// let traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
/// let trace = TraceContext::new(traceparent, "vendor=value").unwrap();
/// assert_eq!((trace.traceparent(), trace.tracestate()), (traceparent, "vendor=value"));
/// assert_eq!(TraceContext::new("00-not-a-trace", ""), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceContext {
    /// The `traceparent`, which has a fixed length, followed by the `tracestate`.
    headers: Arc<str>,
}

const TRACEPARENT_LENGTH: usize = 55;

impl TraceContext {
    /// Creates a context from the two headers, or returns `None` if `traceparent` is not a valid
    /// one of version 00. A `tracestate` that holds a line feed is left out.
    pub fn new(traceparent: &str, tracestate: &str) -> Option<Self> {
        let (trace_id, rest) = traceparent.strip_prefix("00-")?.split_once('-')?;
        let (span_id, flags) = rest.split_once('-')?;
        if !(is_id(trace_id, 32) && is_id(span_id, 16) && is_hex(flags, 2)) {
            return None;
        }
        let tracestate = if tracestate.contains('\n') { "" } else { tracestate };
        Some(Self { headers: [traceparent, tracestate].concat().into() })
    }

    /// Returns the `traceparent` header: the version, trace id, span id and flags.
    pub fn traceparent(&self) -> &str {
        &self.headers[..TRACEPARENT_LENGTH]
    }

    /// Returns the `tracestate` header, which is empty if there is none.
    pub fn tracestate(&self) -> &str {
        &self.headers[TRACEPARENT_LENGTH..]
    }

    /// Returns the context of the current OpenTelemetry span, if there is one.
    #[cfg(feature = "telemetry")]
    pub(crate) fn current() -> Option<Self> {
        use opentelemetry::{Context, trace::TraceContextExt};

        Context::map_current(|context| {
            let span = context.span();
            let span = span.span_context();
            if !span.is_valid() {
                return None;
            }
            let traceparent =
                format!("00-{}-{}-{:02x}", span.trace_id(), span.span_id(), span.trace_flags());
            Self::new(&traceparent, &span.trace_state().header())
        })
    }

    #[cfg(not(feature = "telemetry"))]
    pub(crate) fn current() -> Option<Self> {
        None
    }
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The standard forbids an id that is all zeros.
fn is_id(text: &str, length: usize) -> bool {
    is_hex(text, length) && text.bytes().any(|byte| byte != b'0')
}
