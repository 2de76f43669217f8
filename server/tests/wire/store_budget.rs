//! With default settings and a small Redis, a greedy caller fills only its own share of it.

use futures_util::{StreamExt, stream};
use mcpcast::{Builder, Limits};

use crate::support::*;

const FULL: &str = "fill their share of the store";

fn builder() -> Builder {
    with_tokens(docs()).resource(sized()).allow_anonymous()
}

/// Two nodes on a Redis of 64 MB.
async fn nodes() -> (Redis, [Node; 2]) {
    let (redis, nodes) = cluster(builder).await;
    redis.command(&["CONFIG", "SET", "maxmemory", "64mb"]).await;
    (redis, nodes)
}

async fn assert_another_tenant_is_served(redis: &Redis, [a, b]: &[Node; 2]) {
    let mut watch = a.login(LEGACY, "ada-elsewhere").await.watch(&["doc://a"]).await;
    b.publish("doc://a").await;
    assert_eq!(watch.stream.change().await, "doc://a");
    let peak: usize = redis.info("used_memory_peak").await.unwrap().parse().unwrap();
    assert!(peak < 40 << 20, "Redis held {peak} bytes");
}

/// Subscribes to URIs of 8 KB through each of `nodes` in turn, and gives how many were granted.
async fn subscribe_until_refused(session: &Peer, nodes: &[Node]) -> usize {
    for (number, node) in (0..2_300).zip(nodes.iter().cycle()) {
        let uri = format!("{}{number}", uri_of(8_000));
        let reply = session.on(node).send("resources/subscribe", json!({ "uri": uri })).await;
        if reply.status != 200 {
            reply.assert_refused(429, FULL).await;
            return number;
        }
    }
    panic!("every subscription was granted");
}

#[tokio::test]
async fn long_subscriptions() {
    let (redis, nodes) = nodes().await;
    let session = nodes[0].login(LEGACY, "ada").await;
    assert_eq!(subscribe_until_refused(&session, &nodes).await, 277);
    assert_another_tenant_is_served(&redis, &nodes).await;
    nodes[0].login(LEGACY, "bob").await.subscribe(&uri_of(8_000)).await;

    assert_eq!(session.get().await.status, 200);
    session.delete().await;
    nodes[1].login(LEGACY, "ada").await.subscribe(&uri_of(8_000)).await;
}

#[tokio::test]
async fn long_subscriptions_in_memory() {
    let limits = Limits { session_bytes: Some(1_000_000), ..Limits::default() };
    let node = [Node::start(builder().limits(limits)).await];
    assert_eq!(subscribe_until_refused(&node[0].login(LEGACY, "ada").await, &node).await, 10);
    node[0].login(LEGACY, "bob").await.subscribe(&uri_of(8_000)).await;
}

#[tokio::test]
async fn a_flood_of_initialize() {
    let (redis, nodes) = nodes().await;
    let capabilities = json!({ "extensions": { "x/y": { "z": "x".repeat(8_000) } } });
    let peers = nodes
        .each_ref()
        .map(|node| node.peer(LEGACY).over_http2().capable_of(capabilities.clone()));
    let replies =
        stream::iter(peers.iter().cycle().take(10_000)).map(Peer::initialize).buffered(16);
    let mut refusals = replies.filter(|reply| std::future::ready(reply.status != 200));
    refusals.next().await.expect("a refusal").assert_refused(429, FULL).await;
    assert_another_tenant_is_served(&redis, &nodes).await;
}

#[tokio::test]
async fn replies_for_an_sse_client_that_does_not_read() {
    let (redis, nodes) = nodes().await;
    let peer = nodes[0].peer("2024-11-05").over_http2().token("ada").at(nodes[0].url("/sse"));
    let mut stalled = Duplex::sse(peer, &nodes[1]).await;
    for _ in 0..700 {
        stalled.send("resources/read", json!({ "uri": "size://120000" })).await;
    }
    assert_another_tenant_is_served(&redis, &nodes).await;
}

#[tokio::test]
async fn a_reply_that_could_never_fit_becomes_an_error_and_its_sse_session_goes_on() {
    let (_redis, [a, b]) = nodes().await;
    let mut sse = Duplex::sse(a.peer("2024-11-05").token("ada").at(a.url("/sse")), &b).await;
    let reply = sse.call("resources/read", json!({ "uri": "size://7000000" })).await;
    assert_says(&reply["error"]["message"], "too large for HTTP+SSE");
    assert_says(&reply["error"]["message"], "`maxmemory`");
    let reply = sse.call("resources/read", json!({ "uri": "size://3" })).await;
    assert_eq!(reply["result"]["contents"][0]["text"], "xxx");
}
