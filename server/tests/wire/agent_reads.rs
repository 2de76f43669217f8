//! The tool `read_resource`.

use std::time::Duration;

use mcpcast::{Builder, CacheScope, Contents, Limits, Resource, State};

use crate::support::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

fn texts() -> Builder {
    let lines =
        || async { (1..=10_000).map(|n| format!("line {n}\n")).collect::<Vec<_>>().concat() };
    let parts = || async { vec![Contents::text("one").uri("part://1"), Contents::blob(PNG)] };
    docs()
        .resource(Resource::new("text://lines", lines))
        .resource(Resource::new("text://guides/getting-started.md", || async { "" }))
        .resource(Resource::new("text://long", || async {
            format!("{}\nend", "é😀".repeat(20_000))
        }))
        .resource(Resource::new("text://parts", parts))
        .resource(Resource::new("text://fake", || async { b"II*\0" }).mime_type("image/png"))
        .resource_tools()
}

async fn read(peer: &Peer, arguments: Value) -> String {
    let result = peer.tool_text("read_resource", arguments).await;
    assert!(result.encode_utf16().count() <= 20_000);
    split_token(&result).0.to_owned()
}

#[tokio::test]
async fn the_four_tools_are_read_only_and_the_instructions_say_what_the_caller_may_use() {
    let secret =
        Resource::new("secret://{id}", || async { "" }).tenants(["acme"]).description("Plans.");
    let node = Node::start(with_tokens(docs()).resource(secret).resource_tools()).await;
    let peer = node.modern().token("ada");
    let tools = peer.ok("tools/list", json!({})).await["tools"].take();
    let names = ["list_resources", "read_resource", "search_resources", "wait_for_changes"];
    assert_eq!(each(&tools, "name"), names);
    assert!(
        tools.as_array().unwrap().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true)
    );

    let instructions = peer.ok("server/discover", json!({})).await["instructions"].to_string();
    assert_says(&instructions, r"live resources: doc://{name}; Plans (secret://{id}).\n");
    assert!(names.iter().all(|name| instructions.contains(name)));
    let stranger = node.peer(LEGACY).token("ada-elsewhere").initialize().await.result().await;
    assert!(!stranger["instructions"].as_str().unwrap().contains("secret"));
}

#[tokio::test]
async fn a_window_says_which_lines_it_has_and_how_to_go_on() {
    let peer = Node::start(texts()).await.connect(LEGACY).await;
    assert_eq!(read(&peer, json!({ "uri": "doc://a" })).await, "doc://a");
    for (offset, limit, expected) in [
        (0, 2, "line 1\nline 2\n\n[Lines 1 to 2 of 10000. Go on with offset=3.]"),
        (-2, 0, "line 9999\nline 10000\n\n[Lines 9999 to 10000 of 10000.]"),
        (-3, 1, "line 9998\n\n[Lines 9998 to 9998 of 10000. Go on with offset=9999.]"),
        (10_001, 1, "[It ends at line 10000.]"),
        (i64::MAX, 1, "[It ends at line 10000.]"),
        (i64::MIN, 1, "line 1\n\n[Lines 1 to 1 of 10000. Go on with offset=2.]"),
    ] {
        let arguments = json!({ "uri": "text://lines", "offset": offset, "limit": limit });
        assert_eq!(read(&peer, arguments).await, expected);
    }
    assert_says(read(&peer, json!({ "uri": "text://lines" })).await, "Go on with offset=2081.");
    assert_eq!(
        read(&peer, json!({ "uri": "text://guides/getting-started.md" })).await,
        "[It is empty.]"
    );
}

#[tokio::test]
async fn a_very_long_line_is_read_in_parts() {
    let peer = Node::start(texts()).await.modern();
    let (mut joined, mut column) = (String::new(), 1);
    let last = loop {
        let part = read(&peer, json!({ "uri": "text://long", "column": column })).await;
        let Some((text, position)) = part.split_once("\n\n[Part of line 1 of 2.") else {
            break part;
        };
        joined += text;
        column = position.rsplit('=').next().unwrap().trim_end_matches(".]").parse().unwrap();
    };
    assert_eq!(joined + &last, format!("{}\nend", "é😀".repeat(20_000)));
}

#[tokio::test]
async fn the_size_of_a_result_is_a_setting() {
    let limits = Limits { resource_tool_characters: 1_000, ..Limits::default() };
    let peer = Node::start(texts().limits(limits)).await.modern();
    let result = peer.tool_text("read_resource", json!({ "uri": "text://lines" })).await;
    assert!((700..=1_000).contains(&result.len()), "{result}");
}

#[tokio::test]
async fn a_blob_is_described_and_only_a_real_image_is_shown() {
    let peer = Node::start(texts()).await.modern();
    let fake = read(&peer, json!({ "uri": "text://fake" })).await;
    assert_says(fake, "[Binary contents: image/png, 4 B.");
    let parts = peer.call("read_resource", json!({ "uri": "text://parts" })).await.result().await;
    assert_eq!(each(&parts["content"], "type"), ["image", "text"]);
    let (text, _) = split_token(parts["content"][1]["text"].as_str().unwrap());
    assert_eq!(text, "[part://1]\none\n[text://parts]\n[An image: image/png, 16 B.]");
}

#[tokio::test]
async fn a_uri_that_is_not_found_gets_the_nearest_that_the_caller_may_read() {
    let secret =
        Resource::new("text://getting-started-secretly", || async { "" }).tenants(["globex"]);
    let peer = Node::start(with_tokens(texts()).resource(secret)).await.modern().token("ada");
    for (missing, nearest) in [
        ("text://Getting_Started.md", "text://guides/getting-started.md"),
        ("getting-started", "text://guides/getting-started.md"),
        ("docs://42", "doc://{name}"),
    ] {
        let error = peer.tool_error("read_resource", json!({ "uri": missing })).await;
        assert_says(&error, &format!("The nearest are:\n{nearest}\n"));
        assert!(!error.contains("secretly"), "{error}");
    }
}

#[tokio::test]
async fn windows_share_the_read_cache_and_go_on_without_redis() {
    let log = Log::default();
    let counted = Resource::new("cached://it", |State(log): State<Log>| async move {
        log.push("run");
        "a\nb\n"
    });
    let counted = counted.cache_ttl(Duration::from_hours(1)).cache_scope(CacheScope::Public);
    let redis = Redis::start().await;
    let node = Node::start(texts().resource(counted).state(log.clone()).redis(redis.url())).await;
    for offset in [1, 2] {
        read(&node.modern(), json!({ "uri": "cached://it", "offset": offset })).await;
    }
    assert_eq!(log.take(), ["run"]);
    redis.kill();
    assert_eq!(read(&node.modern(), json!({ "uri": "cached://it" })).await, "a\nb");
}
