//! What runs when a URI gains its first subscriber on a node, and when it loses its last.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use mcpcast::{Builder, Context, Error, Limits, Resource, Result, State, resource};

use crate::support::*;

#[resource("feed://{id}", while_subscribed = follow, on_unsubscribed = release)]
fn feed(id: u32) -> String {
    id.to_string()
}

async fn follow(cx: Context, State(log): State<Log>) {
    let id = cx.variables().joined("id").unwrap();
    log.push(format!("follow {id}"));
    let _stopped = log.on_drop(&format!("stop {id}"));
    std::future::pending::<()>().await;
}

async fn release(cx: Context, State(log): State<Log>) {
    log.push(format!("release {}", cx.variables().joined("id").unwrap()));
}

fn feeds(log: &Log) -> Builder {
    docs().resource(feed).state(log.clone())
}

#[tokio::test]
async fn they_run_once_for_all_the_subscribers_of_a_uri_in_any_spelling() {
    let log = Log::default();
    let node = Node::start(feeds(&log)).await;
    let first = node.modern().watch(&["feed://1"]).await;
    log.expect(&["follow 1"]).await;
    let second = node.connect(LEGACY).await.watch(&["FEED://%31", "feed://2"]).await;
    log.expect(&["follow 2"]).await;

    drop(first);
    second.peer.ok("resources/unsubscribe", json!({ "uri": "feed://2" })).await;
    log.expect(&["stop 2", "release 2"]).await;
    second.peer.delete().await;
    log.expect(&["stop 1", "release 1"]).await;
    let _again = node.modern().watch(&["feed://1"]).await;
    log.expect(&["follow 1"]).await;
}

#[tokio::test]
async fn they_run_on_the_node_that_has_the_stream_and_move_with_it() {
    let logs = [Log::default(), Log::default()];
    let redis = Redis::start().await;
    let a = Node::start(feeds(&logs[0]).redis(redis.url())).await;
    let b = Node::start(feeds(&logs[1]).redis(redis.url())).await;
    let session = b.connect(LEGACY).await;
    session.subscribe("feed://1").await;

    let on_a = session.on(&a).get().await;
    logs[0].expect(&["follow 1"]).await;
    assert_eq!(logs[1].take(), NOTHING);
    let _on_b = session.get().await;
    on_a.rest().await;
    logs[0].expect(&["stop 1", "release 1"]).await;
    logs[1].expect(&["follow 1"]).await;
}

#[tokio::test]
async fn a_uri_whose_variables_do_not_parse_starts_nothing() {
    let log = Log::default();
    let node = Node::start(feeds(&log)).await;
    let _invalid = node.modern().watch(&["feed://abc"]).await;
    let _valid = node.modern().watch(&["feed://2"]).await;
    log.expect(&["follow 2"]).await;
}

#[tokio::test]
async fn a_caller_who_may_not_subscribe_starts_nothing() {
    let log = Log::default();
    let private =
        Resource::new("private://{id}", || async { "" }).tenants(["acme"]).while_subscribed(follow);
    let node = Node::start(with_tokens(feeds(&log)).resource(private)).await;
    let _refused = node.modern().token("ada-elsewhere").watch(&["private://1"]).await;
    let _granted = node.modern().token("ada").watch(&["private://2"]).await;
    log.expect(&["follow 2"]).await;
}

#[tokio::test]
async fn a_new_subscriber_waits_for_the_clean_up_after_the_last_one() {
    let log = Log::default();
    let gate = Gate::default();
    let slow_release = |State(gate): State<Gate>, State(log): State<Log>| async move {
        gate.pass().await;
        log.push("released");
    };
    let slow = Resource::new("feed://{id}", || async { "" })
        .while_subscribed(follow)
        .on_unsubscribed(slow_release);
    let node = Node::start(gate.install(docs()).state(log.clone()).resource(slow)).await;
    let first = node.modern().watch(&["feed://1"]).await;
    log.expect(&["follow 1"]).await;
    drop(first);
    gate.entered(1).await;
    let _second = node.modern().watch(&["feed://1"]).await;
    gate.open();
    log.expect(&["stop 1", "released", "follow 1"]).await;
}

#[tokio::test]
async fn a_hook_that_fails_is_started_again_and_can_announce_changes() {
    async fn flaky(cx: Context, State(runs): State<Arc<AtomicUsize>>) -> Result<()> {
        match runs.fetch_add(1, SeqCst) {
            0 => panic!("the first run"),
            1 => Err(Error::message("the second run")),
            _ => Ok(cx.server().notify_resource_updated(cx.uri()).await?),
        }
    }
    let resource = Resource::new("feed://it", || async { "" }).while_subscribed(flaky);
    let node = Node::start(docs().resource(resource).state(Arc::<AtomicUsize>::default())).await;
    assert_eq!(node.modern().watch(&["feed://it"]).await.stream.change().await, "feed://it");
}

#[tokio::test]
async fn they_follow_an_update_of_the_catalog() {
    let log = Log::default();
    let plain = Resource::new("feed://{id}", || async { "" });
    let node = Node::start(docs().resource(plain).state(log.clone())).await;
    let _watch = node.modern().watch(&["feed://1"]).await;
    let catalog = node.catalog();
    let replace = |catalog: &mut mcpcast::Catalog| {
        catalog.remove_resource("feed://{id}");
        catalog.add_resource(feed);
    };
    catalog.update(replace).await.unwrap();
    log.expect(&["follow 1"]).await;
    catalog.update(replace).await.unwrap();
    log.expect(&["stop 1", "release 1", "follow 1"]).await;
    catalog.update(|catalog| catalog.remove_resource("feed://{id}")).await.unwrap();
    log.expect(&["stop 1", "release 1"]).await;
}

#[tokio::test]
async fn a_clean_up_counts_against_the_caller_that_started_it() {
    let gate = Gate::default();
    let mut limits = Limits::default();
    limits.per_subject.subscriptions = 1;
    let slow = Resource::new("feed://{id}", || async { "" })
        .while_subscribed(follow)
        .on_unsubscribed(|State(gate): State<Gate>| async move { gate.pass().await });
    let log = Log::default();
    let builder = gate.install(with_tokens(bare())).state(log.clone()).resource(slow);
    let node = Node::start(builder.limits(limits)).await;
    let ada = node.modern().token("ada");
    let first = ada.listen(&["feed://1"]).await;
    log.expect(&["follow 1"]).await;
    drop(first);
    gate.entered(1).await;

    ada.listen(&["feed://2"]).await.assert_refused(429, "per_subject.subscriptions").await;
    assert_eq!(node.modern().token("bob").listen(&["feed://2"]).await.status, 200);
    gate.open();
    eventually("the place is free", || async { ada.listen(&["feed://2"]).await.status == 200 })
        .await;
}
