//! Clients that read late or never, and what they can cost.

use std::time::Duration;

use mcpcast::{CacheScope, Limits, Resource};

use crate::support::*;

fn impatient() -> Limits {
    Limits { stalled_peer: Duration::from_millis(400), ..Limits::default() }
}

#[tokio::test]
async fn a_reader_that_falls_behind_gets_merged_repeats_and_delays_nobody() {
    const PUBLISHES: usize = 1000;
    let (node, busy) = (Node::start(docs()).await, uri_of(8000));
    let mut slow = node.modern().watch(&[&busy, "doc://once"]).await;
    let mut prompt = node.modern().watch(&["doc://once"]).await;
    for _ in 0..PUBLISHES {
        node.publish(&busy).await;
        tokio::task::yield_now().await;
    }
    node.publish("doc://once").await;
    assert_eq!(prompt.stream.change().await, "doc://once");
    let heard = slow.heard(&node).await;
    assert_eq!(heard[0], "doc://once");
    assert!((2..PUBLISHES).contains(&heard.len()), "{}", heard.len());
}

#[tokio::test]
async fn a_stream_that_is_never_read_is_closed_and_its_place_freed() {
    let stall = async |version: fn(Peer) -> Peer| {
        let node = Node::start(docs().limits(Limits { streams: 1, ..impatient() })).await;
        let (peer, uris) =
            (version(node.modern()), Vec::from_iter((0..16).map(|n| uri_of(8000 - n))));
        let unread = peer.listen(&Vec::from_iter(uris.iter().map(String::as_str))).await;
        let has_room = || async {
            for uri in &uris {
                node.publish(uri).await;
            }
            node.modern().listen(&["doc://a"]).await.status == 200
        };
        eventually("the stream is closed", has_room).await;
        assert!(unread.breaks_off().await);
    };
    tokio::join!(stall(|http1| http1), stall(Peer::over_http2));
}

#[tokio::test]
async fn a_large_reply_that_is_never_read_breaks_off_and_its_bytes_freed() {
    let stall = async |version: fn(Peer) -> Peer, bytes: usize| {
        let node = Node::start(
            bare()
                .resource(sized())
                .limits(Limits { buffered_bytes: bytes + 100_000, ..impatient() }),
        )
        .await;
        let unread = version(node.modern()).read(&format!("size://{bytes}")).await;
        assert_eq!(unread.status, 200);
        let has_room = || async { node.modern().read("size://200000").await.status == 200 };
        eventually("the bytes are freed", has_room).await;
        assert!(unread.breaks_off().await);
    };
    // The smallest stalls only in its last frame, when its body has nothing more to give.
    tokio::join!(
        stall(|http1| http1, 8_000_000),
        stall(Peer::over_http2, 1_000_000),
        stall(Peer::over_http2, 250_000)
    );
}

#[tokio::test]
async fn readers_of_a_cached_copy_pay_for_it_once_and_for_as_long_as_they_hold_it() {
    let limits = Limits { cache_bytes: 2_000_000, buffered_bytes: 3_500_000, ..Limits::default() };
    let large = Resource::new("large://it", || async { "x".repeat(1_000_000) });
    let large = large.cache_ttl(Duration::from_hours(1)).cache_scope(CacheScope::Public);
    let node = Node::start(with_tokens(bare()).resource(large).limits(limits)).await;
    let read_as = async |token| node.modern().over_http2().token(token).read("large://it").await;
    let mut stalled = Vec::new();
    for _ in 0..3 {
        for token in ["ada", "ada", "bob", "ada-elsewhere"] {
            stalled.push(read_as(token).await);
        }
        node.publish("large://it").await;
    }
    assert!(stalled.iter().all(|reply| reply.status == 200));
    read_as("ada").await.assert_refused(503, "`buffered_bytes`").await;

    let (waited, ()) = tokio::join!(read_as("ada"), async { stalled.clear() });
    assert_eq!(waited.text().await.len(), 1_000_000);
}

#[tokio::test]
async fn large_replies_to_a_slow_sse_reader_wait_outside_redis_and_all_arrive() {
    const SIZE: usize = 400_000;
    let limits = Limits { body_bytes: SIZE, ..Limits::default() };
    let (redis, [a, b]) = cluster(|| docs().resource(sized()).limits(limits.clone())).await;
    let mut client = Duplex::sse(a.peer(LEGACY).at(a.url("/sse")), &b).await;
    let session = client.peer.url.rsplit('=').next().unwrap();
    let key = redis.command(&["KEYS", &format!("*{session}*")]).await;
    for _ in 0..7 {
        client.send("resources/read", json!({ "uri": format!("size://{SIZE}") })).await;
    }
    // A small reply stays in the store only once the stream has stopped taking any.
    let stored = eventually("the stream has stalled", || async {
        let before = redis.command(&["HVALS", &key]).await;
        client.peer.read("doc://small").await;
        Some(before).filter(|stored| stored.matches("doc://small").count() > 4)
    })
    .await;
    assert!(stored.len() < 2 * SIZE, "{}", stored.len());
    for _ in 0..7 {
        while client.message().await["result"]["contents"][0]["uri"] == "doc://small" {}
    }
}
