//! Servers that are older, broken, overloaded or going away.

use std::time::Duration;

use axum::response::IntoResponse;
use http::StatusCode;
use mcpcast::client::{ClientError, Interest, Listener};
use mcpcast::{Client, Revision};
use serde_json::json;

use super::mock::{
    MockRequest, MockServer, acknowledged, sse_response, sse_response_then_silence, updated,
};
use crate::support::DEADLINE;

/// Checks the start of each event's debug form.
pub async fn assert_events(listener: &mut Listener, expected: &[&str]) {
    for expected in expected {
        let event = tokio::time::timeout(DEADLINE, listener.next()).await.unwrap();
        let event = format!("{:?}", event.unwrap()).replace('"', "");
        assert!(event.starts_with(expected), "expected {expected}, got {event}");
    }
}

#[tokio::test]
async fn negotiation_falls_back_to_what_an_older_server_offers() {
    let server = MockServer::start(MockRequest::respond_as_older_server).await;
    assert_eq!(server.client.revision().await.unwrap(), Revision::V2025_06_18);
    assert_eq!(server.requests("notifications/initialized")[0].headers["mcp-session-id"], "s0");

    let pinned = server.client.clone().with_revision(Revision::V2025_11_25);
    assert!(pinned.revision().await.unwrap_err().to_string().contains("2025-06-18"));
}

#[tokio::test]
async fn a_looping_cursor_is_an_error() {
    let server = MockServer::start(|request| {
        let cursor = (request.index % 3).to_string();
        request.result(json!({ "resources": [], "nextCursor": cursor }))
    })
    .await;
    assert!(matches!(server.sessionless_client().resources().await, Err(ClientError::Protocol(_))));
    assert_eq!(server.requests("resources/list").len(), 4);
}

#[tokio::test]
async fn http_refusals_are_typed() {
    let server = MockServer::start(|request| match request.index {
        0 => StatusCode::UNAUTHORIZED.into_response(),
        1 => {
            let challenge = r#"Bearer error="insufficient_scope", scope="a b""#;
            (StatusCode::FORBIDDEN, [("www-authenticate", challenge)]).into_response()
        }
        2 => (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "7")]).into_response(),
        3 => (StatusCode::NOT_FOUND, "<html>").into_response(),
        4 => "<html>".into_response(),
        _ => sse_response_then_silence(String::new()),
    })
    .await;
    let client = server.sessionless_client();
    let error = async || client.read("x://a").await.unwrap_err();
    assert!(matches!(error().await, ClientError::Unauthorized { .. }));
    assert!(matches!(error().await, ClientError::Forbidden { scopes, .. } if scopes == ["a", "b"]));
    let delay = Some(Duration::from_secs(7));
    assert!(
        matches!(error().await, ClientError::Unavailable { retry_after, .. } if retry_after == delay)
    );
    assert!(matches!(error().await, ClientError::Http { status: 404, .. }));
    assert!(matches!(error().await, ClientError::Protocol(_)));
    let with_short_timeout = client.with_timeout(Duration::from_millis(50));
    assert!(matches!(with_short_timeout.read("x://a").await, Err(ClientError::Timeout(_))));
}

#[test]
fn no_secret_shows_in_an_error_or_in_debug_output() {
    let client = Client::new("http://u:hush@127.0.0.1/hush?key=hush").unwrap();
    let bad_token = client.clone().with_token("hush\0").unwrap_err();
    let bad_url = Client::new("ftp://u:hush@127.0.0.1").unwrap_err();
    let shown = format!("{:?} {bad_token:?} {bad_url:?}", client.with_token("hush\n").unwrap());
    assert!(!shown.contains("hush"), "{shown}");
}

#[tokio::test]
async fn a_request_in_a_lost_session_is_repeated_in_a_new_one() {
    let server = MockServer::start(|request| match (&*request.method, request.index) {
        ("prompts/list", 0) => StatusCode::NOT_FOUND.into_response(),
        ("prompts/list", _) => request.result(json!({ "prompts": [] })),
        _ => request.respond_as_older_server(),
    })
    .await;
    assert_eq!(server.client.prompts().await.unwrap(), []);
    server.client.close().await.unwrap();
    let closed = server.requests("DELETE");
    assert!(closed.len() == 1 && closed[0].headers["mcp-session-id"] == "s1");
}

#[tokio::test]
async fn a_servers_own_requests_are_answered() {
    let server = MockServer::start(|request| match &*request.method {
        "prompts/list" => {
            let messages = [
                json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" }),
                json!({ "jsonrpc": "2.0", "id": "r", "method": "roots/list" }),
                json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": { "prompts": [] } }),
            ];
            sse_response(messages.map(|message| format!("data: {message}\n\n")).concat())
        }
        _ => request.respond_as_older_server(),
    })
    .await;
    server.client.prompts().await.unwrap();
    let answers = server.requests("POST");
    assert_eq!(answers[0].body["result"], json!({}));
    assert_eq!(answers[1].body["error"]["code"], -32601);
}

#[tokio::test]
async fn marked_arguments_are_mirrored_and_a_changed_schema_is_listed_again() {
    let tool = |name, header| {
        let region = json!({ "type": "string", "x-mcp-header": header });
        json!({ "name": name, "inputSchema": { "properties": { "region": region } } })
    };
    let server = MockServer::start(move |request| match (&*request.method, request.index) {
        ("tools/list", 0) => {
            request.result(json!({ "tools": [tool("t", "Old"), tool("bad", "a b")] }))
        }
        ("tools/list", _) => request.result(json!({ "tools": [tool("t", "New")] })),
        (_, 0) => request.error(StatusCode::BAD_REQUEST, -32020),
        _ => request.result(json!({ "content": [] })),
    })
    .await;
    let client = server.sessionless_client();
    assert_eq!(client.tools().await.unwrap().len(), 1);
    client.call_tool("t", json!({ "region": " padded " })).await.unwrap();
    let calls = server.requests("tools/call");
    assert_eq!(calls[0].headers["mcp-param-old"], "=?base64?IHBhZGRlZCA=?=");
    assert_eq!(calls[1].headers["mcp-param-new"], "=?base64?IHBhZGRlZCA=?=");
}

#[tokio::test]
async fn a_listener_outlasts_an_outage_and_says_what_it_may_have_missed() {
    let server = MockServer::start(|request| match request.index {
        0 => sse_response(acknowledged(&["x://a", "x://b"]) + &updated("x://b")),
        1 => StatusCode::BAD_GATEWAY.into_response(),
        2 => sse_response(acknowledged(&["x://a"])),
        _ => StatusCode::UNAUTHORIZED.into_response(),
    })
    .await;
    let interest = Interest::resources(["x://a", "x://b", "x://c"]);
    let mut listener = server.sessionless_client().listen(interest).await.unwrap();
    assert_eq!(listener.refused(), ["x://c"]);
    let expected = [
        "Changed(Resource(x://b))",
        "Disconnected",
        "Reconnected",
        "Refused(x://b)",
        "MayHaveChanged(Resource(x://a))",
        "Disconnected",
    ];
    assert_events(&mut listener, &expected).await;
    assert_eq!(listener.refused(), ["x://b", "x://c"]);
    assert!(matches!(listener.next().await, Err(ClientError::Unauthorized { .. })));
}

#[tokio::test]
async fn a_silent_stream_is_replaced_however_often_the_wait_is_cancelled() {
    let server = MockServer::start(|_| sse_response_then_silence(acknowledged(&["x://a"]))).await;
    let client = server.sessionless_client().with_silence_limit(Duration::from_millis(500));
    let mut listener = client.listen(Interest::resources(["x://a"])).await.unwrap();
    let cancelling_often = async {
        loop {
            if let Ok(event) = tokio::time::timeout(Duration::from_millis(5), listener.next()).await
            {
                break format!("{event:?}");
            }
        }
    };
    let event = tokio::time::timeout(DEADLINE, cancelling_often).await.unwrap();
    assert!(event.contains("Disconnected(Timeout"), "{event}");
    assert_events(&mut listener, &["Reconnected", "MayHaveChanged"]).await;
}

#[tokio::test]
async fn a_session_is_resumed_while_it_lives_and_replaced_when_it_is_lost() {
    let server = MockServer::start(|request| match (&*request.method, request.index) {
        ("GET", 0) => sse_response("id: 7\ndata:\n\n".into()),
        ("GET", 1) => sse_response(updated("x://a")),
        ("GET", 2) => StatusCode::NOT_FOUND.into_response(),
        ("GET", _) => sse_response_then_silence(":\n\n".into()),
        _ => request.respond_as_older_server(),
    })
    .await;
    let mut listener = server.client.listen(Interest::resources(["x://a"])).await.unwrap();
    assert_events(&mut listener, &["Disconnected", "Reconnected", "Changed"]).await;
    assert_events(&mut listener, &["Disconnected", "Reconnected", "MayHaveChanged"]).await;

    let streams = server.requests("GET");
    let resumed_at = streams.iter().map(|get| get.headers.get("last-event-id")?.to_str().ok());
    assert_eq!(resumed_at.collect::<Vec<_>>(), [None, Some("7"), Some("7"), None]);
    assert_eq!(server.requests("resources/subscribe")[1].headers["mcp-session-id"], "s1");
    listener.close().await.unwrap();
    assert_eq!(server.requests("DELETE")[0].headers["mcp-session-id"], "s1");
}

#[tokio::test]
async fn a_listener_with_nothing_accepted_does_not_wait_for_ever() {
    let server = MockServer::start(|_| sse_response(acknowledged(&[]))).await;
    let mut listener =
        server.sessionless_client().listen(Interest::resources(["x://a"])).await.unwrap();
    assert!(matches!(listener.next().await, Err(ClientError::NothingToHear)));
}
