//! The tool `wait_for_changes`, which must miss nothing between a read and the wait.

use std::time::Duration;

use mcpcast::{Builder, Limits, NodeHandle, Resource, State, Tool};

use crate::support::*;

fn tools() -> Builder {
    docs().resource(sized()).resource_tools()
}

async fn token_of_read(peer: &Peer, uri: &str) -> String {
    split_token(&peer.tool_text("read_resource", json!({ "uri": uri })).await).1.to_owned()
}

/// What a wait of `seconds` says, and its token.
async fn wait(peer: &Peer, uris: &[&str], since: Value, seconds: u32) -> (String, Value) {
    let arguments = json!({ "uris": uris, "since": since, "timeout_seconds": seconds });
    let result = peer.tool_text("wait_for_changes", arguments).await;
    assert!(result.len() <= 20_000);
    let (text, token) = split_token(&result);
    (text.to_owned(), token.into())
}

/// Adds `held://it`, which logs when it gains a subscriber, and so shows that a wait has begun.
fn with_held(builder: Builder, log: &Log) -> Builder {
    let held = Resource::new("held://it", || async { "held" });
    let note = |State(log): State<Log>| async move { log.push("waiting") };
    builder.resource(held.while_subscribed(note)).state(log.clone())
}

async fn has_begun(log: &Log) {
    eventually("the wait has begun", || async { !log.take().is_empty() }).await;
}

#[tokio::test]
async fn a_change_between_a_read_and_a_wait_is_returned_once_on_any_node_and_revision() {
    let (redis, [a]) = cluster(tools).await;
    for revision in REVISIONS {
        a.publish("doc://early").await;
        let since = token_of_read(&a.connect(revision).await, "doc://a").await;
        a.publish("doc://a").await;
        let newcomer = Node::start(tools().redis(redis.url())).await.connect(revision).await;
        let uris = ["doc://a", "doc://early"];
        let (text, since) = wait(&newcomer, &uris, since.into(), 200).await;
        assert_eq!(text, "=== doc://a changed ===\ndoc://a");
        assert_eq!(wait(&a.modern(), &uris, since, 0).await.0, "Nothing changed in 0 s.");
    }
}

#[tokio::test]
async fn a_wait_without_a_token_starts_from_now_and_ends_with_a_change() {
    let log = Log::default();
    let (_redis, [a, b]) = cluster(|| with_held(tools(), &log)).await;
    b.publish("doc://before").await;
    let publish = async {
        has_begun(&log).await;
        b.publish("doc://during").await;
    };
    let peer = a.modern();
    let ((text, _), ()) =
        tokio::join!(wait(&peer, &["doc://", "held://it"], Value::Null, 200), publish);
    assert_eq!(text, "=== doc://during changed ===\ndoc://during");
}

#[tokio::test]
async fn the_earliest_of_several_tokens_counts() {
    let node = Node::start(tools()).await;
    let peer = node.modern();
    let early = token_of_read(&peer, "doc://a").await;
    node.publish("doc://a").await;
    let late = token_of_read(&peer, "doc://b").await;
    for since in [json!([late, early]), json!(format!("since: {early}, since: {late}"))] {
        assert_says(wait(&peer, &["doc://a"], since, 0).await.0, "doc://a changed");
    }
    for since in [json!([late]), json!(""), json!([])] {
        assert_says(wait(&peer, &["doc://a"], since, 0).await.0, "Nothing changed");
    }
}

#[tokio::test]
async fn where_it_cannot_know_it_says_that_a_uri_may_have_changed() {
    let log = Log::default();
    let (redis, [node]) = cluster(|| with_held(tools(), &log)).await;
    let peer = node.modern();
    let since = token_of_read(&peer, "doc://a").await;
    let of_another_hub = token_of_read(&Node::start(tools()).await.modern(), "doc://a").await;
    let from_the_future = format!("{since}000");
    for unknown in [json!("nonsense"), json!([since, of_another_hub]), json!(from_the_future + "7")]
    {
        let (text, since) = wait(&peer, &["doc://a", "size://"], unknown, 200).await;
        assert_says(
            &text,
            "=== doc://a may have changed ===\ndoc://a\n=== size:// may have changed",
        );
        assert_says(wait(&peer, &["doc://a", "size://"], since, 0).await.0, "Nothing changed");
    }
    let lose_everything = async {
        has_begun(&log).await;
        redis.command(&["FLUSHALL"]).await;
        node.publish("doc://other").await;
    };
    let ((text, _), ()) =
        tokio::join!(wait(&peer, &["held://it"], since.into(), 200), lose_everything);
    assert_eq!(text, "=== held://it may have changed ===\nheld");
}

#[tokio::test]
async fn a_plain_publish_is_returned_once() {
    let (redis, [a, b]) = cluster(tools).await;
    let since = token_of_read(&a.modern(), "doc://a").await;
    let message =
        json!({ "method": "notifications/resources/updated", "params": { "uri": "doc://a" } });
    redis.command(&["PUBLISH", "mcpcast:{notifications}", &message.to_string()]).await;
    let (text, since) = wait(&b.modern(), &["doc://a"], since.into(), 200).await;
    assert_says(text, "doc://a changed");
    assert_says(wait(&a.modern(), &["doc://a"], since, 0).await.0, "Nothing changed");
}

#[tokio::test]
async fn every_uri_is_named_and_contents_follow_while_they_fit() {
    let node = Node::start(tools()).await;
    let since = token_of_read(&node.modern(), "doc://a").await;
    for uri in ["size://12000", "size://11000", "size://3", "size://x"] {
        node.publish(uri).await;
    }
    let (text, _) = wait(&node.modern(), &["size://"], since.into(), 0).await;
    let expected = [
        "=== size://12000 changed ===\n",
        "=== size://11000 changed ===\n[It does not fit here.",
        "=== size://3 changed ===\nxxx\n",
        "=== size://x changed ===\n[It could not be read: Internal error]",
    ];
    assert!(expected.iter().all(|part| text.contains(part)), "{text}");
    assert_says(text, &"x".repeat(12_000));
}

#[tokio::test]
async fn a_wait_of_no_time_still_has_each_uri_beneath_a_prefix_checked() {
    let slow_guard = || async {
        tokio::time::sleep(Duration::from_millis(10)).await;
        true
    };
    let guarded = Resource::new("guarded://{id}", || async { "" }).guard(slow_guard);
    let node = Node::start(tools().resource(guarded)).await;
    let since = token_of_read(&node.modern(), "doc://a").await;
    node.publish("guarded://1").await;
    for _ in 0..20 {
        let (text, _) = wait(&node.modern(), &["guarded://"], since.clone().into(), 0).await;
        assert_says(text, "guarded://1 changed");
    }
}

#[tokio::test]
async fn a_caller_waits_only_on_what_it_may_read() {
    let secret = Resource::new("doc://secret", || async { "" }).tenants(["acme"]);
    let node = Node::start(with_tokens(tools()).resource(secret)).await;
    let stranger = node.modern().token("ada-elsewhere");
    let since = token_of_read(&stranger, "doc://a").await;
    node.publish("doc://secret").await;
    assert_says(wait(&stranger, &["doc://"], since.into(), 0).await.0, "Nothing changed");
    for uri in ["doc://secret", "nothing://here"] {
        let error =
            stranger.tool_error("wait_for_changes", json!({ "uris": ["doc://a", uri] })).await;
        assert_eq!(error, format!("Resource not found: {uri}"));
    }
}

#[tokio::test]
async fn a_waiting_call_counts_as_a_stream_and_not_as_a_request() {
    let (mut limits, log) = (Limits::default(), Log::default());
    limits.per_subject.streams = 1;
    limits.per_subject.requests = 1;
    let node = Node::start(with_held(with_tokens(tools()), &log).limits(limits)).await;
    let ada = node.modern().token("ada");
    let meanwhile = async {
        has_begun(&log).await;
        assert_eq!(ada.text("doc://a").await, "doc://a");
        let another = json!({ "uris": ["doc://a"], "timeout_seconds": 0 });
        let refused = ada.call("wait_for_changes", another.clone()).await;
        refused.assert_refused(429, "`per_subject.streams`").await;
        node.modern().token("bob").tool_text("wait_for_changes", another).await;
        node.publish("held://it").await;
    };
    tokio::join!(wait(&ada, &["held://it"], Value::Null, 200), meanwhile);
}

#[tokio::test]
async fn a_drain_ends_a_wait_with_a_token_that_misses_nothing() {
    let (limits, log) =
        (Limits { drain_delay: Duration::ZERO, ..Limits::default() }, Log::default());
    for era in ERAS {
        let (_redis, [leaving, staying]) =
            cluster(|| with_held(tools(), &log).limits(limits.clone())).await;
        let peer = leaving.connect(era).await;
        log.take();
        let drain = async {
            has_begun(&log).await;
            leaving.stop();
        };
        let ((text, since), ()) =
            tokio::join!(wait(&peer, &["held://it"], Value::Null, 200), drain);
        assert_says(text, "Call again with the token below");
        leaving.stopped().await;
        staying.publish("doc://a").await;
        assert_says(wait(&peer.on(&staying), &["doc://a"], since, 200).await.0, "doc://a changed");
    }
}

#[tokio::test]
async fn without_redis_a_wait_fails_rather_than_say_that_nothing_changed() {
    let log = Log::default();
    let limits = Limits { hub_outage: Duration::from_hours(1), ..Limits::default() };
    let (redis, [node]) = cluster(|| with_held(tools(), &log).limits(limits.clone())).await;
    let peer = node.modern();
    let outage = async {
        has_begun(&log).await;
        redis.kill();
    };
    let arguments = json!({ "uris": ["held://it"], "timeout_seconds": 5 });
    let (reply, ()) = tokio::join!(peer.call("wait_for_changes", arguments), outage);
    reply.assert_refused(503, "notification hub").await;
}

#[tokio::test]
async fn a_handler_learns_what_was_announced_since_a_checkpoint() {
    let announced = |node: NodeHandle| async move {
        let first = node.changes_since("doc://", None).await?;
        for uri in ["doc://a", "size://1"] {
            node.notify(mcpcast::Notification::resource_updated(uri)).await?;
        }
        let second = node.changes_since("doc://", Some(first.checkpoint)).await?;
        mcpcast::Result::<_>::Ok(format!("{:?} {:?}", first.uris, second.uris))
    };
    let (_redis, [node]) = cluster(|| tools().tool(Tool::new("announced", announced))).await;
    assert_eq!(node.modern().tool_text("announced", json!({})).await, r#"None Some(["doc://a"])"#);
}
