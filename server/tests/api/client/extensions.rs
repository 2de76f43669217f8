//! What the client offers for testing extensions and middleware.

use std::time::Duration;

use http::StatusCode;
use mcpcast::client::ClientError;
use mcpcast::{Context, Result, Revision, Root, Server, tool};
use serde_json::{Value, json};

use super::mock::{MockServer, notification_event, sse_response, sse_response_then_silence};
use super::{SESSION_AND_SESSIONLESS, notebook};

#[tokio::test]
async fn any_method_can_be_requested_and_its_whole_result_is_returned() {
    let result = json!({ "resultType": "task", "taskId": "7" });
    let server = MockServer::start(|request| match &*request.method {
        "jobs/start" => request.result(json!({ "resultType": "task", "taskId": "7" })),
        _ => request.error(StatusCode::NOT_FOUND, -32601),
    })
    .await;
    let client = server.sessionless_client();
    assert_eq!(client.request("jobs/start", json!({ "size": 3 })).await.unwrap(), result);
    let sent = server.requests("jobs/start").remove(0);
    assert_eq!(sent.headers["mcp-method"], "jobs/start");
    assert_eq!(sent.body["params"]["size"], 3);

    let unknown = client.request("jobs/stop", Value::Null).await;
    assert!(matches!(unknown, Err(ClientError::Rpc { code: -32601, .. })));
    for params in [json!([1]), json!({ "_meta": 1 })] {
        let outcome = client.request("jobs/start", params).await;
        assert!(matches!(outcome, Err(ClientError::InvalidSetting(_))));
    }
}

#[tokio::test]
async fn a_tool_call_made_by_method_name_has_its_argument_headers() {
    let client = notebook().build().await.unwrap().client();
    let params = json!({ "name": "locate", "arguments": { "city": "Oslo" } });
    assert_eq!(client.request("tools/call", params).await.unwrap()["content"][0]["text"], "Oslo");
}

#[tokio::test]
async fn extensions_and_meta_are_sent_with_and_without_a_session() {
    let server = MockServer::start(|request| match &*request.method {
        "jobs/start" => request.result(json!({})),
        _ => request.respond_as_older_server(),
    })
    .await;
    let client = (server.client.clone())
        .with_extension("com.example/jobs", json!({ "limit": 2 }))
        .with_meta("com.example/locale", "nb")
        .with_meta("com.example/priority", 1);
    for revision in [Revision::V2025_06_18, Revision::V2026_07_28] {
        let params = json!({ "_meta": { "com.example/priority": 9 } });
        client.clone().with_revision(revision).request("jobs/start", params).await.unwrap();
    }

    let capabilities = json!({ "extensions": { "com.example/jobs": { "limit": 2 } } });
    assert_eq!(server.requests("initialize")[0].body["params"]["capabilities"], capabilities);
    let requests = server.requests("jobs/start");
    let in_session = &requests[0].body["params"]["_meta"];
    assert_eq!(*in_session, json!({ "com.example/locale": "nb", "com.example/priority": 9 }));
    let sessionless = &requests[1].body["params"]["_meta"];
    assert_eq!(sessionless["io.modelcontextprotocol/clientCapabilities"], capabilities);
    assert_eq!(sessionless["com.example/locale"], "nb");
    assert_eq!(sessionless["com.example/priority"], 9);
}

#[tokio::test]
async fn a_streamed_response_gives_its_notifications_and_then_its_result() {
    #[tool]
    async fn reindex(cx: Context) -> Result<String> {
        let root = cx.roots("where").await?.remove(0);
        cx.progress(1.0, None, None).await;
        cx.progress(2.0, None, None).await;
        Ok(root.uri)
    }

    let server = Server::builder("search", "1.0").tool(reindex).build().await.unwrap();
    for revision in SESSION_AND_SESSIONLESS {
        let client = server.client().with_revision(revision);
        let client = client.with_roots(|| async { Ok(vec![Root::new("file:///src")]) });
        let params = json!({ "name": "reindex", "_meta": { "progressToken": "t" } });
        let mut response = client.request_stream("tools/call", params).await.unwrap();
        for progress in [1.0, 2.0] {
            let notification = response.next().await.unwrap().unwrap();
            assert_eq!(notification.method, "notifications/progress");
            assert_eq!(notification.params["progress"].as_f64(), Some(progress));
        }
        assert_eq!(response.next().await.unwrap(), None);
        assert_eq!(response.result().await.unwrap()["content"][0]["text"], "file:///src");
    }
}

#[tokio::test]
async fn a_streamed_response_fails_if_it_ends_or_goes_silent_before_its_result() {
    let server = MockServer::start(|request| {
        let event = notification_event("notifications/jobs/step", json!({}));
        if request.index == 0 { sse_response(event) } else { sse_response_then_silence(event) }
    })
    .await;
    let client = server.sessionless_client();
    let ended = client.request_stream("jobs/watch", Value::Null).await.unwrap();
    assert!(matches!(ended.result().await, Err(ClientError::StreamEnded)));

    let limit = Duration::from_millis(50);
    let client = client.with_silence_limit(limit);
    let silent = client.request_stream("jobs/watch", Value::Null).await.unwrap();
    assert!(matches!(silent.result().await, Err(ClientError::Timeout(waited)) if waited == limit));
}
