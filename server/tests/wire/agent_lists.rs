//! The tool `list_resources`.

use mcpcast::{Builder, Context, Listing, Page, Resource, ResourceInfo};

use crate::support::*;

/// A template whose instances are `uris`.
fn listed(template: &str, uris: impl IntoIterator<Item = String>) -> Resource {
    let uris: Vec<_> = uris.into_iter().collect();
    let list = move |page: Page| {
        let start: usize = page.after.map_or(0, |after| after.parse().unwrap());
        let end = uris.len().min(start + page.limit);
        let entries = uris[start..end].iter().map(|uri| ResourceInfo::new(uri, "name")).collect();
        std::future::ready(Listing { entries, next: (end < uris.len()).then(|| end.to_string()) })
    };
    Resource::new(template, || async { "" }).list(list)
}

fn files() -> Builder {
    let api = (0..1_500).map(|number| format!("file:///api/{number:04}.md"));
    let others =
        ["file:///guides/a/b.md", "file:///guides/caf%C3%A9.md", "file:///guides/hidden/c"];
    let is_visible = |cx: Context| async move { !cx.uri().contains("hidden") };
    let readme = Resource::new("file:///README.md", || async { "" }).title("Read\nme").size(2_500);
    let order = Resource::new("orders://{id}", || async { "" }).description("One order.");
    bare()
        .resource(listed("file:///{+path}", api.chain(others.map(String::from))).guard(is_visible))
        .resource(readme)
        .resource(order)
        .resource_tools()
}

#[tokio::test]
async fn one_level_has_counts_and_templates_and_nothing_that_a_guard_hides() {
    let peer = Node::start(files()).await.modern();
    let top = [
        "Template file:///{+path} (for example file:///README.md)",
        "Template orders://{id} (for example orders://ID) — One order.",
        "file:///README.md (3 KB) — Read me",
        "file:///api/ (1500 resources)",
        "file:///guides/ (2 resources)",
    ];
    for arguments in [json!({}), json!({ "under": "", "cursor": "" }), json!({ "under": "/" })] {
        assert_eq!(peer.tool_text("list_resources", arguments).await, top.join("\n"));
    }
    for under in ["file:///guides/", "file:///guides", "guides"] {
        let level = peer.tool_text("list_resources", json!({ "under": under })).await;
        assert_eq!(level, "file:///guides/a/ (1 resource)\nfile:///guides/caf%C3%A9.md");
    }
    let empty =
        peer.tool_text("list_resources", json!({ "under": "file:///guides/hidden/" })).await;
    assert!(empty.starts_with("Nothing is listed there."), "{empty}");
    assert_says(peer.tool_error("list_resources", json!({ "cursor": "x" })).await, "not a cursor");
}

#[tokio::test]
async fn a_long_level_goes_on_with_a_cursor_on_any_node() {
    let (_redis, nodes) = cluster::<2>(files).await;
    let mut arguments = json!({ "under": "file:///api/" });
    let mut lines = Vec::new();
    for node in nodes.iter().cycle() {
        let page = node.modern().tool_text("list_resources", arguments).await;
        lines.extend(page.lines().filter(|line| line.starts_with("file:")).map(String::from));
        let Some((_, cursor)) = page.split_once("cursor=") else { break };
        arguments = json!({ "cursor": cursor.trim_end_matches(']') });
    }
    assert_eq!(
        lines,
        Vec::from_iter((0..1_500).map(|number| format!("file:///api/{number:04}.md")))
    );
}

#[tokio::test]
async fn a_crowded_scheme_does_not_push_the_others_off_the_top_level() {
    let customers = listed("customers://{id}", (0..900).map(|id| format!("customers://{id}")));
    let peer = Node::start(files().resource(customers)).await.modern();
    let top = peer.tool_text("list_resources", json!({})).await;
    assert!(top.ends_with("\ncustomers:// (900 resources)\nfile:/// (1503 resources)"), "{top}");
}

#[tokio::test]
async fn a_source_that_fails_is_named_and_is_not_asked_for_another_directory() {
    let fail = || async { Err::<Listing, _>(mcpcast::Error::message("the shop is closed")) };
    let shop = Resource::new("shop://{id}", || async { "" }).list(fail);
    let peer = Node::start(files().resource(shop)).await.modern();
    assert_says(
        peer.tool_text("list_resources", json!({})).await,
        "not complete: the shop is closed",
    );
    let level = peer.tool_text("list_resources", json!({ "under": "file:///guides/a/" })).await;
    assert_eq!(level, "file:///guides/a/b.md");
}
