//! What `mcpcast serve` serves to each client, and what each client must then report.

use std::fs;

use mcpcast::Revision;
use mcpcast_testkit::within;
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::programs::{Cluster, server};

const CONFIG: &str = r#"
publish_token = "for-tests"
folder = [{ path = "docs", uri = "file:///" }]
resource = [
    { uri = "node://0", text = "fixed" },
    { uri = "node://1", text = "fixed" },
    { uri = "node://2", text = "fixed" },
]
"#;

pub const NOTE: &str = "file:///caf%C3%A9%20menu.md";

/// A config file, and a folder with one note in it.
pub struct Fixture {
    dir: TempDir,
}

impl Fixture {
    pub fn new(more_config: &str) -> Self {
        let fixture = Self { dir: TempDir::new().unwrap() };
        fs::create_dir(fixture.dir.path().join("docs")).unwrap();
        fs::write(fixture.config(), [CONFIG, more_config].concat()).unwrap();
        fixture.save_note("crème brûlée");
        fixture
    }

    pub fn config(&self) -> String {
        self.dir.path().join("mcpcast.toml").to_str().unwrap().to_owned()
    }

    pub async fn serve_on(&self, cluster: &mut Cluster) {
        let mut serve = server("mcpcast");
        serve.args(["serve", "--config", &self.config(), "--redis", &cluster.redis_url()]);
        cluster.start_nodes(&mut serve).await;
    }

    /// Replaces the note by a rename, so that no client reads half of it.
    pub fn save_note(&self, text: &str) {
        let draft = self.dir.path().join("draft");
        fs::write(&draft, text).unwrap();
        fs::rename(draft, self.dir.path().join("docs/café menu.md")).unwrap();
    }
}

/// The lines in which a client tells what it does. Every client does the same:
///
/// | Line | When |
/// | --- | --- |
/// | `speaks REVISION` | it has connected |
/// | `read URI TEXT` | for each resource that it lists |
/// | `subscribed` | it has subscribed to them all |
/// | `changed URI TEXT` | it has been notified, and has read the resource again |
pub struct Report {
    pub lines: UnboundedReceiver<String>,
}

impl Report {
    pub async fn lists_reads_and_subscribes(&mut self, revision: Revision) {
        assert_eq!(self.next().await, format!("speaks {revision}"));
        let mut reads = Vec::new();
        for _ in 0..4 {
            reads.push(self.next().await);
        }
        reads.sort();
        assert_eq!(reads[0], format!("read {NOTE} crème brûlée"));
        assert_eq!(reads[1..], [0, 1, 2].map(|index| format!("read node://{index} fixed")));
        assert_eq!(self.next().await, "subscribed");
    }

    pub async fn hears_an_edit(&mut self, fixture: &Fixture) {
        fixture.save_note("tarte Tatin");
        self.skip_to(&format!("changed {NOTE} tarte Tatin")).await;
    }

    /// The client's stream is on one node, so two of these must cross to it.
    pub async fn hears_a_publish_on_each_node(&mut self, cluster: &Cluster) {
        for (index, node) in cluster.nodes.iter().enumerate() {
            let uri = format!("node://{index}");
            let publish = reqwest::Client::new().post(node.url("/publish"));
            let answer = publish.bearer_auth("for-tests").json(&json!({ "uris": [uri] })).send();
            answer.await.unwrap().error_for_status().unwrap();
            self.skip_to(&format!("changed {uri} fixed")).await;
        }
    }

    /// Skips lines until `wanted`, since a stream that opens after the subscriptions may begin with
    /// extra notifications.
    async fn skip_to(&mut self, wanted: &str) {
        within(wanted, async { while self.next().await != wanted {} }).await;
    }

    async fn next(&mut self) -> String {
        within("the client's next line", self.lines.recv()).await.expect("the client ended early")
    }
}
