//! A tool that changes something is not stopped halfway, and its change is announced.

use std::time::Duration;

use mcpcast::{Builder, Context, Limits, Result, State, tool};

use crate::support::*;

/// Stores its change in a way that cannot be cancelled, and then announces it.
#[tool]
async fn commit(cx: Context, State(gate): State<Gate>, State(log): State<Log>) -> Result<()> {
    let signalled = async {
        cx.cancelled().await;
        log.push("signalled");
        std::future::pending().await
    };
    tokio::select! {
        () = gate.pass() => Ok(cx.server().notify_resource_updated("doc://a").await?),
        never = signalled => never,
    }
}

fn committing(gate: &Gate, log: &Log) -> Builder {
    docs().tool(commit).state(gate.clone()).state(log.clone())
}

#[tokio::test]
async fn it_is_signalled_and_finishes_when_its_client_leaves_cancels_or_ends_its_session() {
    for way in ["disconnect", "cancel", "delete"] {
        let gate = Gate::default();
        let log = Log::default();
        let (_redis, [a, b]) = cluster(|| committing(&gate, &log)).await;
        let mut watch = b.modern().watch(&["doc://a"]).await;
        let peer = a.connect(if way == "disconnect" { MODERN } else { LEGACY }).await;
        let request = peer.message("tools/call", json!({ "name": "commit" }));
        let mut call = Box::pin(peer.post(&request));
        tokio::select! {
            _ = &mut call => panic!("the tool is still waiting"),
            () = gate.entered(1) => {}
        }
        match way {
            "cancel" => drop(
                peer.on(&b)
                    .tell("notifications/cancelled", json!({ "requestId": request["id"] }))
                    .await,
            ),
            "delete" => drop(peer.on(&b).delete().await),
            _ => drop(call),
        }
        log.expect(&["signalled"]).await;
        gate.open();
        assert_eq!(watch.stream.change().await, "doc://a", "{way}");
    }
}

#[tokio::test]
async fn it_is_dropped_after_the_grace_period() {
    let gate = Gate::default();
    let limits = Limits { cancel_grace: Duration::from_millis(50), ..Limits::default() };
    let peer = Node::start(committing(&gate, &Log::default()).limits(limits)).await.modern();
    tokio::select! {
        _ = peer.call("commit", json!({})) => panic!("the tool is still waiting"),
        () = gate.entered(1) => {}
    }
    assert_eq!(gate.finished().await, 0);
}

#[tokio::test]
async fn with_redis_away_its_reply_invites_no_retry_and_the_node_announces_later() {
    let gate = Gate::default();
    gate.open();
    let (redis, [other]) = cluster(docs).await;
    let link = redis.link().await;
    let node = Node::start(committing(&gate, &Log::default()).redis(link.url())).await;
    let mut watch = other.modern().watch(&["doc://a"]).await;

    link.cut();
    let reply = node.modern().call("commit", json!({})).await;
    assert_eq!(reply.header("retry-after"), "");
    let result = reply.result().await;
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(result["isError"] == true && !text.contains("try again"), "{result}");
    assert_says(text, "may have made its change");
    link.restore();
    assert_eq!(watch.stream.change().await, "doc://a");
}
