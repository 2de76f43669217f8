//! `_meta` and extension capabilities, in both directions, as an MCP App needs them.

use std::time::Duration;

use mcpcast::{CacheScope, Contents, Context, Resource, Tool, ToolResult};

use crate::support::*;

const UI: &str = "io.modelcontextprotocol/ui";

#[tokio::test]
async fn a_handler_sees_the_meta_and_the_clients_extensions_on_any_node() {
    let show = || {
        Tool::new("show", |cx: Context| async move {
            json!({ "tag": cx.meta().get("example.com/tag"), "ui": cx.client_extension(UI) })
        })
    };
    let (_redis, [a, b]) = cluster(|| bare().tool(show())).await;
    let settings = json!({ "mimeTypes": ["text/html;profile=mcp-app"] });
    for era in ERAS {
        let capable =
            a.peer(era).capable_of(json!({ "extensions": { UI: settings } })).begin().await;
        let params = json!({ "name": "show", "_meta": { "example.com/tag": [1] } });
        let result = capable.on(&b).ok("tools/call", params).await;
        assert_eq!(result["structuredContent"], json!({ "tag": [1], "ui": settings }));

        let result = a.connect(era).await.call("show", json!({})).await.result().await;
        assert_eq!(result["structuredContent"], json!({ "tag": null, "ui": null }));
    }
}

#[tokio::test]
async fn a_session_does_not_store_extensions_of_any_size() {
    let capabilities = json!({ "extensions": { UI: { "padding": "x".repeat(9_000) } } });
    let peer = Node::start(bare()).await.peer(LEGACY).capable_of(capabilities);
    assert_says(&peer.initialize().await.error().await["message"], "8192 bytes at most");
}

#[tokio::test]
async fn a_tool_result_carries_its_meta_beside_the_servers() {
    let tool = Tool::new("chart", || async { ToolResult::text("ok").meta("example.com/rows", 3) });
    let node = Node::start(bare().tool(tool)).await;
    for revision in REVISIONS {
        let result = node.connect(revision).await.call("chart", json!({})).await.result().await;
        let mut expected = json!({ "example.com/rows": 3 });
        if revision == MODERN {
            expected["io.modelcontextprotocol/serverInfo"] =
                json!({ "name": "wire", "version": "1.2" });
        }
        assert_eq!(result["_meta"], expected);
    }
}

#[tokio::test]
async fn a_read_has_the_resources_meta_under_that_of_its_contents() {
    let view = Resource::new("ui://view", || async {
        let mut own = Contents::text("<html>");
        own.meta = json!({ "version": 2 }).as_object().cloned();
        vec![own, Contents::text("another").uri("ui://other")]
    });
    let view = view.meta("ui", json!({ "prefersBorder": true })).meta("version", 1);
    let node = Node::start(bare().resource(view)).await;
    let contents = node.modern().read("ui://view").await.result().await["contents"].take();
    assert_eq!(contents[0]["_meta"], json!({ "ui": { "prefersBorder": true }, "version": 2 }));
    assert_eq!(keys(&contents[1]), "mimeType text uri");
    let old = node.connect("2025-03-26").await.read("ui://view").await.result().await;
    assert_eq!(keys(&old["contents"][0]), "mimeType text uri");
}

#[tokio::test]
async fn a_read_that_looked_at_the_meta_is_not_cached() {
    let greeting =
        Resource::new(
            "greeting://it",
            |cx: Context| async move { cx.meta()["locale"].to_string() },
        );
    let greeting = greeting.cache_ttl(Duration::from_secs(60)).cache_scope(CacheScope::Public);
    let peer = Node::start(bare().resource(greeting)).await.modern();
    for locale in ["en", "nb"] {
        let params = json!({ "uri": "greeting://it", "_meta": { "locale": locale } });
        assert_eq!(
            peer.send("resources/read", params).await.text().await,
            json!(locale).to_string()
        );
    }
}
