//! What becomes of an upstream's encodings, refusals and redirects, and how a proxy is used.

use std::convert::Infallible;
use std::io::Write;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use axum::response::{Html, Redirect};
use axum::routing::{MethodRouter, get};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use futures_util::{StreamExt, stream};
use mcpcast::client::ClientError;

use crate::harness::{Node, Workdir, mock};

/// Starts a node that serves each path of `app` as `api://PATH`.
async fn node_over(workdir: &Workdir, app: Router) -> Node {
    let api = mock(app).await;
    let config = format!(
        "[[upstream]]
        uri = 'api://{{path}}'
        url = '{api}/{{path}}?key=s3cret-in-url'
        headers = {{ Authorization = 'Bearer s3cret-in-header' }}
        max_bytes = 10_000"
    );
    workdir.serve_config(&config).await
}

async fn error_of(node: &Node, uri: &str) -> ClientError {
    node.client.read(uri).await.expect_err(uri)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn answer(content_type: &'static str, encoding: &'static str, body: &[u8]) -> MethodRouter {
    get(([(CONTENT_TYPE, content_type), (CONTENT_ENCODING, encoding)], body.to_vec()))
}

#[tokio::test]
async fn text_is_decoded_by_its_mark_or_its_declared_charset() {
    let app = Router::new()
        .route("/latin", answer("text/csv; charset=iso-8859-1", "identity", b"caf\xE9"))
        .route("/quoted", answer("text/csv;Charset=\"Windows-1252\"", "identity", b"caf\xE9"))
        .route(
            "/marked",
            answer("text/csv; charset=latin1", "identity", b"\xEF\xBB\xBFcaf\xC3\xA9"),
        )
        .route("/wide", answer("text/csv", "identity", b"\xFF\xFEc\0a\0f\0\xE9\0"))
        .route("/ascii", answer("text/csv; charset=US-ASCII", "identity", "café".as_bytes()))
        .route("/zip", answer("application/zip;charset=ISO-8859-1", "identity", b"caf\xE9"))
        .route("/wrong", answer("text/csv; charset=utf-8", "identity", b"caf\xE9"));
    let workdir = Workdir::new();
    let node = node_over(&workdir, app).await;
    for uri in ["api://latin", "api://quoted", "api://marked", "api://wide"] {
        let contents = node.client.read(uri).await.unwrap().remove(0);
        assert_eq!(contents.as_text(), Some("café"), "{uri}");
        assert_eq!(contents.mime_type.unwrap(), "text/csv", "{uri}");
    }
    assert_eq!(node.text("api://ascii").await, "café");
    for uri in ["api://wrong", "api://zip"] {
        let contents = node.client.read(uri).await.unwrap().remove(0);
        assert_eq!((contents.as_text(), contents.as_bytes()), (None, &b"caf\xE9"[..]), "{uri}");
    }
}

#[tokio::test]
async fn a_compressed_answer_is_decompressed_up_to_the_limit() {
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::default());
    deflated.write_all(b"[1]").unwrap();
    let json = "application/json";
    let app = Router::new()
        .route("/gzip", answer(json, "gzip", &gzip(b"[1]")))
        .route("/twice", answer(json, "gzip, GZIP", &gzip(&gzip(b"[1]"))))
        .route("/deflate", answer(json, "deflate", &deflated.finish().unwrap()))
        .route("/fits", answer(json, "gzip", &gzip(&[b'1'; 10_000])))
        .route("/large", answer(json, "gzip", &gzip(&[b'1'; 10_001])))
        .route("/cut", answer(json, "gzip", &gzip(b"[1]")[..12]))
        .route("/brotli", answer(json, "br", b"?"));
    let workdir = Workdir::new();
    let node = node_over(&workdir, app).await;
    for uri in ["api://gzip", "api://twice", "api://deflate"] {
        assert_eq!(node.text(uri).await, "[1]");
    }
    assert_eq!(node.text("api://fits").await.len(), 10_000);
    for (uri, expected) in [
        ("api://large", "max_bytes"),
        ("api://cut", "cannot be decompressed"),
        ("api://brotli", "Content-Encoding"),
    ] {
        let message = error_of(&node, uri).await.to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn a_refusal_keeps_its_meaning_and_its_reason_but_no_secret() {
    let echo = async |request: Request| {
        (StatusCode::BAD_REQUEST, format!("bad: {} {:?}", request.uri(), request.headers()))
    };
    let app = Router::new()
        .route("/echo", get(echo))
        .route("/invalid", get((StatusCode::UNPROCESSABLE_ENTITY, "id must be a number")))
        .route("/page", get((StatusCode::BAD_REQUEST, Html("<h1>nginx</h1>"))))
        .route("/private", get((StatusCode::FORBIDDEN, "not your order")))
        .route("/busy", get((StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "17")])));
    let workdir = Workdir::new();
    let node = node_over(&workdir, app).await;
    for (uri, expected) in [
        ("api://echo", "400 Bad Request: bad: /echo?key=[hidden]"),
        ("api://invalid", "id must be a number"),
        ("api://page", "400"),
    ] {
        let ClientError::Rpc { code: -32602, message, .. } = error_of(&node, uri).await else {
            panic!("{uri} should be invalid")
        };
        assert!(message.contains(expected), "{message}");
        assert!(!["s3cret", "127.0.0.1", "nginx"].iter().any(|text| message.contains(text)));
    }
    let private = error_of(&node, "api://private").await;
    assert!(
        matches!(&private, ClientError::Forbidden { message, .. } if message.ends_with("your order")),
        "{private:?}"
    );
    let busy = error_of(&node, "api://busy").await;
    assert!(
        matches!(&busy, ClientError::Unavailable { message, retry_after: Some(_) } if message.contains("17 s")),
        "{busy:?}"
    );
}

#[tokio::test]
async fn a_busy_upstreams_delay_is_passed_on_up_to_five_minutes() {
    let busy = |status, delay| get((status, [(RETRY_AFTER, delay)]));
    let app = Router::new()
        .route("/short", busy(StatusCode::TOO_MANY_REQUESTS, "17"))
        .route("/long", busy(StatusCode::SERVICE_UNAVAILABLE, "86400"))
        .route("/past", busy(StatusCode::SERVICE_UNAVAILABLE, "Sun, 06 Nov 1994 08:49:37 GMT"))
        .route("/vague", busy(StatusCode::SERVICE_UNAVAILABLE, "soon"));
    let workdir = Workdir::new();
    let node = node_over(&workdir, app).await;
    for (uri, seconds) in
        [("api://short", 17), ("api://long", 300), ("api://past", 1), ("api://vague", 1)]
    {
        let ClientError::Unavailable { retry_after, .. } = error_of(&node, uri).await else {
            panic!("{uri} should be unavailable")
        };
        assert_eq!(retry_after, Some(Duration::from_secs(seconds)), "{uri}");
    }
}

#[tokio::test]
async fn an_answer_of_unknown_length_is_charged_to_the_caller_as_it_grows() {
    let chunked = |count| {
        let chunks = stream::repeat(Ok::<_, Infallible>(&[b'1'; 10_000][..]));
        get(async move || Body::from_stream(chunks.take(count)))
    };
    let compressed = |count| answer("text/plain", "gzip", &gzip(&[b'1'; 10_000]).repeat(count));
    let app = Router::new()
        .route("/chunked/fits", chunked(30))
        .route("/chunked/large", chunked(900))
        .route("/compressed/fits", compressed(30))
        .route("/compressed/large", compressed(900));
    let api = mock(app).await;
    let config = format!(
        "token = [{{ secret = 'ada', subject = 'ada' }}]
        limits.per_subject.buffered_bytes = 2_000_000
        [[upstream]]
        uri = 'api://{{+path}}'
        url = '{api}/{{+path}}'
        max_bytes = 8_000_000
        timeout_ms = 60_000"
    );
    let workdir = Workdir::new();
    let mut node = workdir.serve_config(&config).await;
    node.client = node.client.clone().with_token("ada").unwrap();
    for kind in ["chunked", "compressed"] {
        assert_eq!(node.text(&format!("api://{kind}/fits")).await, "1".repeat(300_000));
        // A node that read on without charging would get as far as `max_bytes`.
        let message = error_of(&node, &format!("api://{kind}/large")).await.to_string();
        assert!(message.contains("per_subject.buffered_bytes"), "{kind}: {message}");
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let elsewhere = mock(Router::new().fallback("another origin")).await;
    let key = async |request: Request| format!("{:?}", request.headers()["authorization"]);
    let app = Router::new()
        .route("/old", get(Redirect::permanent("/new")))
        .route("/new", get(key))
        .route("/loop", get(Redirect::temporary("/loop")))
        .route("/away", get(Redirect::temporary(&elsewhere)))
        .route("/detour", get(Redirect::temporary("/away")));
    let workdir = Workdir::new();
    let node = node_over(&workdir, app).await;
    assert!(node.text("api://old").await.contains("s3cret-in-header"));
    for (uri, expected) in
        [("api://loop", "too many"), ("api://away", "origin"), ("api://detour", "origin")]
    {
        let message = error_of(&node, uri).await.to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn only_the_upstream_that_names_a_proxy_goes_through_it() {
    let api = mock(Router::new().fallback("directly")).await;
    let echo = async |request: Request| {
        format!("{} {:?}", request.uri(), request.headers()["proxy-authorization"])
    };
    let proxy = mock(Router::new().fallback(echo)).await.replace("://", "://ada:pw@");
    let config = format!(
        "upstream = [
            {{ uri = 'far://x', url = '{api}/x', proxy = '{proxy}' }},
            {{ uri = 'near://x', url = '{api}/x' }},
        ]"
    );
    let workdir = Workdir::new();
    let node = workdir.serve_config(&config).await;
    assert_eq!(node.text("far://x").await, format!("{api}/x \"Basic YWRhOnB3\""));
    assert_eq!(node.text("near://x").await, "directly");
}
