//! The tool `search_resources`, by name and through an application's own search.

use mcpcast::{
    Builder, Contents, Context, Error, Next, Operation, Reply, Resource, Result, SearchHit,
    SearchQuery, SearchResults,
};

use crate::support::*;

/// Finds `note://0` to `note://99` for any query, each a little worse than the one before.
async fn every_note(query: SearchQuery) -> SearchResults {
    let hit = |number: u8| {
        let mut hit = SearchHit::new(format!("note://{number}"), 0.7 - f32::from(number) / 1000.0);
        hit.line = Some(2);
        hit.excerpt = Some(format!("secret\n{number}"));
        hit
    };
    SearchResults { hits: (0..100).map(hit).take(query.limit).collect(), notes: Vec::new() }
}

fn notes() -> Resource {
    let read =
        |cx: Context| async move { format!("first\nsecret {}", &cx.uri()["note://".len()..]) };
    Resource::new("note://{number}", read).search(every_note)
}

fn shop() -> Builder {
    let text = || async { "" };
    bare()
        .resource(Resource::new("orders://{id}", text).description("An order and its refunds."))
        .resource(Resource::new("policy://refunds", text).title("Refund policy"))
        .resource(Resource::new("policy://caf%C3%A9", text).description("営業時間"))
        .resource_tools()
}

async fn search(peer: &Peer, query: &str, limit: usize) -> String {
    peer.tool_text("search_resources", json!({ "query": query, "limit": limit })).await
}

#[tokio::test]
async fn resources_and_templates_are_found_by_uri_name_title_and_description() {
    let peer = Node::start(shop()).await.modern();
    assert_eq!(
        search(&peer, "What is the policy for a REFUND? (\"", 2).await,
        "policy://refunds — Refund policy\npolicy://caf%C3%A9\n  営業時間"
    );
    let template = "orders://{id} (a template: fill it in)\n  An order and its refunds.";
    assert_eq!(search(&peer, "order", 5).await, template);
    for query in ["café", "時間"] {
        assert!(search(&peer, query, 5).await.starts_with("policy://caf%C3%A9"));
    }
    let under = json!({ "query": "refund", "under": "orders://" });
    assert_eq!(peer.tool_text("search_resources", under).await, template);
    assert_says(search(&peer, "zebra", 5).await, "Nothing was found");
    for query in [" ".to_owned(), "x".repeat(2_001)] {
        assert_says(
            peer.tool_error("search_resources", json!({ "query": query })).await,
            "`query`",
        );
    }
}

#[tokio::test]
async fn an_applications_search_is_merged_by_score_and_a_failure_is_a_note() {
    let fail = || async { Err::<SearchResults, _>(Error::message("the index is away")) };
    let broken = Resource::new("wiki://{page}", || async { "" }).search(fail);
    let peer = Node::start(shop().resource(notes()).resource(broken)).await.modern();
    let expected = [
        "Note: wiki://{page} could not be searched: the index is away",
        "policy://refunds — Refund policy",
        "note://0\n  line 2: secret 0",
    ];
    assert_eq!(search(&peer, "refund", 2).await, expected.join("\n"));
}

#[tokio::test]
async fn a_caller_finds_only_what_it_may_read_and_still_gets_enough() {
    let from_90 = |cx: Context| async move { cx.uri() >= "note://90" };
    let node =
        Node::start(with_tokens(shop()).resource(notes().tenants(["acme"]).guard(from_90))).await;
    let found = search(&node.modern().token("ada"), "x", 2).await;
    assert_eq!(found, "note://90\n  line 2: secret 90\nnote://91\n  line 2: secret 91");
    assert_says(
        search(&node.modern().token("ada-elsewhere"), "note", 2).await,
        "Nothing was found",
    );
}

#[tokio::test]
async fn what_middleware_refuses_or_redacts_is_not_found() {
    async fn censor(operation: Operation, next: Next) -> Result<Reply> {
        match operation.name() {
            Some("note://0") => Err(Error::forbidden("no")),
            Some("note://1") => {
                let mut reply = next.run(operation).await?;
                if let Reply::Read(result) = &mut reply {
                    *result.contents_mut() = vec![Contents::text("first\n****** 1")];
                }
                Ok(reply)
            }
            _ => next.run(operation).await,
        }
    }
    let peer = Node::start(shop().resource(notes()).middleware(censor)).await.modern();
    assert_eq!(search(&peer, "secret", 1).await, "note://2\n  line 2: secret 2");
}
