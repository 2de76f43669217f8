//! From a URI to a handler's typed arguments.

use mcpcast::{Json, Resource, Vars, resource};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Deserialize, Serialize)]
struct Found {
    a: Option<String>,
    b: Option<String>,
    all: Option<Vec<String>>,
}

#[tokio::test]
async fn templates_match_first_and_decode_once() {
    let (unmatched, malformed) = (Err(-32002), Err(-32602));
    let rows = [
        ("x://{a}", "x://a%20b", Ok(json!({ "a": "a b" }))),
        ("x://{a}", "x://a+b", Ok(json!({ "a": "a+b" }))),
        ("x://{a}", "x://%2520", Ok(json!({ "a": "%20" }))),
        ("x://{a}", "x://a%2Fb", Ok(json!({ "a": "a/b" }))),
        ("x://{a}", "x://%zz", malformed.clone()),
        ("x://{a}", "x://%FF", malformed),
        ("f://r/{a}", "f://r/a/b.txt", unmatched.clone()),
        ("f://r/{+a}", "f://r/a/b.txt", Ok(json!({ "a": "a/b.txt" }))),
        ("f://r/{a*}", "f://r/a/b.txt", Ok(json!({ "a": "a/b.txt" }))),
        ("f://r{/all*}", "f://r/a/b.txt", Ok(json!({ "all": ["a", "b.txt"] }))),
        ("x://p{?a,b}", "x://p", Ok(json!({}))),
        ("x://p{?a,b}", "x://p?b=2", Ok(json!({ "b": "2" }))),
        ("x://p{?a,b}", "x://p?a=1&b=2", Ok(json!({ "a": "1", "b": "2" }))),
        ("x://p{?a,b}", "x://p?b=2&a=1", Ok(json!({ "a": "1", "b": "2" }))),
        ("x://p{?a,b}", "x://p?a=", Ok(json!({ "a": "" }))),
        ("x://i{?all*}", "x://i?all=a&all=b%2Cc", Ok(json!({ "all": ["a", "b,c"] }))),
        ("x://u/{a,b}", "x://u/42,json", Ok(json!({ "a": "42", "b": "json" }))),
        ("x://i/{a}.json", "x://i/1Xjson", unmatched),
        ("x://i/{a}.json", "x://i/a.b.json", Ok(json!({ "a": "a.b" }))),
        ("x://i/{a}{.b}", "x://i/notes.md", Ok(json!({ "a": "notes", "b": "md" }))),
        ("x://n{/a}", "x://n", Ok(json!({}))),
        ("file:///café/{a}", "file:///café/é", Ok(json!({ "a": "é" }))),
        ("file:///café/{a}", "file:///caf%C3%A9/%c3%a9", Ok(json!({ "a": "é" }))),
    ];
    for (template, uri, expected) in rows {
        let echo = Resource::new(template, |Vars(found): Vars<Found>| async { Json(found) });
        let node = Node::start(bare().resource(echo)).await;
        let reply = node.connect(LEGACY).await.read(uri).await.message().await;
        let found = reply["result"]["contents"][0]["text"].as_str().map(|text| {
            let mut found: Value = text.parse().unwrap();
            found.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            found
        });
        let found = found.ok_or_else(|| reply["error"]["code"].as_i64().unwrap());
        assert_eq!(found, expected, "{uri} against {template}");
    }
}

#[tokio::test]
async fn the_most_literal_declaration_wins_in_any_order() {
    let all = ["r://{t}/{id}", "r://users/{id}", "r://users/me"];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let declared = order.map(|n| Resource::new(all[n], move || async move { all[n] }));
        let node =
            Node::start(declared.into_iter().fold(bare(), |builder, one| builder.resource(one)))
                .await;
        for (uri, winner) in ["r://teams/7", "r://users/7", "r://users/me"].into_iter().zip(all) {
            assert_eq!(node.modern().text(uri).await, winner);
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Csv,
}

#[resource("report://{year}/{format}{?draft,tags*}")]
fn report(year: u16, format: Format, draft: Option<bool>, tags: Vec<String>) -> String {
    format!("{year} {format:?} {draft:?} {tags:?}")
}

#[derive(Deserialize)]
struct Place {
    shelf: u8,
    title: String,
}

#[resource("book://{shelf}/{title}")]
async fn book(Vars(place): Vars<Place>) -> String {
    format!("{} on {}", place.title, place.shelf)
}

#[tokio::test]
async fn variables_arrive_typed_and_a_bad_one_is_named() {
    let node = Node::start(bare().resource(report).resource(book)).await;
    let peer = node.connect(LEGACY).await;
    assert_eq!(peer.text("report://2026/csv").await, "2026 Csv None []");
    assert_eq!(peer.text("report://1/json?tags=a&draft=true").await, r#"1 Json Some(true) ["a"]"#);
    assert_eq!(peer.text("book://3/1984").await, "1984 on 3");
    for (uri, variable) in [
        ("report://soon/csv", "year"),
        ("report://70000/csv", "year"),
        ("report://2026/pdf", "format"),
        ("report://2026/csv?draft=maybe", "draft"),
        ("book://-1/Emma", "shelf"),
    ] {
        let error = peer.read(uri).await.error().await;
        assert_eq!(error["code"], -32602, "{uri}");
        assert_says(&error["message"], variable);
    }
}

#[tokio::test]
async fn two_spellings_are_one_subscription_told_in_the_subscribers_spelling() {
    let (raw, encoded) = ("file:///café/1", "file:///caf%C3%A9/1");
    let node =
        Node::start(docs().resource(Resource::new("file:///café/{n}", || async { "" }))).await;
    for era in ERAS {
        for (subscribed, published) in [(raw, encoded), (encoded, raw)] {
            let mut watch = node.connect(era).await.watch(&[subscribed]).await;
            node.publish(published).await;
            assert_eq!(watch.heard(&node).await, [subscribed]);
        }
        let mut watch = node.connect(era).await.watch(&[raw, encoded]).await;
        node.publish(raw).await;
        assert_eq!(watch.heard(&node).await.len(), 1);
    }
}

#[tokio::test]
async fn a_change_reaches_every_uri_that_gives_the_handler_the_same_variables() {
    for (template, subscribed, published) in [
        ("x://p{?a,b}", "x://p?b=2&a=1", "x://p?a=1&b=2"),
        ("f://r/{+a}", "f://r/a%2Fb", "f://r/a/b"),
        ("x://{a}", "x://ada%40example.com", "x://ada@example.com"),
        ("x://{a}", "x://a b", "x://a%20b"),
    ] {
        let node = Node::start(docs().resource(Resource::new(template, || async { "" }))).await;
        let mut watch = node.modern().watch(&[subscribed]).await;
        node.publish(published).await;
        assert_eq!(watch.heard(&node).await, [subscribed]);
    }
}
