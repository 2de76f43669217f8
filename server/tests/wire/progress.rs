//! While a handler runs: progress, log messages, cancellation and disconnection.

use mcpcast::{Context, LogLevel, tool};

use crate::support::*;

#[tool]
pub async fn work(cx: Context) -> &'static str {
    cx.progress(1.0, Some(2.0), Some("half")).await;
    "done"
}

#[tool]
async fn chatter(cx: Context) {
    cx.log(LogLevel::Debug, "detail").await;
    cx.log(LogLevel::Error, json!({ "disk": "full" })).await;
}

#[tokio::test]
async fn a_reply_is_plain_json_unless_progress_was_asked_for_and_can_be_taken() {
    let node = Node::start(bare().tool(work)).await;
    for era in ERAS {
        let peer = node.connect(era).await;
        let params = |token| json!({ "name": "work", "_meta": { "progressToken": token } });
        for token in [json!("a"), json!(0)] {
            let stream = peer.send("tools/call", params(token.clone())).await;
            let [progress, reply] = stream.rest().await.try_into().unwrap();
            let expected =
                json!({ "progressToken": token, "progress": 1.0, "total": 2.0, "message": "half" });
            assert_eq!(
                (&progress["method"], &progress["params"]),
                (&json!("notifications/progress"), &expected)
            );
            assert_eq!(reply["result"]["content"][0]["text"], "done");
        }
        let json_only =
            peer.header("accept", "application/json").send("tools/call", params(json!(1))).await;
        for reply in [peer.call("work", json!({})).await, json_only] {
            assert_eq!((reply.is_stream(), &*reply.text().await), (false, "done"));
        }
    }
}

#[tokio::test]
async fn log_messages_follow_the_level_of_the_request_or_of_the_session() {
    let (_redis, [a, b]) = cluster(|| bare().tool(chatter)).await;
    let logs = async |peer: &Peer, meta: Value| {
        let mut all =
            peer.send("tools/call", json!({ "name": "chatter", "_meta": meta })).await.rest().await;
        all.pop();
        Vec::from_iter(all.iter_mut().map(|message| message["params"].take()))
    };
    let both = [
        json!({ "level": "debug", "data": "detail" }),
        json!({ "level": "error", "data": { "disk": "full" } }),
    ];
    assert!(logs(&a.modern(), json!({})).await.is_empty());
    let session = a.connect(LEGACY).await;
    for (level, expected) in [("debug", &both[..]), ("error", &both[1..]), ("critical", &[])] {
        assert_eq!(
            logs(&a.modern(), json!({ "io.modelcontextprotocol/logLevel": level })).await,
            expected
        );
        session.ok("logging/setLevel", json!({ "level": level })).await;
        assert_eq!(logs(&session.on(&b), json!({})).await, expected);
    }
    assert_eq!(session.err("logging/setLevel", json!({ "level": "loud" })).await["code"], -32602);
}

#[tokio::test]
async fn a_cancellation_on_another_node_stops_only_its_own_sessions_handler() {
    let gate = Gate::default();
    let (_redis, [a, b]) = cluster(|| gate.install(bare())).await;
    let (cancelling, bystander) = (a.connect(LEGACY).await, a.connect(LEGACY).await);
    let request = cancelling.message("tools/call", json!({ "name": "slow" }));
    let cancelled = async {
        assert!(cancelling.post(&request).await.rest().await.is_empty());
        gate.open();
    };
    let cancel = async {
        gate.entered(2).await;
        let params = json!({ "requestId": request["id"] });
        assert_eq!(cancelling.on(&b).tell("notifications/cancelled", params).await.status, 202);
    };
    assert_eq!(tokio::join!(bystander.post(&request), cancelled, cancel).0.text().await, "done");
    assert_eq!(gate.finished().await, 1);
}

#[tokio::test]
async fn a_cancellation_that_is_lost_in_a_gap_stops_its_handler_all_the_same() {
    let (redis, gate) = (Redis::start().await, Gate::default());
    let link = redis.link().await;
    let a = Node::start(gate.install(bare()).redis(link.url())).await;
    let b = Node::start(gate.install(bare()).redis(redis.url())).await;
    let session = a.connect(LEGACY).await;
    let request = session.message("tools/call", json!({ "name": "slow" }));
    let cancelled = async {
        assert!(session.post(&request).await.rest().await.is_empty());
        gate.open();
    };
    let cancel = async {
        gate.entered(2).await;
        link.cut();
        let params = json!({ "requestId": request["id"] });
        assert_eq!(session.on(&b).tell("notifications/cancelled", params).await.status, 202);
        redis.command(&["DEL", "mcpcast:{notifications}:log"]).await;
        link.restore();
    };
    let (other, (), ()) = tokio::join!(session.call("slow", json!({})), cancelled, cancel);
    assert_eq!(other.text().await, "done");
    assert_eq!(gate.finished().await, 1);
}

#[tokio::test]
async fn a_disconnect_cancels_a_sessionless_handler_but_not_a_sessions() {
    let (sessionless, in_session) = (Gate::default(), Gate::default());
    for (era, gate) in [(LEGACY, &in_session), (MODERN, &sessionless)] {
        let peer = Node::start(gate.install(bare())).await.connect(era).await;
        tokio::select! { _ = peer.call("slow", json!({})) => unreachable!(), () = gate.entered(1) => {} }
    }
    assert_eq!(sessionless.finished().await, 0);
    in_session.open();
    assert_eq!(in_session.finished().await, 1);
}
