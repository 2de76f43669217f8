//! A whole request: a method and a path, headers, an empty line and a body.
//!
//! This reaches the parsers of headers, bearer tokens, `/publish` and a tool's arguments.

#![no_main]

use std::sync::LazyLock;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use mcpcast::auth::StaticTokens;
use mcpcast::{Caller, Server, resource, tool};
use tokio::runtime::{Builder, Runtime};
use tower::ServiceExt;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
static ROUTER: LazyLock<Router> = LazyLock::new(|| {
    let server = Server::builder("fuzz", "1.0")
        .resource(order)
        .tool(add)
        .authenticator(StaticTokens::new().token("ada", Caller::new("ada")))
        .publish_token("publisher");
    RUNTIME.block_on(async { server.build().await.unwrap().router() })
});

#[resource("orders://{id}{?tags*}")]
async fn order(id: u64, tags: Vec<String>) -> String {
    format!("{id} {tags:?}")
}

#[tool]
async fn add(count: u32, names: Option<Vec<String>>) -> String {
    format!("{count} {names:?}")
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(request) = parse_request(text) else { return };
    let response = RUNTIME.block_on(ROUTER.clone().oneshot(request)).unwrap();
    assert_ne!(response.status(), StatusCode::INTERNAL_SERVER_ERROR);
});

fn parse_request(text: &str) -> Option<Request<Body>> {
    let (head, body) = text.split_once("\n\n")?;
    let mut lines = head.lines();
    let (method, path) = lines.next()?.split_once(' ')?;
    let mut request = Request::builder().method(method).uri(path);
    for line in lines {
        let (name, value) = line.split_once(": ")?;
        request = request.header(name, value);
    }
    request.body(Body::from(body.to_owned())).ok()
}
