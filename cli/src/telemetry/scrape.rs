//! Serves `/metrics` for Prometheus, on an address of its own.

use anyhow::Result;
use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;

/// Serves `/metrics` for the life of the process. Add the returned reader to the meter provider.
pub fn serve(listener: TcpListener) -> Result<PrometheusExporter> {
    let registry = Registry::new();
    let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone());
    let reader = exporter.scope_info_enabled(false).build()?;
    let metrics = async move || match TextEncoder.encode_to_string(&registry.gather()) {
        Ok(text) => Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route("/metrics", get(metrics))).into_future(),
    );
    Ok(reader)
}
