//! The official clients against `mcpcast serve`, over each transport with and without a session.

use mcpcast::Revision::{self, V2024_11_05, V2025_11_25, V2026_07_28};
use mcpcast_testkit::{built_program, within};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::fixture::{Fixture, Report};
use crate::programs::{Cluster, follow_log, start_client};
use crate::{issuer, rust_client};

#[derive(Clone, Copy)]
pub enum Sdk {
    TypeScript,
    Python,
    Rust,
}

/// A running client. It disconnects once its report is dropped.
struct Client {
    report: Report,
    task: JoinHandle<()>,
}

impl Client {
    /// `target` is a transport (`http`, `sse`, `stdio` or `oauth`), followed by its arguments.
    fn start(sdk: Sdk, revision: Revision, target: &[&str]) -> Self {
        let (lines, report) = mpsc::unbounded_channel();
        let script = |interpreter, path| start_client(interpreter, path, revision, target);
        let task = match sdk {
            Sdk::TypeScript => tokio::spawn(relay(script("node", "clients/typescript.js"), lines)),
            Sdk::Python => tokio::spawn(relay(script("python3", "clients/python.py"), lines)),
            Sdk::Rust => tokio::spawn(rust_client::run(revision, target[1].to_owned(), lines)),
        };
        Self { report: Report { lines: report }, task }
    }

    async fn assert_follows_changes(
        mut self,
        fixture: &Fixture,
        cluster: Option<&Cluster>,
        revision: Revision,
    ) {
        self.report.lists_reads_and_subscribes(revision).await;
        self.report.hears_an_edit(fixture).await;
        if let Some(cluster) = cluster {
            self.report.hears_a_publish_on_each_node(cluster).await;
        }
        drop(self.report);
        within("the client to disconnect", self.task).await.unwrap();
    }
}

/// Forwards a script's output until the report is dropped. Then it closes the script's input, which
/// makes the script exit.
async fn relay(mut script: Child, report: mpsc::UnboundedSender<String>) {
    let log = follow_log(&mut script);
    let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
    let forward = async {
        while let Some(line) = lines.next_line().await.unwrap() {
            // This fails once the test has dropped the report.
            let _ = report.send(line);
        }
    };
    tokio::select! { () = forward => {}, () = report.closed() => {} }
    assert!(script.wait().await.unwrap().success(), "the client failed");
    assert!(!log.await.unwrap().contains("panicked"), "the server that it started panicked");
}

async fn through_three_nodes(sdk: Sdk, revision: Revision, transport: &str, path: &str) {
    let fixture = Fixture::new("");
    let mut cluster = Cluster::empty().await;
    fixture.serve_on(&mut cluster).await;
    let client = Client::start(sdk, revision, &[transport, &cluster.url(path)]);
    client.assert_follows_changes(&fixture, Some(&cluster), revision).await;
}

async fn streamable_http(sdk: Sdk, revision: Revision) {
    through_three_nodes(sdk, revision, "http", "/mcp").await;
}

async fn http_and_sse(sdk: Sdk, revision: Revision) {
    through_three_nodes(sdk, revision, "sse", "/sse").await;
}

async fn stdio(sdk: Sdk, revision: Revision) {
    let fixture = Fixture::new("");
    let binary = built_program("mcpcast");
    let serve =
        ["stdio", binary.to_str().unwrap(), "serve", "--stdio", "--config", &fixture.config()];
    Client::start(sdk, revision, &serve).assert_follows_changes(&fixture, None, revision).await;
}

/// The client knows only its own credentials: the server's challenge must lead it to the issuer.
async fn with_a_jwt(sdk: Sdk, revision: Revision) {
    let mut cluster = Cluster::empty().await;
    let url = cluster.url("/mcp");
    let name = issuer::start(&url).await;
    let fixture = Fixture::new(&format!("[jwt]\nissuer = '{name}'\naudience = '{url}'"));
    fixture.serve_on(&mut cluster).await;
    for node in &cluster.nodes {
        assert_eq!(reqwest::get(node.url("/sse")).await.unwrap().status(), 401);
    }
    let target = ["oauth", &url, &name, issuer::CLIENT_ID, issuer::CLIENT_SECRET];
    Client::start(sdk, revision, &target)
        .assert_follows_changes(&fixture, Some(&cluster), revision)
        .await;
}

macro_rules! follows_changes {
    ($($name:ident: $scenario:ident($sdk:ident, $revision:ident);)*) => {$(
        #[tokio::test]
        async fn $name() {
            $scenario(Sdk::$sdk, $revision).await;
        }
    )*};
}

follows_changes! {
    typescript_follows_three_nodes_in_a_session: streamable_http(TypeScript, V2025_11_25);
    typescript_follows_three_nodes_with_no_session: streamable_http(TypeScript, V2026_07_28);
    typescript_follows_three_nodes_over_http_and_sse: http_and_sse(TypeScript, V2024_11_05);
    typescript_follows_three_nodes_with_a_jwt_in_a_session: with_a_jwt(TypeScript, V2025_11_25);
    typescript_follows_three_nodes_with_a_jwt_and_no_session: with_a_jwt(TypeScript, V2026_07_28);
    typescript_follows_stdio_in_a_session: stdio(TypeScript, V2025_11_25);
    typescript_follows_stdio_with_no_session: stdio(TypeScript, V2026_07_28);
    python_follows_three_nodes_in_a_session: streamable_http(Python, V2025_11_25);
    python_follows_three_nodes_with_no_session: streamable_http(Python, V2026_07_28);
    python_follows_three_nodes_over_http_and_sse: http_and_sse(Python, V2025_11_25);
    python_follows_stdio_in_a_session: stdio(Python, V2025_11_25);
    python_follows_stdio_with_no_session: stdio(Python, V2026_07_28);
    rmcp_follows_three_nodes_in_a_session: streamable_http(Rust, V2025_11_25);
    rmcp_follows_three_nodes_with_no_session: streamable_http(Rust, V2026_07_28);
}
