//! The official clients use the tools for agents, with each request sent to the next node.

use mcpcast::Revision::{self, V2025_11_25, V2026_07_28};
use mcpcast_testkit::eventually;
use serde_json::json;

use crate::clients::Sdk;
use crate::fixture::{Fixture, NOTE};
use crate::programs::Cluster;
use crate::tool_caller::ToolCaller;

async fn finds_reads_and_waits_for_an_edit(sdk: Sdk, revision: Revision) {
    let fixture = Fixture::new("");
    let mut cluster = Cluster::empty().await;
    fixture.serve_on(&mut cluster).await;
    let mut client = ToolCaller::connect(sdk, revision, cluster.url("/mcp")).await;

    let hits = client.call("search_resources", json!({ "query": "menu" })).await;
    assert!(hits.lines().any(|line| line.starts_with(NOTE)), "{hits}");

    let page = client.call("read_resource", json!({ "uri": NOTE })).await;
    assert!(page.contains("crème brûlée"), "{page}");
    let since = page.lines().last().unwrap().strip_prefix("since: ").unwrap();

    let wait = client.call("wait_for_changes", json!({ "uris": [NOTE], "since": since }));
    let edit = async {
        eventually("a node holds the wait", || holds_a_wait(&cluster)).await;
        fixture.save_note("tarte Tatin");
    };
    let (change, ()) = tokio::join!(wait, edit);
    assert!(change.contains(NOTE) && change.contains("tarte Tatin"), "{change}");
}

/// These clients subscribe to nothing, so any subscription is the wait's.
async fn holds_a_wait(cluster: &Cluster) -> Result<(), &'static str> {
    for node in &cluster.nodes {
        if node.subscriptions().await > 0 {
            return Ok(());
        }
    }
    Err("no node has a subscription")
}

macro_rules! tests {
    ($($name:ident: $sdk:ident, $revision:ident;)*) => {$(
        #[tokio::test]
        async fn $name() {
            finds_reads_and_waits_for_an_edit(Sdk::$sdk, $revision).await;
        }
    )*};
}

tests! {
    typescript_finds_reads_and_waits_for_an_edit_in_a_session: TypeScript, V2025_11_25;
    typescript_finds_reads_and_waits_for_an_edit_with_no_session: TypeScript, V2026_07_28;
    python_finds_reads_and_waits_for_an_edit_in_a_session: Python, V2025_11_25;
    python_finds_reads_and_waits_for_an_edit_with_no_session: Python, V2026_07_28;
    rmcp_finds_reads_and_waits_for_an_edit_in_a_session: Rust, V2025_11_25;
    rmcp_finds_reads_and_waits_for_an_edit_with_no_session: Rust, V2026_07_28;
}
