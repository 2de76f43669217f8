//! Announcing that everything under a prefix has changed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use mcpcast::{Audience, CacheScope, Notification, Resource};

use crate::support::*;

fn files() -> mcpcast::Builder {
    docs().resource(Resource::new("file:///{+path}", || async { "" }))
}

#[tokio::test]
async fn a_prefix_reaches_each_spelling_under_it_on_any_node_and_after_a_resume() {
    let (_redis, [a, b]) = cluster(files).await;
    let under = ["file:///caf%C3%A9%2Fa", "file:///café/b", "file:///café/c/d"];
    let uris = [&under[..], &["file:///cafés", "file:///other"]].concat();
    let mut watches = [a.modern().watch(&uris).await, a.connect(LEGACY).await.watch(&uris).await];
    let away = a.connect(LEGACY).await;
    for uri in uris {
        away.subscribe(uri).await;
    }
    b.notify_resources_under("file:///café/").await.unwrap();
    for watch in &mut watches {
        assert_eq!(watch.heard(&b).await, under);
    }
    assert_eq!(away.on(&b).watch(&[]).await.heard(&a).await, under);
}

#[tokio::test]
async fn a_prefix_for_one_tenant_reaches_no_other() {
    let node = Node::start(with_tokens(files())).await;
    let mut acme = node.modern().token("ada").watch(&["file:///a"]).await;
    let mut globex = node.modern().token("ada-elsewhere").watch(&["file:///a"]).await;
    let notification =
        Notification::resources_under("file:///").to(Audience::Tenant("acme".into()));
    node.notify(notification).await.unwrap();
    assert_eq!(acme.heard(&node).await, ["file:///a"]);
    assert_eq!(globex.heard(&node).await, NOTHING);
}

#[tokio::test]
async fn a_prefix_removes_the_cached_copies_under_it_and_no_others() {
    let runs = Arc::new(AtomicUsize::new(0));
    let (_redis, [a, b]) = cluster(|| {
        let runs = runs.clone();
        let counted = Resource::new("run://{+path}", move || {
            let run = runs.fetch_add(1, SeqCst);
            async move { run.to_string() }
        });
        bare().resource(counted.cache_ttl(Duration::from_secs(60)).cache_scope(CacheScope::Public))
    })
    .await;
    let peer = a.modern();
    assert_eq!([peer.text("run://in/1").await, peer.text("run://out/1").await], ["0", "1"]);
    b.notify_resources_under("run://in/").await.unwrap();
    assert_eq!([peer.text("run://in/1").await, peer.text("run://out/1").await], ["2", "1"]);
}

#[tokio::test]
async fn a_prefix_can_be_posted_and_a_long_audience_cannot_multiply_a_body() {
    let node = Node::start(files().publish_token("secret")).await;
    let mut watch = node.modern().watch(&["file:///a/b", "file:///c"]).await;
    let publisher = node.modern().at(node.url("/publish")).token("secret");
    let mut posted = publisher.post(&json!({ "prefixes": ["file:///a/"] })).await;
    assert_eq!(posted.message().await, json!({ "published": 1 }));
    assert_eq!(watch.heard(&node).await, ["file:///a/b"]);

    publisher.post(&json!({ "prefixes": [""] })).await.assert_refused(400, "no scheme").await;
    let multiplied = json!({ "uris": vec!["a:b"; 400_000], "subject": "x".repeat(8_000) });
    publisher.post(&multiplied).await.assert_refused(413, "body_bytes").await;
}
