//! A server without the `validation` feature checks no less than it advertises.

use mcpcast::{Caller, Server, tool};
use serde_json::{Value, json};

#[tool]
fn repeat(text: String, times: u8) -> String {
    text.repeat(times.into())
}

#[tool]
fn limited(#[schemars(range(max = 3))] times: u8) -> String {
    times.to_string()
}

async fn call(server: &Server, arguments: Value) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": "repeat", "arguments": arguments, "_meta": meta });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let mut output = Vec::new();
    let input = request.to_string();
    server.serve_lines(input.as_bytes(), &mut output, Caller::anonymous()).await.unwrap();
    serde_json::from_slice::<Value>(&output).unwrap()["result"].take()
}

#[tokio::test]
async fn the_types_of_a_tools_arguments_are_enforced() {
    let server = Server::builder("minimal", "1.0").tool(repeat).build().await.unwrap();
    let result = call(&server, json!({ "text": "ab", "times": 2 })).await;
    assert_eq!(result["content"][0]["text"], "abab");

    let refused = call(&server, json!({ "text": "ab", "times": 256 })).await;
    assert_eq!(refused["isError"], true);
    let reason = refused["content"][0]["text"].as_str().unwrap();
    assert!(reason.starts_with("Invalid arguments: times:"), "{reason}");
}

#[tokio::test]
async fn a_rule_that_could_not_be_enforced_stops_the_build() {
    let error = Server::builder("minimal", "1.0").tool(limited).build().await.unwrap_err();
    assert!(error.to_string().contains("`validation` feature"), "{error}");
}
