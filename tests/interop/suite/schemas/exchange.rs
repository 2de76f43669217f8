//! An exchange in which the server sends every kind of message that a revision has.

use mcpcast::{Notification, Revision, Server};
use serde_json::json;

use super::recorder::{Recorder, Recording};
use super::showcase;

pub async fn record(revision: Revision) -> Recording {
    let server = showcase::server().await;
    let mut client = Recorder::connect(server.clone(), revision).await;
    if revision.has_sessions() {
        client.result("ping", json!({})).await;
        client.result("logging/setLevel", json!({ "level": "debug" })).await;
        let id = client.start("tools/call", json!({ "name": "asks" })).await;
        client.cancel_when_asked(id).await;
        client.wait_for("notifications/cancelled").await;
    }
    lists(&mut client).await;
    calls(&mut client).await;
    errors(&mut client, revision).await;
    changes(&mut client, &server, revision).await;
    client.recording
}

async fn lists(client: &mut Recorder) {
    for method in ["resources/list", "resources/templates/list", "tools/list", "prompts/list"] {
        let mut page = client.result(method, json!({})).await;
        assert!(page["nextCursor"].is_string(), "{method} has one page");
        while page["nextCursor"].is_string() {
            page = client.result(method, json!({ "cursor": page["nextCursor"] })).await;
        }
    }
}

async fn calls(client: &mut Recorder) {
    for uri in ["show://fixed", "show://items/1", "show://asks/1"] {
        client.result("resources/read", json!({ "uri": uri })).await;
    }
    for name in ["content", "object", "list", "asks", "fails"] {
        let params = json!({ "name": name, "arguments": { "count": 1 } });
        let result = client.result("tools/call", params).await;
        assert_eq!(result["isError"] == true, name == "fails", "{name}: {result}");
    }
    for name in ["content", "asks"] {
        client.result("prompts/get", json!({ "name": name, "arguments": { "count": "1" } })).await;
    }
    for (reference, name) in [
        (json!({ "type": "ref/prompt", "name": "content" }), "count"),
        (json!({ "type": "ref/resource", "uri": "show://items/{id}" }), "id"),
    ] {
        let params = json!({ "ref": reference, "argument": { "name": name, "value": "" } });
        client.result("completion/complete", params).await;
    }
}

async fn errors(client: &mut Recorder, revision: Revision) {
    let not_found = if revision.has_sessions() { -32002 } else { -32602 };
    for (method, params, code) in [
        ("no/such", json!({}), -32601),
        ("resources/read", json!({}), -32602),
        ("resources/read", json!({ "uri": "show://nothing" }), not_found),
        ("resources/read", json!({ "uri": "show://fails" }), -32603),
        ("resources/list", json!({ "cursor": "?" }), -32602),
        ("tools/call", json!({ "name": "nothing" }), -32602),
        ("tools/call", json!({ "name": "refuses" }), 7),
        ("prompts/get", json!({ "name": "content" }), -32602),
    ] {
        assert_eq!(client.error(method, params).await, code, "{method}");
    }
    // Depending on the revision, this is answered with an error or with a failed result.
    client.response("tools/call", json!({ "name": "object", "arguments": { "count": "" } })).await;

    if !revision.has_sessions() {
        assert_eq!(client.error("resources/subscribe", json!({})).await, -32601);
        let meta = client.meta.clone();
        client.meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
        assert_eq!(client.error("tools/call", json!({ "name": "asks" })).await, -32021);
        client.meta["io.modelcontextprotocol/protocolVersion"] = json!("2999-01-01");
        assert_eq!(client.error("tools/list", json!({})).await, -32022);
        client.meta = meta;
    }
}

async fn changes(client: &mut Recorder, server: &Server, revision: Revision) {
    if revision.has_sessions() {
        client.result("resources/subscribe", json!({ "uri": "show://fixed" })).await;
        announce_each_change(client, server).await;
        client.result("resources/unsubscribe", json!({ "uri": "show://fixed" })).await;
    } else {
        let notifications = json!({
            "resourceSubscriptions": ["show://fixed"],
            "resourcesListChanged": true,
            "toolsListChanged": true,
            "promptsListChanged": true,
        });
        let id =
            client.start("subscriptions/listen", json!({ "notifications": notifications })).await;
        client.wait_for("notifications/subscriptions/acknowledged").await;
        announce_each_change(client, server).await;
        tokio::join!(server.drain(), client.response_to(id));
    }
}

async fn announce_each_change(client: &mut Recorder, server: &Server) {
    for (change, method) in [
        (Notification::resource_updated("show://fixed"), "notifications/resources/updated"),
        (Notification::resource_list_changed(), "notifications/resources/list_changed"),
        (Notification::tool_list_changed(), "notifications/tools/list_changed"),
        (Notification::prompt_list_changed(), "notifications/prompts/list_changed"),
    ] {
        server.notify(change).await.unwrap();
        client.wait_for(method).await;
    }
}
