//! One publish reaching every subscriber, on any node and in either era.

use mcpcast::hub::{Hub, RedisHub, Topic};
use mcpcast::{Error, Notification, Prompt, Resource, Tool};

use crate::support::*;

#[tokio::test]
async fn stream_subscribe_and_publish_on_three_nodes_give_exactly_one_notification() {
    let (_redis, [a, b, c]) = cluster(docs).await;
    for revision in &REVISIONS[1..] {
        for stream_first in [true, false] {
            let peer = c.connect(revision).await;
            if !stream_first {
                peer.on(&b).subscribe("doc://a").await;
            }
            let mut watch = peer.on(&a).watch(&[]).await;
            if stream_first {
                peer.on(&b).subscribe("doc://a").await;
            }
            c.publish("doc://a").await;
            c.publish("doc://other").await;
            assert_eq!(watch.heard(&c).await, ["doc://a"]);

            peer.on(&b).ok("resources/unsubscribe", json!({ "uri": "doc://a" })).await;
            c.publish("doc://a").await;
            assert_eq!(watch.heard(&c).await, NOTHING);
        }
    }
}

#[tokio::test]
async fn what_changed_before_subscribing_is_not_announced() {
    let (_redis, [a, b]) = cluster(docs).await;
    for era in ERAS {
        let peer = a.connect(era).await;
        b.publish("doc://a").await;
        assert_eq!(peer.watch(&["doc://a"]).await.heard(&b).await, NOTHING);
    }
}

#[tokio::test]
async fn another_service_publishes_through_the_hub_or_with_a_plain_publish() {
    let (redis, [node]) = cluster(docs).await;
    let hub = RedisHub::connect(&redis.url()).await.unwrap();
    let plain = r#"{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"doc://b"}}"#;
    for era in ERAS {
        let mut watch = node.connect(era).await.watch(&["doc://a", "doc://b"]).await;
        hub.publish(Topic::notifications(), Notification::resource_updated("doc://a"))
            .await
            .unwrap();
        for message in ["not JSON", r#"{"method":"notifications/other"}"#, plain] {
            redis.command(&["PUBLISH", "mcpcast:{notifications}", message]).await;
        }
        assert_eq!(watch.heard(&node).await, ["doc://a", "doc://b"]);
    }
}

#[tokio::test]
async fn services_with_different_prefixes_share_a_redis_and_nothing_else() {
    let (redis, [ours]) = cluster(docs).await;
    let theirs = Node::start(docs().redis(redis.url()).redis_prefix("theirs")).await;
    let mut watch = ours.connect(LEGACY).await.watch(&["doc://a"]).await;
    theirs.publish("doc://a").await;
    assert_eq!(watch.heard(&ours).await, NOTHING);
    assert_eq!(watch.peer.on(&theirs).read("doc://a").await.status, 404);
}

#[tokio::test]
async fn list_changes_reach_every_session_but_only_listeners_that_asked() {
    let offers =
        || docs().tool(Tool::new("t", || async {})).prompt(Prompt::new("p", || async { "" }));
    let (_redis, [a, b]) = cluster(offers).await;
    let mut session = a.connect(LEGACY).await.watch(&[]).await;
    let asked = json!({ "toolsListChanged": true, "resourceSubscriptions": [MARKER] });
    let mut stream =
        a.modern().send("subscriptions/listen", json!({ "notifications": asked })).await;
    assert_eq!(stream.message().await["params"]["notifications"], asked);

    b.notify_resource_list_changed().await.unwrap();
    b.notify(Notification::tool_list_changed()).await.unwrap();
    b.notify(Notification::prompt_list_changed()).await.unwrap();
    let all =
        ["prompts", "resources", "tools"].map(|list| format!("notifications/{list}/list_changed"));
    assert_eq!(session.heard(&b).await, all);
    assert_eq!(Watch { stream, peer: a.modern() }.heard(&b).await, all[2..]);
}

#[tokio::test]
async fn a_listen_for_nothing_on_offer_is_acknowledged_and_completed() {
    let peer = Node::start(docs()).await.modern();
    let asked = json!({ "toolsListChanged": true, "resourceSubscriptions": ["other://a"] });
    let stream = peer.send("subscriptions/listen", json!({ "notifications": asked })).await;
    let [acknowledged, completed] = stream.rest().await.try_into().unwrap();
    assert_eq!(acknowledged["params"]["notifications"], json!({}));
    assert_eq!(completed["result"]["resultType"], "complete");
    assert_eq!(completed["result"]["_meta"][SUBSCRIPTION_ID], completed["id"]);
}

#[tokio::test]
async fn a_session_cannot_subscribe_to_what_is_not_on_offer() {
    let peer = Node::start(docs()).await.connect(LEGACY).await;
    assert_eq!(
        peer.err("resources/subscribe", json!({ "uri": "other://a" })).await["code"],
        -32002
    );
}

#[tokio::test]
async fn a_guard_that_fails_is_an_error_and_no_silent_refusal() {
    let broken = || async { Err::<bool, _>(Error::message("The database is down")) };
    let node =
        Node::start(bare().resource(Resource::new("x://it", || async { "" }).guard(broken))).await;
    let subscribe =
        node.connect(LEGACY).await.send("resources/subscribe", json!({ "uri": "x://it" })).await;
    for reply in [subscribe, node.modern().listen(&["x://it"]).await] {
        reply.assert_refused(200, "The database is down").await;
    }
}

#[tokio::test]
async fn reports_with_one_fingerprint_are_one_change_until_another_comes_between() {
    let (_redis, [a, b]) = cluster(docs).await;
    let mut watch = a.modern().watch(&["doc://a"]).await;
    for (node, fingerprint, count) in [(&a, "1", 1), (&b, "1", 0), (&b, "2", 1), (&a, "1", 1)] {
        node.notify(Notification::resource_updated("doc://a").with_fingerprint(fingerprint))
            .await
            .unwrap();
        assert_eq!(watch.heard(node).await.len(), count);
    }
}
