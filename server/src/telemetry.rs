//! Traces and metrics, through the global OpenTelemetry API. Without an SDK they cost next to
//! nothing. No URI, subject or tenant is ever a metric's label.

use std::borrow::Cow;
use std::sync::Weak;
use std::time::{Instant, SystemTime};

use opentelemetry::global::{self, BoxedSpan, BoxedTracer};
use opentelemetry::metrics::{Counter, Histogram, Meter};
use opentelemetry::propagation::Extractor;
use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};

use crate::Revision;
use crate::protocol::{Call, Failure, Request};
use crate::server::Node;

/// The buckets of the OpenTelemetry conventions for MCP, and finer ones below them.
const SECONDS: [f64; 17] = [
    0.0002, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0,
    300.0,
];

#[derive(Debug)]
pub(crate) struct Telemetry {
    tracer: BoxedTracer,
    duration: Histogram<f64>,
    lag: Histogram<f64>,
    cache: Counter<u64>,
    refusals: Counter<u64>,
}

impl Telemetry {
    pub(crate) fn new(node: &Weak<Node>) -> Self {
        let meter = global::meter("mcpcast");
        observe(&meter, node);
        let seconds = |name, description| {
            let histogram = meter.f64_histogram(name).with_description(description);
            histogram.with_unit("s").with_boundaries(SECONDS.into()).build()
        };
        let counter = |name, text| meter.u64_counter(name).with_description(text).build();
        Self {
            tracer: global::tracer("mcpcast"),
            duration: seconds(
                "mcp.server.operation.duration",
                "Time from a request to its result.",
            ),
            lag: seconds("mcpcast.delivery.lag", "Time from a publish to this node's fan-out."),
            cache: counter("mcpcast.cache.reads", "Reads of cacheable resources, by result."),
            refusals: counter(
                "mcpcast.http.refusals",
                "HTTP responses with a status of 400 or more.",
            ),
        }
    }

    /// Starts timing and tracing a request.
    pub(crate) fn begin(
        &self,
        node: &Node,
        request: &Request,
        revision: Revision,
    ) -> Operation<'_> {
        // Only names that the server knows become labels, or clients could create any number.
        let method = match request.method {
            Cow::Borrowed(known) => known,
            Cow::Owned(_) => "_OTHER",
        };
        let named = match &request.call {
            Ok(Call::Tool { name, .. }) if node.registry.tools.contains_key(name) => {
                Some(KeyValue::new("gen_ai.tool.name", name.clone()))
            }
            Ok(Call::Prompt { name, .. }) if node.registry.prompts.contains_key(name) => {
                Some(KeyValue::new("gen_ai.prompt.name", name.clone()))
            }
            _ => None,
        };
        let parent = parent(&request.meta.trace);
        let builder = SpanBuilder::from_name(method).with_kind(SpanKind::Server);
        let mut span = builder.start_with_context(&self.tracer, &parent);
        if span.is_recording() {
            describe(&mut span, request, named.as_ref());
        }
        let trace = span.span_context().is_valid().then(|| parent.with_span(span));
        let (duration, outcome) = (&self.duration, Outcome::Cancelled);
        Operation { duration, started: Instant::now(), method, revision, named, trace, outcome }
    }

    /// Starts the span of a `POST /publish`, which the hub passes on to every node.
    pub(crate) fn publish(&self, trace: &[(&'static str, String)]) -> Context {
        let parent = parent(trace);
        let builder = SpanBuilder::from_name("POST /publish").with_kind(SpanKind::Server);
        parent.with_span(builder.start_with_context(&self.tracer, &parent))
    }

    /// Starts the span of one message's fan-out, within the trace of its publisher.
    pub(crate) fn fan_out(&self, publisher: &mcpcast_hub::TraceContext) -> BoxedSpan {
        let parent = parent(&[
            ("traceparent", publisher.traceparent().into()),
            ("tracestate", publisher.tracestate().into()),
        ]);
        let builder = SpanBuilder::from_name("fan-out").with_kind(SpanKind::Consumer);
        builder.start_with_context(&self.tracer, &parent)
    }

    pub(crate) fn delivered(&self, published_at: SystemTime) {
        self.lag.record(published_at.elapsed().unwrap_or_default().as_secs_f64(), &[]);
    }

    pub(crate) fn cache_read(&self, result: &'static str) {
        self.cache.add(1, &[KeyValue::new("result", result)]);
    }

    pub(crate) fn refused(&self, status: u16) {
        self.refusals.add(1, &[KeyValue::new("http.response.status_code", i64::from(status))]);
    }
}

/// A request being served. It is recorded when dropped, so one that is abandoned counts too.
pub(crate) struct Operation<'a> {
    duration: &'a Histogram<f64>,
    started: Instant,
    method: &'static str,
    revision: Revision,
    named: Option<KeyValue>,
    /// The context for the handler to run in, if anything is being traced.
    pub(crate) trace: Option<Context>,
    pub(crate) outcome: Outcome,
}

pub(crate) enum Outcome {
    Done,
    Cancelled,
    ToolError,
    Failed(Failure),
}

impl Drop for Operation<'_> {
    fn drop(&mut self) {
        let seconds = self.started.elapsed().as_secs_f64();
        let labels = [
            KeyValue::new("mcp.method.name", self.method),
            KeyValue::new("mcp.protocol.version", self.revision.as_str()),
        ];
        if let (Outcome::Done, None, None) = (&self.outcome, &self.named, &self.trace) {
            return self.duration.record(seconds, &labels);
        }
        let mut labels = Vec::from(labels);
        labels.extend(self.named.take());
        let (error_type, status) = match &self.outcome {
            Outcome::Done => (None, Status::Unset),
            Outcome::Cancelled => (Some("cancelled".to_owned()), Status::Unset),
            Outcome::ToolError => (Some("tool_error".to_owned()), Status::error("")),
            Outcome::Failed(failure) => {
                let code = failure.fault().code(self.revision).to_string();
                labels.push(KeyValue::new("rpc.response.status_code", code.clone()));
                (Some(code), Status::error(failure.message().to_owned()))
            }
        };
        labels.extend(error_type.map(|kind| KeyValue::new("error.type", kind)));
        self.duration.record(seconds, &labels);
        if let Some(span) = self.trace.as_ref().map(Context::span) {
            span.set_attributes(labels);
            span.set_status(status);
            span.end();
        }
    }
}

fn describe(span: &mut BoxedSpan, request: &Request, named: Option<&KeyValue>) {
    let id = request.id.json().trim_matches('"');
    span.set_attribute(KeyValue::new("jsonrpc.request.id", id.to_owned()));
    if let Some(named) = named {
        span.update_name(format!("{} {}", request.method, named.value));
    }
    match &request.call {
        Ok(Call::Read { uri, .. } | Call::Subscribe { uri } | Call::Unsubscribe { uri }) => {
            span.set_attribute(KeyValue::new("mcp.resource.uri", uri.clone()));
        }
        Ok(Call::Tool { .. }) => {
            span.set_attribute(KeyValue::new("gen_ai.operation.name", "execute_tool"));
        }
        _ => {}
    }
}

fn parent(trace: &[(&'static str, String)]) -> Context {
    struct Fields<'a>(&'a [(&'static str, String)]);

    impl Extractor for Fields<'_> {
        fn get(&self, key: &str) -> Option<&str> {
            self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| value.as_str())
        }

        fn keys(&self) -> Vec<&str> {
            self.0.iter().map(|(name, _)| *name).collect()
        }
    }

    if trace.is_empty() {
        return Context::current();
    }
    global::get_text_map_propagator(|propagator| propagator.extract(&Fields(trace)))
}

/// Registers the metrics that are read off the node when they are collected.
fn observe(meter: &Meter, node: &Weak<Node>) {
    type Reading = (&'static str, &'static str, fn(&Node) -> usize);
    let gauges: [Reading; 5] = [
        ("mcpcast.streams", "Open notification streams.", |it| it.fanout.index.lock().streams()),
        ("mcpcast.subscriptions", "Subscriptions of open streams.", |it| {
            it.fanout.index.lock().watches()
        }),
        ("mcpcast.requests.active", "Requests in flight.", |it| it.load.requests()),
        ("mcpcast.cache.bytes", "Size of the read cache.", |it| it.cache.lock().size()),
        ("mcpcast.hub.connected", "1 while the hub is reachable.", |it| {
            it.fanout.is_connected().into()
        }),
    ];
    let counters: [Reading; 4] = [
        ("mcpcast.notifications.sent", "Notifications written to streams.", |it| {
            it.fanout.index.lock().counts.sent
        }),
        ("mcpcast.notifications.merged", "Changes merged into one still pending.", |it| {
            it.fanout.index.lock().counts.merged
        }),
        ("mcpcast.notifications.replayed", "Notifications owed to resumed sessions.", |it| {
            it.fanout.index.lock().counts.replayed
        }),
        ("mcpcast.hub.gaps", "Times that messages may have been missed.", |it| {
            it.fanout.index.lock().counts.gaps
        }),
    ];
    let callback = |read: fn(&Node) -> usize| {
        let node = node.clone();
        move |observer: &dyn opentelemetry::metrics::AsyncInstrument<u64>| {
            node.upgrade().inspect(|node| observer.observe(read(node) as u64, &[]));
        }
    };
    for (name, text, read) in gauges {
        meter
            .u64_observable_gauge(name)
            .with_description(text)
            .with_callback(callback(read))
            .build();
    }
    for (name, text, read) in counters {
        meter
            .u64_observable_counter(name)
            .with_description(text)
            .with_callback(callback(read))
            .build();
    }
}
