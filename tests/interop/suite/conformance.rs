//! The official conformance suite against the `conformance` example.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use mcpcast_testkit::within;
use serde::Deserialize;

use crate::programs::{Cluster, Node, SETUP_HINT, command, server};

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance/dist/index.js";

/// What the suite must report for one revision.
struct Requirements {
    revision: &'static str,
    /// How many scenarios the revision requires.
    scored: usize,
    /// The optional scenarios that must pass too.
    unscored: &'static [&'static str],
    /// How many checks pass in all.
    checks: usize,
}

const SESSIONS: Requirements = Requirements {
    revision: "2025-11-25",
    scored: 30,
    unscored: &["json-schema-2020-12", "server-session-lifecycle"],
    checks: 80,
};

const SESSIONLESS: Requirements = Requirements {
    revision: "2026-07-28",
    scored: 37,
    unscored: &[
        "http-custom-header-server-validation",
        "http-header-validation",
        "json-schema-2020-12",
    ],
    checks: 152,
};

/// mcpcast offers neither tasks nor the resuming of a POST's stream. Both are optional, and the
/// suite does not score them.
fn is_not_offered(scenario: &str) -> bool {
    scenario.starts_with("tasks-") || scenario == "server-sse-polling"
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    id: String,
    status: String,
    error_message: Option<String>,
}

impl Requirements {
    async fn are_met_at(&self, url: &str) {
        let results = tempfile::tempdir().unwrap();
        let mut suite = command("node");
        suite.args([SUITE, "server", "--url", url, "--requirements", self.revision]);
        suite.arg("--output-dir").arg(results.path());
        let output = within("the suite to end", suite.output()).await.expect(SETUP_HINT);

        let mut scenarios = read_results(results.path());
        scenarios.retain(|name, _| !is_not_offered(name));
        let mut passed = 0;
        let mut failures = Vec::new();
        for (scenario, checks) in &scenarios {
            assert!(
                checks.iter().any(|check| check.status == "SUCCESS"),
                "{scenario}: {checks:#?}"
            );
            for Check { id, status, error_message } in checks {
                match status.as_str() {
                    "SUCCESS" => passed += 1,
                    "INFO" => {}
                    _ => failures.push(format!("{scenario}: {id}: {status}: {error_message:?}")),
                }
            }
        }
        assert!(failures.is_empty(), "checks failed, warned or were skipped: {failures:#?}");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        for name in self.unscored {
            assert!(scenarios.remove(*name).is_some(), "{name} did not run");
        }
        assert_eq!((scenarios.len(), passed), (self.scored, self.checks));
    }

    async fn are_met_by_one_node(&self) {
        let node = Node::start(&mut server("examples/conformance")).await;
        self.are_met_at(&node.url("/mcp")).await;
    }

    async fn are_met_by_three_nodes(&self) {
        let mut cluster = Cluster::empty().await;
        let mut example = server("examples/conformance");
        cluster.start_nodes(example.env("MCPCAST_REDIS", cluster.redis_url())).await;
        self.are_met_at(&cluster.url("/mcp")).await;
    }
}

/// Reads the checks of each scenario, from folders named `server-SCENARIO-TIMESTAMP`.
fn read_results(results: &Path) -> BTreeMap<String, Vec<Check>> {
    let read = |folder: fs::DirEntry| {
        let name = folder.file_name().into_string().unwrap();
        let scenario = &name["server-".len()..name.len() - "-2026-07-28T00-00-00-000Z".len()];
        let checks = fs::read(folder.path().join("checks.json")).unwrap();
        (scenario.to_owned(), serde_json::from_slice(&checks).unwrap())
    };
    fs::read_dir(results).unwrap().map(Result::unwrap).map(read).collect()
}

#[tokio::test]
async fn one_node_conforms_to_2025_11_25() {
    SESSIONS.are_met_by_one_node().await;
}

#[tokio::test]
async fn one_node_conforms_to_2026_07_28() {
    SESSIONLESS.are_met_by_one_node().await;
}

#[tokio::test]
async fn three_nodes_conform_to_2025_11_25() {
    SESSIONS.are_met_by_three_nodes().await;
}

#[tokio::test]
async fn three_nodes_conform_to_2026_07_28() {
    SESSIONLESS.are_met_by_three_nodes().await;
}
