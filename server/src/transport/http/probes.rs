//! `/healthz` and `/readyz`, which balancers and orchestrators ask.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use serde_json::{Value, json};

use crate::admission::{Health, Shutdown};
use crate::subscriptions::Subscriptions;

#[derive(Clone)]
pub(crate) struct Probes {
    pub(crate) subscriptions: Arc<Subscriptions>,
    pub(crate) shutdown: Arc<Shutdown>,
    pub(crate) health: Arc<Health>,
}

impl Probes {
    pub(crate) fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let router = Router::new().route("/healthz", get(health)).route("/readyz", get(readiness));
        router.with_state(self)
    }

    /// An outage of the hub does not make a node unready. Every node has it at the same time, and
    /// taking them all out of service would also stop the reads that need no hub.
    pub(crate) fn is_ready(&self) -> bool {
        self.subscriptions.has_connected() && !self.shutdown.is_draining()
    }

    fn report(&self, status: &str) -> Json<Value> {
        let hub = if self.subscriptions.is_connected() { "connected" } else { "unreachable" };
        let mut report = json!({ "status": status, "hub": hub });
        let problems = self.health.problems();
        if !problems.is_empty() {
            report["problems"] = json!(problems);
        }
        Json(report)
    }
}

async fn health(State(probes): State<Probes>) -> Json<Value> {
    probes.report("ok")
}

async fn readiness(State(probes): State<Probes>) -> (StatusCode, Json<Value>) {
    if probes.is_ready() {
        return (StatusCode::OK, probes.report("ready"));
    }
    let status = if probes.shutdown.is_draining() { "draining" } else { "starting" };
    (StatusCode::SERVICE_UNAVAILABLE, probes.report(status))
}
