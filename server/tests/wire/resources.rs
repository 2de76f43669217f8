//! Declaring resources, and what a read gives.

use std::sync::Arc;
use std::time::Duration;

use mcpcast::{
    Annotations, CacheScope, Contents, Context, Error, IntoContents, Json, Resource, Result, Role,
    State, resource,
};

use crate::support::*;

pub fn annotations() -> Annotations {
    let last_modified = Some("2026-01-02T03:04:05Z".to_owned());
    Annotations { audience: vec![Role::User], priority: Some(0.5), last_modified }
}

/// The cover.
///
/// In colour.
#[resource(
    "book://cover",
    name = "front",
    title = "Cover",
    mime_type = "image/png",
    size = 2,
    annotations = annotations(),
    icon = "https://example.com/icon.png",
    meta("example.com/shelf", 3),
    cache_ttl_ms = 1500,
    cache_scope = "public"
)]
pub fn cover() -> Vec<u8> {
    vec![0xFB, 0xFF]
}

/// One page.
#[resource("book://pages/{number}", mime_type = "image/png")]
async fn page(number: u8, State(offset): State<u8>) -> Vec<u8> {
    vec![number + offset]
}

#[tokio::test]
async fn the_attribute_and_the_builder_declare_the_same_resource() {
    let built = Resource::new("book://cover", || async { cover() })
        .name("front")
        .title("Cover")
        .description("The cover.\n\nIn colour.")
        .mime_type("image/png")
        .size(2)
        .annotations(annotations())
        .icon("https://example.com/icon.png")
        .meta("example.com/shelf", 3)
        .cache_ttl(Duration::from_millis(1500))
        .cache_scope(CacheScope::Public);
    let listed = json!([{
        "uri": "book://cover", "name": "front", "title": "Cover",
        "description": "The cover.\n\nIn colour.", "mimeType": "image/png", "size": 2,
        "annotations": { "audience": ["user"], "priority": 0.5, "lastModified": "2026-01-02T03:04:05Z" },
        "icons": [{ "src": "https://example.com/icon.png" }], "_meta": { "example.com/shelf": 3 },
    }]);
    for builder in [bare().resource(cover), bare().resource(built)] {
        let peer = Node::start(builder).await.modern();
        assert_eq!(peer.ok("resources/list", json!({})).await["resources"], listed);
        let read = peer.read("book://cover").await.result().await;
        let contents = json!([{
            "uri": "book://cover", "mimeType": "image/png", "blob": "+/8=",
            "_meta": { "example.com/shelf": 3 },
        }]);
        assert_eq!(read["contents"], contents);
        assert_eq!((&read["ttlMs"], &read["cacheScope"]), (&json!(1500), &json!("public")));
    }
}

#[tokio::test]
async fn a_template_has_its_functions_name_and_its_declared_type_everywhere() {
    let peer = Node::start(bare().resource(page).state(1_u8)).await.modern();
    let listed = json!([{
        "uriTemplate": "book://pages/{number}", "name": "page",
        "description": "One page.", "mimeType": "image/png",
    }]);
    assert_eq!(peer.ok("resources/templates/list", json!({})).await["resourceTemplates"], listed);
    assert_eq!(peer.ok("resources/list", json!({})).await["resources"], json!([]));
    let contents = json!([{ "uri": "book://pages/64", "mimeType": "image/png", "blob": "QQ==" }]);
    assert_eq!(peer.read("book://pages/64").await.result().await["contents"], contents);
    assert_eq!(page(1, State(2)).await, [3], "it stays an ordinary function");
}

fn giving<T: IntoContents + Send + 'static>(make: fn() -> T) -> Resource {
    Resource::new("x://it", move || async move { make() })
}

#[tokio::test]
async fn each_return_type_has_its_default_form() {
    let text = |kind, text| json!([{ "uri": "x://it", "mimeType": kind, "text": text }]);
    let blob = json!([{ "uri": "x://it", "mimeType": "application/octet-stream", "blob": "+/8=" }]);
    let awkward = "\"\\\n\0\u{1f}é😀";
    let explicit =
        || vec![Contents::text("a").uri("x://a").mime_type("text/csv"), Contents::blob(vec![])];
    let rows = [
        (giving(|| "\"\\\n\0\u{1f}é😀"), text("text/plain", awkward)),
        (giving(String::new), text("text/plain", "")),
        (giving(|| Arc::<str>::from("a")), text("text/plain", "a")),
        (giving(|| Ok::<_, Error>(Some("a"))), text("text/plain", "a")),
        (giving(|| Json(["a"])), text("application/json", r#"["a"]"#)),
        (giving(|| json!({ "a": 1 })), text("application/json", r#"{"a":1}"#)),
        (giving(|| Json(1)).mime_type("text/x-number"), text("text/x-number", "1")),
        (giving(|| b"\xFB\xFF"), blob.clone()),
        (giving(|| bytes::Bytes::from_static(b"\xFB\xFF")), blob),
        (
            giving(explicit).mime_type("image/png"),
            json!([
                { "uri": "x://a", "mimeType": "text/csv", "text": "a" },
                { "uri": "x://it", "mimeType": "image/png", "blob": "" },
            ]),
        ),
    ];
    for (resource, expected) in rows {
        let peer = Node::start(bare().resource(resource)).await.modern();
        assert_eq!(peer.read("x://it").await.result().await["contents"], expected);
    }
}

#[resource("fail://{how}")]
async fn failing(how: String) -> Result<Option<Vec<Contents>>> {
    match &*how {
        "none" => Ok(None),
        "empty" => Ok(Some(vec![])),
        "absent" => Err(Error::not_found()),
        "message" => Err(Error::message("The shop is closed")),
        "params" => Err(Error::invalid_params("Pages count from 1")),
        "rpc" => Err(Error::rpc(7, "Seven", Some(json!([7])))),
        "io" => Err(std::io::Error::other("password=hunter2").into()),
        _ => panic!("password=hunter2"),
    }
}

#[tokio::test]
async fn what_is_not_there_is_an_error_with_its_eras_code() {
    let node = Node::start(bare().resource(failing)).await;
    for revision in REVISIONS {
        let peer = node.connect(revision).await;
        for uri in ["other://it", "fail://none", "fail://empty", "fail://absent"] {
            let error = peer.read(uri).await.error().await;
            assert_eq!(error["code"], if revision == MODERN { -32602 } else { -32002 });
            assert_eq!(error["data"], json!({ "uri": uri }));
        }
    }
}

#[tokio::test]
async fn a_failure_says_only_what_the_handler_chose() {
    let node = Node::start(bare().resource(failing)).await;
    let hidden = json!({ "code": -32603, "message": "Internal error" });
    for era in ERAS {
        let peer = node.connect(era).await;
        for (uri, expected) in [
            ("fail://panic", hidden.clone()),
            ("fail://io", hidden.clone()),
            ("fail://message", json!({ "code": -32603, "message": "The shop is closed" })),
            ("fail://params", json!({ "code": -32602, "message": "Pages count from 1" })),
            ("fail://rpc", json!({ "code": 7, "message": "Seven", "data": [7] })),
        ] {
            assert_eq!(peer.read(uri).await.error().await, expected);
        }
    }
}

#[tokio::test]
async fn cache_hints_default_to_none_and_are_absent_from_sessions() {
    let node = Node::start(docs().resource(cover)).await;
    let read = node.modern().read("doc://a").await.result().await;
    assert_eq!((&read["ttlMs"], &read["cacheScope"]), (&json!(0), &json!("private")));
    for uri in ["doc://a", "book://cover"] {
        assert_eq!(keys(&node.connect(LEGACY).await.read(uri).await.result().await), "contents");
    }
}

#[tokio::test]
async fn unicode_line_breaks_are_escaped_in_events() {
    let breaks = "a\u{2028}b\u{2029}c\u{85}d";
    let echo = Resource::new("x://{any}", move |_: Context| async move { breaks });
    let node = Node::start(docs().resource(echo)).await;
    let (peer, uri) = (node.connect("2025-06-18").await, format!("x://{breaks}"));
    let mut watch = peer.watch(&[&uri]).await;
    node.publish(&uri).await;
    let mut read = peer.header("accept", "text/event-stream").read("x://it").await;
    for stream in [&mut read, &mut watch.stream] {
        let event = loop {
            match stream.event().await.unwrap() {
                event if event.contains("data:") => break event,
                _ => {}
            }
        };
        assert_says(event, r"a\u2028b\u2029c\u0085d");
    }
}
