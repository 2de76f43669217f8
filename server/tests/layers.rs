//! The library's modules depend on one another in one direction.

use std::path::Path;

// This stands in for the library's root, which is all that an extension may import from.
use mcpcast::*;
use mcpcast_testkit::imports_against_layers;

#[path = "../src/extensions/mod.rs"]
mod extensions;

const LAYERS: [&str; 15] = [
    "background",
    "protocol",
    "telemetry",
    "admission",
    "auth",
    "catalog",
    "subscriptions",
    "sessions",
    "dispatch",
    "extensions",
    "console",
    "transport",
    "client",
    "server",
    "fuzzing",
];

#[test]
fn each_module_imports_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lib.rs");
    assert_eq!(imports_against_layers(&root, &LAYERS), [""; 0]);
}

#[tokio::test]
async fn the_shipped_extensions_work_from_outside_the_crate() {
    let builder = Server::builder("outside", "1.0")
        .resource(Resource::new("x://greeting", || async { "hello" }))
        .instructions(extensions::INSTRUCTIONS)
        .merge(extensions::agent_tools());
    let client = builder.build().await.unwrap().client();
    let result = client.call_tool("read_resource", serde_json::json!({ "uri": "x://greeting" }));
    assert!(result.await.unwrap().content[0].as_text().unwrap().starts_with("hello\n\nsince: "));
}
