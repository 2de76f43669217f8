//! What a client is told about where to get a token, and about the server's own URLs.

use axum::Router;
use mcpcast::auth::{Jwt, StaticTokens};
use mcpcast::{Builder, Caller, Resource, Server};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::DEADLINE;

const METADATA: &str = "/.well-known/oauth-protected-resource";

fn orders() -> Builder {
    let orders = Resource::new("orders://all", || async { "" }).scopes(["read"]).tenants(["acme"]);
    Server::builder("orders", "1.0").resource(orders)
}

/// No test here sends a token, so the issuer is never called.
fn jwt() -> Jwt {
    Jwt::discover("http://issuer.invalid", "orders").unwrap()
}

/// Serves the router under `mount`, which may be empty, and returns the origin.
async fn serve_under(mount: &str, builder: Builder) -> String {
    let router = builder.build().await.unwrap().router();
    let router = if mount.is_empty() { router } else { Router::new().nest(mount, router) };
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());
    tokio::spawn(axum::serve(socket, router).into_future());
    origin
}

fn get(url: String) -> RequestBuilder {
    reqwest::Client::new().get(url).header("accept", "text/event-stream").timeout(DEADLINE)
}

async fn json_of(request: RequestBuilder) -> Value {
    request.send().await.unwrap().json().await.unwrap()
}

fn challenge(response: &Response) -> &str {
    assert_eq!(response.status(), 401);
    response.headers()["www-authenticate"].to_str().unwrap()
}

#[tokio::test]
async fn the_challenge_and_the_metadata_name_every_scope_as_the_issuer_wants_it() {
    let jwt = jwt().scope_prefix("api://app/").advertise_scopes(["offline_access"]);
    let origin =
        serve_under("", orders().authenticator(StaticTokens::new()).authenticator(jwt)).await;
    let metadata = json_of(get(format!("{origin}{METADATA}/mcp"))).await;
    assert_eq!(metadata["scopes_supported"], json!(["api://app/read", "offline_access"]));
    let refused = get(format!("{origin}/sse")).send().await.unwrap();
    assert!(challenge(&refused).contains(r#"scope="api://app/read offline_access""#));
}

#[tokio::test]
async fn static_tokens_alone_point_to_no_metadata() {
    let tokens = StaticTokens::new().token("secret", Caller::new("ada"));
    let origin = serve_under("", orders().authenticator(tokens)).await;
    assert_eq!(challenge(&get(format!("{origin}/sse")).send().await.unwrap()), "Bearer");
    assert_eq!(get(format!("{origin}{METADATA}/mcp")).send().await.unwrap().status(), 404);
}

#[tokio::test]
async fn the_scheme_is_the_one_that_the_first_proxy_saw() {
    let origin = serve_under("", orders().authenticator(jwt())).await;
    for (forwarded, scheme) in
        [("https, http", "https"), ("HTTPS", "https"), ("http,https", "http")]
    {
        let request = get(format!("{origin}{METADATA}/mcp")).header("x-forwarded-proto", forwarded);
        assert_eq!(json_of(request).await["resource"], origin.replace("http", scheme) + "/mcp");
    }
}

#[tokio::test]
async fn the_endpoint_event_has_the_public_path() {
    for (mount, public_url, expected) in [
        ("", "https://example.com/tools/mcp", "/tools/sse"),
        ("/api", "https://example.com/tools/api/mcp", "/tools/api/sse"),
        ("/api", "https://example.com", "/api/sse"),
    ] {
        let origin = serve_under(mount, orders().public_url(public_url)).await;
        let mut stream = get(format!("{origin}{mount}/sse")).send().await.unwrap();
        let mut text = String::new();
        while !text.contains("sessionId=") {
            text += str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
        }
        assert!(text.contains(&format!("data: {expected}?")), "{text}");
    }
}

#[tokio::test]
async fn a_nested_publish_points_to_the_nested_metadata() {
    let origin = serve_under("/api", orders().authenticator(jwt())).await;
    let refused =
        reqwest::Client::new().post(format!("{origin}/api/publish")).send().await.unwrap();
    let url = format!("{origin}/api{METADATA}/api/mcp");
    let expected = format!(r#"Bearer scope="mcpcast:publish", resource_metadata="{url}""#);
    assert_eq!(challenge(&refused), expected);
    assert_eq!(json_of(get(url)).await["resource"], format!("{origin}/api/mcp"));
}
