//! The OpenTelemetry SDK and the logger. The library calls only the global API.

pub mod logs;
mod scrape;

use std::collections::HashMap;
use std::env;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use opentelemetry::{Key, KeyValue, global};
use opentelemetry_otlp::{
    MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use reqwest::header::HeaderMap;
use tokio::net::TcpListener;

const CANNOT_EXPORT: &str =
    "cannot set up OTLP, which needs valid OTEL_* variables and the system's CA certificates";

/// The providers that were installed. If nothing is configured there are none, which costs nothing.
#[derive(Debug)]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

impl Telemetry {
    /// Installs what the `OTEL_*` variables ask for, and serves `/metrics` on `scrapes`.
    ///
    /// Instruments that were made earlier stay silent, so this comes before the server is built.
    pub fn start(scrapes: Option<TcpListener>) -> Result<Self> {
        let mut telemetry = Self::traces_only()?;
        let pushes = exports("METRICS")?;
        if pushes.is_none() && scrapes.is_none() {
            return Ok(telemetry);
        }
        let mut provider = SdkMeterProvider::builder().with_resource(resource());
        if let Some(protocol) = pushes {
            let exporter = MetricExporter::builder()
                .with_http()
                .with_http_client(export_client("METRICS").context(CANNOT_EXPORT)?)
                .with_protocol(protocol)
                .build();
            provider = provider.with_periodic_exporter(exporter.context(CANNOT_EXPORT)?);
        }
        if let Some(listener) = scrapes {
            provider = provider.with_reader(scrape::serve(listener)?);
        }
        global::set_meter_provider(telemetry.metrics.insert(provider.build()).clone());
        Ok(telemetry)
    }

    /// Installs only tracing, for a command that ends too soon for metrics to mean anything.
    pub fn traces_only() -> Result<Self> {
        let mut traces = None;
        if let Some(protocol) = exports("TRACES")? {
            let exporter = SpanExporter::builder()
                .with_http()
                .with_http_client(export_client("TRACES").context(CANNOT_EXPORT)?)
                .with_protocol(protocol)
                .build()
                .context(CANNOT_EXPORT)?;
            let provider = SdkTracerProvider::builder()
                .with_resource(resource())
                .with_batch_exporter(exporter);
            global::set_text_map_propagator(TraceContextPropagator::new());
            global::set_tracer_provider(traces.insert(provider.build()).clone());
        }
        Ok(Self { traces, metrics: None })
    }

    /// Sends what is still buffered.
    pub async fn finish(self) {
        let traces =
            self.traces.map(|traces| tokio::task::spawn_blocking(move || traces.shutdown()));
        let metrics =
            self.metrics.map(|meters| tokio::task::spawn_blocking(move || meters.shutdown()));
        for flush in traces.into_iter().chain(metrics) {
            if let Ok(Err(error)) = flush.await {
                tracing::warn!(%error, "some telemetry was not sent");
            }
        }
    }
}

/// Adds the current trace, if there is one, to an outgoing request.
pub fn propagate(headers: &mut HeaderMap) {
    let mut fields = HashMap::new();
    global::get_text_map_propagator(|propagator| propagator.inject(&mut fields));
    fields.retain(|_, value: &mut String| !value.is_empty());
    headers.extend(HeaderMap::try_from(&fields).unwrap_or_default());
}

/// How `signal`, which is `TRACES` or `METRICS`, is to be sent over OTLP, if at all.
fn exports(signal: &str) -> Result<Option<Protocol>> {
    let otlp = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let wanted = match variable(&format!("OTEL_{signal}_EXPORTER")) {
        _ if variable("OTEL_SDK_DISABLED").is_some_and(|flag| flag == "true") => false,
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => otlp("ENDPOINT").is_some(),
    };
    // Left to itself the exporter prefers JSON, which is not the standard's default.
    match otlp("PROTOCOL").as_deref() {
        _ if !wanted => Ok(None),
        None | Some("http/protobuf") => Ok(Some(Protocol::HttpBinary)),
        Some("http/json") => Ok(Some(Protocol::HttpJson)),
        Some(_) => bail!(
            "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json. gRPC is not \
             supported: use the collector's HTTP port, usually 4318"
        ),
    }
}

/// Makes the HTTP client that sends `signal`. The exporter's own would need a process-wide TLS
/// provider, and the exporter applies its timeout only to its own.
fn export_client(signal: &str) -> Result<reqwest::blocking::Client> {
    let millis = |name: &str| variable(name)?.parse().ok();
    let timeout = millis(&format!("OTEL_EXPORTER_OTLP_{signal}_TIMEOUT"))
        .or_else(|| millis("OTEL_EXPORTER_OTLP_TIMEOUT"))
        .map_or(opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis);
    let builder = reqwest::blocking::Client::builder()
        .tls_backend_preconfigured(mcpcast_tls::http_config(true)?)
        .timeout(timeout);
    // A blocking client cannot be built on a thread of the async runtime.
    match std::thread::spawn(|| builder.build()).join() {
        Ok(client) => Ok(client?),
        Err(panic) => std::panic::resume_unwind(panic),
    }
}

/// Reads an environment variable in lower case. An empty one counts as absent.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty()).map(|value| value.to_ascii_lowercase())
}

/// Describes this service from the environment, with defaults for what that leaves out.
fn resource() -> Resource {
    // Without an instance id, the counters that several nodes push would overwrite each other.
    static INSTANCE: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().to_string());
    let detected = Resource::builder().build();
    let defaults = [
        ("service.name", "mcpcast"),
        ("service.version", env!("CARGO_PKG_VERSION")),
        ("service.instance.id", INSTANCE.as_str()),
    ];
    let missing = defaults.into_iter().filter(|(key, _)| {
        detected
            .get(&Key::new(*key))
            .is_none_or(|value| value.as_str().starts_with("unknown_service"))
    });
    Resource::builder()
        .with_attributes(missing.map(|(key, value)| KeyValue::new(key, value)))
        .build()
}
