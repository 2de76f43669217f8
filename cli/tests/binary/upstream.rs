//! `[[upstream]]`, against an API of the test's own.

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::get;
use futures_util::stream;
use mcpcast::client::ClientError;

use crate::harness::{Node, Workdir, mock};

/// Starts an API with a route for each kind of answer. Any other path echoes the request.
async fn api() -> String {
    let endless = || Body::from_stream(stream::repeat(Ok::<_, Infallible>("more")));
    let app = Router::new()
        .route("/v1/png", get(async || ([(CONTENT_TYPE, "image/png")], "ascii")))
        .route("/v1/missing", get(async || StatusCode::NOT_FOUND))
        .route("/v1/broken", get(async || (StatusCode::BAD_GATEWAY, "127.0.0.1 is down")))
        .route("/v1/moved", get(async || Redirect::temporary("http://127.0.0.1:1/admin")))
        .route("/v1/large", get(async || "x".repeat(2000)))
        .route("/v1/endless", get(async move || endless()))
        .route("/silent", get(std::future::pending::<()>))
        .fallback(async |request: Request| format!("{} {:?}", request.uri(), request.headers()));
    mock(app).await
}

#[tokio::test]
async fn answers_carry_over_and_failures_reveal_no_address() {
    let workdir = Workdir::new();
    let api = api().await;
    let closed = mcpcast_testkit::free_port();
    let config = format!(
        "upstream = [
            {{ uri = 'api://{{+path}}', url = '{api}/v1/{{+path}}?key=s3cret', max_bytes = 1000 }},
            {{ uri = 'slow://x', url = '{api}/silent?key=s3cret', timeout_ms = 50 }},
            {{ uri = 'down://x', url = 'http://127.0.0.1:{closed}/?key=s3cret' }},
        ]"
    );
    let node = workdir.serve_config(&config).await;
    let png = node.client.read("api://png").await.unwrap().remove(0);
    assert_eq!((png.as_text(), png.as_bytes()), (None, &b"ascii"[..]));
    assert_eq!(png.mime_type.unwrap(), "image/png");
    assert!(node.is_not_found("api://missing").await);
    assert!(node.text("api://a/b%3Fc").await.starts_with("/v1/a/b%3Fc?key=s3cret "));

    for (uri, expected_code, expected) in [
        ("api://..%2Fadmin", -32602, "`..`"),
        ("api://broken", -32603, "502"),
        ("api://moved", -32603, "307"),
        ("api://large", -32603, "max_bytes"),
        ("api://endless", -32603, "max_bytes"),
        ("slow://x", -32603, "timeout_ms"),
        ("down://x", -32603, "unreachable"),
    ] {
        let Err(ClientError::Rpc { code, message, .. }) = node.client.read(uri).await else {
            panic!("{uri} should fail")
        };
        assert!(code == expected_code && message.contains(expected), "{uri}: {code} {message}");
        assert!(!message.contains("127.0.0.1"), "{message}");
    }
    node.process.stderr.wait_for("unreachable").await;
    assert!(!node.process.stderr.all().concat().contains("s3cret"));
}

#[tokio::test]
async fn the_api_gets_each_callers_name_directly_and_never_their_token() {
    let workdir = Workdir::new();
    let api = api().await;
    let proxy = mock(Router::new().fallback(async || "through the proxy")).await;
    let config = format!(
        "token = [
            {{ secret = 'token-1', subject = 'Zoë ', tenant = 'acme' }},
            {{ secret = 'token-2', subject = 'bob' }},
        ]
        [[upstream]]
        uri = 'me://inbox'
        url = '{api}/inbox'
        headers = {{ X-Key = '${{KEY}}' }}
        subject_header = 'X-User'
        tenant_header = 'X-Tenant'
        cache_ttl_ms = 60000"
    );
    let mut command = workdir.write("mcpcast.toml", config).command(&["serve"]);
    let node =
        Node::start(command.env("KEY", "k").env("http_proxy", &proxy).env("ALL_PROXY", &proxy))
            .await;
    let seen = async |token| {
        let contents = node.client.clone().with_token(token).unwrap().read("me://inbox").await;
        contents.unwrap()[0].as_text().unwrap().to_owned()
    };
    let zoe = seen("token-1").await;
    let bob = seen("token-2").await;
    for header in [r#""x-key": "k""#, r#""x-user": "Zo%C3%AB%20""#, r#""x-tenant": "acme""#] {
        assert!(zoe.contains(header), "{zoe}");
    }
    assert!(bob.contains(r#""x-user": "bob""#) && !bob.contains("x-tenant"), "{bob}");
    assert!(!(zoe + &bob).contains("token-"));
}
