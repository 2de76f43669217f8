//! Servers that leave out what the specification makes optional.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use mcpcast::client::{ClientError, Interest};
use mcpcast::{Client, Revision, Server};
use serde_json::json;
use tokio::sync::broadcast;

use super::failures::assert_events;
use super::mock::{MockRequest, MockServer, sse_response, sse_response_then_silence, updated};
use crate::support::serve;

fn watched() -> Interest {
    Interest::resources(["x://a"])
}

fn redirect(location: &str) -> Response {
    (StatusCode::MOVED_PERMANENTLY, [("location", location)]).into_response()
}

/// Returns an event stream that carries each text that is sent from now on.
fn sse_response_from(texts: &broadcast::Sender<String>) -> Response {
    let later = stream::unfold(texts.subscribe(), async |mut texts| {
        Some((texts.recv().await.ok()?, texts))
    });
    let body = stream::iter([": open\n\n".to_owned()]).chain(later).map(Ok::<_, Infallible>);
    sse_response(String::new()).map(|_| Body::from_stream(body))
}

#[tokio::test]
async fn the_path_slash_means_the_root_or_else_mcp_and_no_path_means_mcp() {
    for (paths, given, expected) in [
        (&["/"][..], "/", "/"),
        (&["/", "/mcp"], "/", "/"),
        (&["/", "/mcp"], "", "/mcp"),
        (&["/mcp"], "/", "/mcp"),
    ] {
        let server = MockServer::start_at(paths, MockRequest::respond_as_older_server).await;
        Client::new(&format!("{}{given}", server.origin)).unwrap().revision().await.unwrap();
        assert_eq!(server.requests("notifications/initialized")[0].path, expected);
    }
    let address = serve(&Server::builder("empty", "1.0").build().await.unwrap()).await;
    let client = Client::new(&format!("http://{address}/")).unwrap();
    assert_eq!(client.revision().await.unwrap(), Revision::LATEST);
}

#[tokio::test]
async fn a_redirect_keeps_the_method_and_the_body() {
    let server = MockServer::start_at(&["/mcp", "/mcp/"], |request| match &*request.path {
        "/mcp" => redirect("/mcp/"),
        _ => request.respond_as_older_server(),
    })
    .await;
    assert_eq!(server.client.revision().await.unwrap(), Revision::V2025_06_18);
    assert!(server.requests("GET").is_empty());
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_named_and_not_followed() {
    let other = MockServer::start(MockRequest::respond_as_older_server).await;
    let location = format!("{}/mcp", other.origin);
    let server = MockServer::start(move |_| redirect(&location)).await;
    let error = server.client.revision().await.unwrap_err();
    assert!(error.to_string().contains(&other.origin), "{error}");
    assert!(other.requests("initialize").is_empty());
}

#[tokio::test]
async fn a_server_that_ignores_discovery_is_initialized() {
    for is_silent in [true, false] {
        let server = MockServer::start(move |request| match &*request.method {
            "server/discover" if is_silent => sse_response_then_silence(String::new()),
            "server/discover" => StatusCode::ACCEPTED.into_response(),
            _ => request.respond_as_older_server(),
        })
        .await;
        assert_eq!(server.client.revision().await.unwrap(), Revision::V2025_06_18);
    }
}

#[tokio::test]
async fn the_version_header_is_sent_only_once_a_revision_is_agreed() {
    let server = MockServer::start(MockRequest::respond_as_older_server).await;
    server.client.revision().await.unwrap();
    assert!(!server.requests("initialize")[0].headers.contains_key("mcp-protocol-version"));
    let initialized = &server.requests("notifications/initialized")[0];
    assert_eq!(initialized.headers["mcp-protocol-version"], "2025-06-18");
}

#[tokio::test]
async fn an_event_id_is_no_promise_of_a_replay() {
    let server = MockServer::start(|request| match (&*request.method, request.index) {
        ("GET", 0) => sse_response("id: 7\ndata:\n\n".into()),
        ("GET", _) => sse_response_then_silence(updated("x://a")),
        _ => request.respond_as_older_server(),
    })
    .await;
    let mut listener = server.client.listen(Interest::resources(["x://a", "x://b"])).await.unwrap();
    let expected =
        ["Disconnected", "Reconnected", "Changed(Resource(x://a", "MayHaveChanged(Resource(x://b"];
    assert_events(&mut listener, &expected).await;
}

#[tokio::test]
async fn a_response_that_is_closed_early_is_resumed() {
    let server = MockServer::start(|request| match (&*request.method, request.index) {
        ("prompts/list", _) => sse_response("id: 1\nretry: 30\ndata:\n\n".into()),
        ("GET", 0) => sse_response("id: 2\ndata:\n\n".into()),
        ("GET", 1) => {
            let response = json!({ "jsonrpc": "2.0", "id": 2, "result": { "prompts": [] } });
            sse_response(format!("data: {response}\n\n"))
        }
        ("GET", _) => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        _ => request.respond_as_older_server(),
    })
    .await;
    assert_eq!(server.client.prompts().await.unwrap(), []);
    assert_eq!(server.requests("prompts/list").len(), 1);
    assert_eq!(server.requests("GET")[0].headers["last-event-id"], "1");
    assert_eq!(server.requests("GET")[1].headers["last-event-id"], "2");
    assert!(matches!(server.client.prompts().await, Err(ClientError::StreamEnded)));
}

#[tokio::test]
async fn silence_ends_a_stream_only_once_it_has_had_a_keep_alive() {
    let texts = broadcast::Sender::new(8);
    let server = MockServer::start(move |request| match (&*request.method, request.index) {
        ("GET", _) => sse_response_from(&texts),
        ("ping", index) => {
            match index {
                0 => {}
                1 => drop(texts.send(updated("x://a"))),
                _ => drop(texts.send(":\n\n".to_owned())),
            }
            request.result(json!({}))
        }
        _ => request.respond_as_older_server(),
    })
    .await;
    let client = server.client.clone().with_silence_limit(Duration::from_millis(700));
    let mut listener = client.listen(watched()).await.unwrap();
    assert_events(&mut listener, &["Changed", "Disconnected(Timeout"]).await;
    assert_eq!(server.requests("ping").len(), 3);
}

#[tokio::test]
async fn a_server_without_subscriptions_is_named_as_one() {
    for lacking in ["GET", "resources/subscribe", "subscriptions/listen"] {
        let server = MockServer::start(move |request| match &*request.method {
            "GET" if lacking == "GET" => request.error(StatusCode::METHOD_NOT_ALLOWED, -32000),
            "GET" => sse_response_then_silence(String::new()),
            method if method == lacking => request.error(StatusCode::OK, -32601),
            _ => request.respond_as_older_server(),
        })
        .await;
        let client = match lacking {
            "subscriptions/listen" => server.sessionless_client(),
            _ => server.client.clone(),
        };
        let error = client.listen(watched()).await.unwrap_err();
        assert!(error.to_string().contains("does not support subscriptions"), "{error}");
    }
}

#[tokio::test]
async fn invalid_params_can_mean_a_missing_resource_in_a_session() {
    let server = MockServer::start(|request| match &*request.method {
        "resources/read" => {
            let error = json!({ "code": -32602, "message": "Resource x://a not found" });
            Json(json!({ "jsonrpc": "2.0", "id": request.body["id"], "error": error }))
                .into_response()
        }
        _ => request.respond_as_older_server(),
    })
    .await;
    assert!(matches!(server.client.read("x://a").await, Err(ClientError::NotFound { .. })));
}

#[tokio::test]
async fn a_server_with_only_the_older_transport_is_named_as_one() {
    let server = MockServer::start(|request| match &*request.method {
        "GET" => sse_response_then_silence("event: endpoint\ndata: /messages\n\n".into()),
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    })
    .await;
    let error = server.client.resources().await.unwrap_err();
    assert!(error.to_string().contains("HTTP+SSE") && !error.is_transient(), "{error}");
}

#[tokio::test]
async fn a_header_goes_with_every_request_and_shows_nowhere() {
    let server = MockServer::start(MockRequest::respond_as_older_server).await;
    let client = server.client.clone().with_header("X-API-Key", " hush").unwrap();
    client.revision().await.unwrap();
    client.close().await.unwrap();
    for method in ["server/discover", "initialize", "DELETE"] {
        assert_eq!(server.requests(method)[0].headers["x-api-key"], "hush");
    }
    let error = client.clone().with_header("hush hush", "hush").unwrap_err();
    assert!(!format!("{client:?} {error:?}").contains("hush"));
}
