//! Traces and metrics, as a collector and Prometheus receive them.

use std::collections::HashSet;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::routing::post;
use axum::{Json, Router};
use mcpcast_testkit::{Redis, eventually};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{Node, Workdir, banner_url, mock, run_to_end};

/// An OTLP receiver.
struct Collector {
    url: String,
    exports: Arc<Mutex<Vec<Value>>>,
}

impl Collector {
    async fn start() -> Self {
        let exports = Arc::<Mutex<Vec<Value>>>::default();
        let kept = exports.clone();
        let keep = async move |Json(export)| {
            kept.lock().push(export);
            Json(json!({}))
        };
        Self { url: mock(Router::new().route("/v1/{signal}", post(keep))).await, exports }
    }

    /// Makes `command` export to this collector, under the name `service`.
    fn attach<'a>(&self, command: &'a mut Command, service: &str) -> &'a mut Command {
        command.envs([
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*self.url),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
            ("OTEL_BSP_SCHEDULE_DELAY", "20"),
            ("OTEL_SERVICE_NAME", service),
        ])
    }

    /// The services that sent a span of this trace.
    fn services_in(&self, trace: &str) -> HashSet<String> {
        let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let batches: Vec<_> =
            self.exports.lock().iter().flat_map(|export| items(&export["resourceSpans"])).collect();
        let in_trace = |batch: &&Value| {
            let mut spans =
                items(&batch["scopeSpans"]).into_iter().flat_map(|scope| items(&scope["spans"]));
            spans.any(|span| span["traceId"] == trace)
        };
        (batches.iter().filter(in_trace))
            .flat_map(|batch| items(&batch["resource"]["attributes"]))
            .filter(|attribute| attribute["key"] == "service.name")
            .map(|attribute| attribute["value"]["stringValue"].as_str().unwrap().to_owned())
            .collect()
    }
}

#[tokio::test]
async fn one_trace_runs_from_a_publisher_to_the_fan_out_on_each_node() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    let collector = Collector::start().await;
    let start = async |name| {
        let mut serve = workdir.command(&["serve", "docs", "--redis", &redis.url()]);
        let node =
            Node::start(collector.attach(&mut serve, name).env("MCPCAST_PUBLISH_TOKEN", "p")).await;
        let notifications = node.listen(&["file:///a"]).await;
        (node, notifications)
    };
    let (first, _first_stream) = start("first").await;
    let _second = start("second").await;
    let redis_url = redis.url();
    let ways = [&["--redis", &redis_url][..], &["--url", &first.url, "--token", "p"]];
    for (way, trace) in ways.into_iter().zip(["1a".repeat(16), "2b".repeat(16)]) {
        let mut publish = workdir.command(&["publish", "file:///a"]);
        publish.args(way).env("TRACEPARENT", format!("00-{trace}-00f067aa0ba902b7-01"));
        assert_eq!(run_to_end(collector.attach(&mut publish, "publisher")).await.code, 0);
        let all = || async { Some(collector.services_in(&trace)).filter(|all| all.len() == 3) };
        let services = eventually("three processes report the trace", all).await;
        assert_eq!(services, ["publisher", "first", "second"].map(String::from).into());
    }
}

#[tokio::test]
async fn an_endpoint_alone_gets_protobuf_traces_and_metrics_before_a_node_exits() {
    let (sent, mut received) = tokio::sync::mpsc::unbounded_channel();
    let keep = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        sent.send((uri, headers, String::from_utf8_lossy(&body).into_owned())).unwrap();
    };
    let workdir = Workdir::new();
    let collector = mock(Router::new().fallback(keep)).await;
    let mut serve = workdir.command(&["serve", "docs"]);
    let mut node = Node::start(serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector)).await;
    node.names().await;
    assert!(node.process.terminate().await.success());

    let mut paths = HashSet::new();
    while let Ok((uri, headers, body)) = received.try_recv() {
        assert_eq!(headers["content-type"], "application/x-protobuf");
        assert!(body.contains("mcp.method.name") && body.contains("service.instance.id"));
        paths.insert(uri.to_string());
    }
    assert_eq!(paths, ["/v1/traces", "/v1/metrics"].map(String::from).into());
}

#[tokio::test]
async fn promtool_accepts_the_metrics_and_no_label_holds_a_uri() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    let node =
        workdir.serve(&["docs", "--metrics-listen", "127.0.0.1:0", "--redis", &redis.url()]).await;
    let mut notifications = node.listen(&["file:///private"]).await;
    assert!(node.is_not_found("file:///private").await);
    workdir.write("docs/private", "1");
    notifications.wait_for(&["file:///private"]).await;
    node.text("file:///private").await;

    let url = banner_url(&node.process.stderr, "/metrics").await + "/metrics";
    let metrics = reqwest::get(url).await.unwrap().text().await.unwrap();
    assert!(metrics.contains("mcp_server_operation_duration_seconds_bucket"), "{metrics}");
    assert!(!metrics.contains("private"), "{metrics}");
    assert_eq!(reqwest::get(format!("{}/metrics", node.url)).await.unwrap().status(), 404);

    let scraped = std::fs::File::open(workdir.write("scraped", metrics).path("scraped")).unwrap();
    let checked =
        run_to_end(Command::new("promtool").args(["check", "metrics"]).stdin(scraped)).await;
    assert_eq!(checked.code, 0, "{checked:?}");
}
