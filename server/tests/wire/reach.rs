//! Which subscribers and cached copies a change reaches.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use mcpcast::{Builder, State, resource};

use crate::support::*;

type Runs = Arc<AtomicUsize>;

#[resource("item://{id}{?fields}", cache_ttl_ms = 60_000, cache_scope = "public")]
fn item(id: u64, fields: Option<String>, State(runs): State<Runs>) -> String {
    format!("{id} {fields:?} {}", runs.fetch_add(1, SeqCst))
}

#[resource("agent://{name}")]
fn agent(name: String) -> String {
    name
}

fn items() -> Builder {
    docs().resource(item).resource(agent).state(Runs::default())
}

const SAME: [&str; 5] =
    ["item://+7", "item://007", "item://07?fields=id", "item://7", "item://7?fields=total"];

#[tokio::test]
async fn a_change_reaches_every_query_and_every_spelling_of_a_number() {
    let (_redis, [a, b]) = cluster(items).await;
    let uris = [&SAME[..], &["item://70", "item://70?fields=total", "agent://007"]].concat();
    for published in ["item://7", "item://0007"] {
        let mut listening = a.modern().watch(&uris).await;
        let away = a.connect(LEGACY).await;
        for uri in &uris {
            away.subscribe(uri).await;
        }
        b.publish(published).await;
        b.publish("agent://7").await;
        assert_eq!(listening.heard(&b).await, SAME);
        assert_eq!(away.on(&b).watch(&[]).await.heard(&a).await, SAME);
    }
}

#[tokio::test]
async fn it_removes_their_cached_copies_too() {
    let (_redis, [a, b]) = cluster(items).await;
    let peer = a.modern();
    for uri in SAME {
        let before = peer.text(uri).await;
        assert_eq!(peer.text(uri).await, before);
        b.publish("item://7").await;
        assert_ne!(peer.text(uri).await, before, "{uri}");
    }
}

#[tokio::test]
async fn a_session_that_was_away_hears_of_a_plain_publish_that_its_node_received() {
    let (redis, [node]) = cluster(docs).await;
    let mut listening = node.modern().watch(&["doc://a"]).await;
    let away = node.connect(LEGACY).await;
    away.subscribe("doc://a").await;
    away.subscribe("doc://b").await;
    let change = r#"{"method":"notifications/resources/updated","params":{"uri":"doc://a"}}"#;
    redis.command(&["PUBLISH", "mcpcast:{notifications}", change]).await;
    assert_eq!(listening.stream.change().await, "doc://a");
    assert_eq!(away.watch(&[]).await.heard(&node).await, ["doc://a"]);
}
