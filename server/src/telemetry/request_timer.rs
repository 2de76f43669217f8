//! The duration and the span of one request.

use std::borrow::Cow;
use std::future::poll_fn;
use std::time::Instant;

use futures_util::FutureExt;
use opentelemetry::global::{BoxedSpan, BoxedTracer};
use opentelemetry::metrics::Histogram;
use opentelemetry::trace::{Span, SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};

use super::RequestOutcome;
use crate::protocol::{Call, FailureKind, Request, Revision};

/// Records its request when it is dropped, so that one which is abandoned counts too.
pub(crate) struct RequestTimer<'a> {
    duration: &'a Histogram<f64>,
    started: Instant,
    method: Cow<'static, str>,
    revision: Revision,
    /// The label for the name of the tool or prompt.
    name: Option<KeyValue>,
    /// The context for the handler to run in, if anything is being traced.
    trace: Option<Context>,
    /// It stays `None` for a request that is abandoned.
    outcome: Option<RequestOutcome>,
}

impl<'a> RequestTimer<'a> {
    pub(super) fn start(
        tracer: &BoxedTracer,
        parent: &Context,
        duration: &'a Histogram<f64>,
        request: &Request,
        revision: Revision,
        is_declared: bool,
    ) -> Self {
        let method = match &request.method {
            Cow::Owned(_) if !is_declared => Cow::Borrowed("_OTHER"),
            known => known.clone(),
        };
        let name = match &request.call {
            Ok(Call::Tool { name, .. }) if is_declared => {
                Some(KeyValue::new("gen_ai.tool.name", name.clone()))
            }
            Ok(Call::Prompt { name, .. }) if is_declared => {
                Some(KeyValue::new("gen_ai.prompt.name", name.clone()))
            }
            _ => None,
        };
        let builder = SpanBuilder::from_name(method.clone()).with_kind(SpanKind::Server);
        let mut span = builder.start_with_context(tracer, parent);
        if span.is_recording() {
            describe(&mut span, request, name.as_ref());
        }
        let trace = span.span_context().is_valid().then(|| parent.with_span(span));
        Self { duration, started: Instant::now(), method, revision, name, trace, outcome: None }
    }

    /// Makes the request's span the current one whenever `work` runs.
    pub(crate) fn in_span<F: Future + Unpin>(
        &self,
        mut work: F,
    ) -> impl Future<Output = F::Output> + Unpin {
        poll_fn(move |task| {
            let _attached = self.trace.clone().map(Context::attach);
            work.poll_unpin(task)
        })
    }

    pub(crate) fn set_outcome(&mut self, outcome: RequestOutcome) {
        self.outcome = Some(outcome);
    }

    /// Adds the labels that say how the request went wrong, if it did, and gives its span's status.
    fn describe_outcome(&self, labels: &mut Vec<KeyValue>) -> Status {
        let mut error_type = |name: String| labels.push(KeyValue::new("error.type", name));
        match &self.outcome {
            Some(RequestOutcome::Done) => Status::Unset,
            Some(RequestOutcome::ToolError) => {
                error_type("tool_error".into());
                Status::error("")
            }
            Some(RequestOutcome::Failed(failure)) if *failure.kind() != FailureKind::Cancelled => {
                let code = failure.kind().code(self.revision).to_string();
                error_type(code.clone());
                labels.push(KeyValue::new("rpc.response.status_code", code));
                Status::error(failure.message().to_owned())
            }
            Some(RequestOutcome::Failed(_)) | None => {
                error_type("cancelled".into());
                Status::Unset
            }
        }
    }
}

impl Drop for RequestTimer<'_> {
    fn drop(&mut self) {
        let seconds = self.started.elapsed().as_secs_f64();
        let labels = [
            KeyValue::new("mcp.method.name", std::mem::take(&mut self.method)),
            KeyValue::new("mcp.protocol.version", self.revision.as_str()),
        ];
        // A read that went well has no other label, and is recorded without allocating.
        if let (Some(RequestOutcome::Done), None, None) = (&self.outcome, &self.name, &self.trace) {
            return self.duration.record(seconds, &labels);
        }
        let mut labels = Vec::from(labels);
        labels.extend(self.name.take());
        let status = self.describe_outcome(&mut labels);
        self.duration.record(seconds, &labels);
        if let Some(span) = self.trace.as_ref().map(Context::span) {
            span.set_attributes(labels);
            span.set_status(status);
            span.end();
        }
    }
}

fn describe(span: &mut BoxedSpan, request: &Request, name: Option<&KeyValue>) {
    let id = request.id.json().trim_matches('"');
    span.set_attribute(KeyValue::new("jsonrpc.request.id", id.to_owned()));
    if let Some(name) = name {
        span.update_name(format!("{} {}", request.method, name.value));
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
