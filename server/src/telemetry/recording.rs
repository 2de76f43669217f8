//! The node's instruments and spans, on the global OpenTelemetry API.

use std::time::SystemTime;

use mcpcast_hub::{Change, Message, TraceContext};
use opentelemetry::context::{FutureExt, WithContext};
use opentelemetry::global::{self, BoxedSpan, BoxedTracer};
use opentelemetry::metrics::{Counter, Histogram, Meter};
use opentelemetry::propagation::Extractor;
use opentelemetry::trace::{
    Span, SpanBuilder, SpanContext, SpanId, SpanKind, TraceContextExt, TraceFlags, TraceId,
};
use opentelemetry::{Context, KeyValue};

use super::request_timer::RequestTimer;
use super::{Readings, gauges};
use crate::protocol::{Request, Revision, TraceField};

/// The buckets of the OpenTelemetry conventions for MCP, and finer ones below them.
const SECONDS: [f64; 17] = [
    0.0002, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0,
    300.0,
];

#[derive(Debug)]
pub(crate) struct Telemetry {
    meter: Meter,
    tracer: BoxedTracer,
    duration: Histogram<f64>,
    lag: Histogram<f64>,
    cache_reads: Counter<u64>,
    refusals: Counter<u64>,
}

impl Telemetry {
    pub(crate) fn new() -> Self {
        let meter = global::meter("mcpcast");
        let seconds = |name, description| {
            let histogram = meter.f64_histogram(name).with_description(description);
            histogram.with_unit("s").with_boundaries(SECONDS.into()).build()
        };
        let counter =
            |name, description| meter.u64_counter(name).with_description(description).build();
        Self {
            tracer: global::tracer("mcpcast"),
            duration: seconds(
                "mcp.server.operation.duration",
                "Time from a request to its result.",
            ),
            lag: seconds("mcpcast.delivery.lag", "Time from a publish to this node's fan-out."),
            cache_reads: counter("mcpcast.cache.reads", "Reads of cacheable resources, by result."),
            refusals: counter(
                "mcpcast.http.refusals",
                "HTTP responses with a status of 400 or more.",
            ),
            meter,
        }
    }

    /// Reports what `read` gives whenever metrics are collected. It gives `None` once the node is
    /// gone.
    pub(crate) fn observe(&self, read: impl Fn() -> Option<Readings> + Send + Sync + 'static) {
        gauges::register(&self.meter, read);
    }

    /// Starts timing and tracing a request. `is_declared` says that the server has the tool, prompt
    /// or extension's method that it names. Only then does that name become a label, since clients
    /// could otherwise create any number of them.
    pub(crate) fn begin_request(
        &self,
        request: &Request,
        revision: Revision,
        is_declared: bool,
    ) -> RequestTimer<'_> {
        let parent = parent_context(&request.meta.trace);
        RequestTimer::start(&self.tracer, &parent, &self.duration, request, revision, is_declared)
    }

    /// Runs `work` in the span of a `POST /publish`, which the hub passes on to every node.
    pub(crate) fn in_publish_span<F: Future>(
        &self,
        trace: &[TraceField],
        work: F,
    ) -> WithContext<F> {
        let parent = parent_context(trace);
        let builder = SpanBuilder::from_name("POST /publish").with_kind(SpanKind::Server);
        work.with_context(parent.with_span(builder.start_with_context(&self.tracer, &parent)))
    }

    /// Starts measuring the fan-out of one message, within the trace of its publisher.
    pub(crate) fn begin_fan_out(&self, message: &Message) -> FanOut<'_> {
        let span = message.trace.as_ref().and_then(span_context).map(|publisher| {
            let parent = Context::new().with_remote_span_context(publisher);
            let builder = SpanBuilder::from_name("fan-out").with_kind(SpanKind::Consumer);
            builder.start_with_context(&self.tracer, &parent)
        });
        FanOut { lag: &self.lag, published_at: message.published_at, span }
    }

    pub(crate) fn cache_read(&self, result: &'static str) {
        self.cache_reads.add(1, &[KeyValue::new("result", result)]);
    }

    pub(crate) fn refused(&self, status: u16) {
        self.refusals.add(1, &[KeyValue::new("http.response.status_code", i64::from(status))]);
    }
}

/// The delivery of one hub message to this node's streams.
pub(crate) struct FanOut<'a> {
    lag: &'a Histogram<f64>,
    published_at: Option<SystemTime>,
    span: Option<BoxedSpan>,
}

impl FanOut<'_> {
    pub(crate) fn finish(self, change: &Change, subscribers: usize) {
        if let Some(published_at) = self.published_at {
            self.lag.record(published_at.elapsed().unwrap_or_default().as_secs_f64(), &[]);
        }
        if let Some(mut span) = self.span {
            span.set_attribute(KeyValue::new("mcpcast.subscribers", subscribers as i64));
            if let Change::Resource(uri) = change {
                span.set_attribute(KeyValue::new("mcp.resource.uri", uri.clone()));
            }
        }
    }
}

/// Keeps `work` in the span that is current now, on whichever task it runs.
pub(crate) fn in_current_span<F: Future>(work: F) -> WithContext<F> {
    work.with_current_context()
}

/// The context that a client sent, or else the current one.
fn parent_context(trace: &[TraceField]) -> Context {
    struct Fields<'a>(&'a [TraceField]);

    impl Extractor for Fields<'_> {
        fn get(&self, key: &str) -> Option<&str> {
            self.0.iter().find(|field| field.name == key).map(|field| field.value.as_str())
        }

        fn keys(&self) -> Vec<&str> {
            self.0.iter().map(|field| field.name).collect()
        }
    }

    if trace.is_empty() {
        return Context::current();
    }
    global::get_text_map_propagator(|propagator| propagator.extract(&Fields(trace)))
}

/// The hub always carries W3C trace context, whichever propagator the application has installed.
fn span_context(trace: &TraceContext) -> Option<SpanContext> {
    let mut fields = trace.traceparent().split('-').skip(1);
    let trace_id = TraceId::from_hex(fields.next()?).ok()?;
    let span_id = SpanId::from_hex(fields.next()?).ok()?;
    let flags = TraceFlags::new(u8::from_str_radix(fields.next()?, 16).ok()?);
    let state = trace.tracestate().parse().unwrap_or_default();
    Some(SpanContext::new(trace_id, span_id, flags, true, state))
}
