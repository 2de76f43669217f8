//! Sessions, which outlive their streams and their nodes.

use std::time::Duration;

use futures_util::{StreamExt, future, stream};
use mcpcast::{Context, Limits, Result, tool};

use crate::support::*;

const BOTH: [&str; 2] = ["doc://a", "doc://b"];

#[tokio::test]
async fn an_unknown_or_deleted_session_is_404_and_a_delete_anywhere_ends_the_stream() {
    let (_redis, [a, b]) = cluster(docs).await;
    let Watch { stream, peer } = a.connect(LEGACY).await.watch(&BOTH).await;
    assert_eq!(peer.on(&b).delete().await.status, 200);
    assert!(stream.rest().await.is_empty());
    for id in [peer.session.as_ref().unwrap(), "made-up", "é", &"0".repeat(32)] {
        let peer = peer.header("mcp-session-id", id);
        for reply in [peer.read("doc://a").await, peer.get().await, peer.delete().await] {
            reply.assert_refused(404, "Session not found").await;
        }
    }
}

#[tokio::test]
async fn the_newest_stream_takes_over_and_the_older_ends() {
    let (_redis, [a, b]) = cluster(docs).await;
    let mut older = a.connect(LEGACY).await.watch(&BOTH).await;
    for node in [&b, &b, &a] {
        let newer = older.peer.on(node).watch(&[]).await;
        assert!(std::mem::replace(&mut older, newer).stream.rest().await.is_empty());
    }
    b.publish("doc://a").await;
    assert_eq!(older.heard(&b).await, ["doc://a"]);
}

#[tokio::test]
async fn a_new_stream_anywhere_hears_what_changed_meanwhile() {
    let (redis, [a, b]) = cluster(docs).await;
    for revision in [LEGACY, "2025-03-26"] {
        let all = ["doc://heard", "doc://missed", "doc://quiet"];
        let Watch { mut stream, peer } = a.connect(revision).await.watch(&all).await;
        b.publish("doc://heard").await;
        assert_eq!(stream.change().await, "doc://heard");
        let resuming = peer.header("last-event-id", stream.last_event_id.as_ref().unwrap());
        drop(stream);
        for uri in ["doc://missed", "doc://missed", "doc://unsubscribed"] {
            b.publish(uri).await;
        }

        let later = Node::start(docs().redis(redis.url())).await;
        for node in [&a, &b, &later] {
            assert_eq!(resuming.on(node).watch(&[]).await.heard(&b).await, ["doc://missed"]);
            assert_eq!(peer.on(node).watch(&[]).await.heard(&b).await, all[..2]);
        }
    }
}

#[tokio::test]
async fn a_foreign_or_garbled_event_id_raises_the_sessions_own_subscriptions() {
    let (_redis, [a, b]) = cluster(docs).await;
    let mut other = a.connect(LEGACY).await.watch(&["doc://theirs"]).await;
    let peer = a.connect(LEGACY).await.watch(&BOTH).await.peer;
    other.heard(&a).await;
    a.publish("doc://theirs").await;
    for id in [other.stream.last_event_id.as_ref().unwrap(), "garbage", "é/0"] {
        let mut watch = peer.on(&b).header("last-event-id", id).watch(&[]).await;
        assert_eq!(watch.heard(&a).await, BOTH, "{id}");
    }
}

#[tokio::test]
async fn an_open_stream_keeps_a_silent_session_past_the_idle_time() {
    let limits = Limits { session_idle: Duration::from_millis(800), ..Limits::default() };
    let (redis, [a, b]) = cluster(|| docs().limits(limits.clone())).await;
    let mut watch = a.connect(LEGACY).await.watch(&BOTH).await;
    let idle = b.connect(LEGACY).await;
    let pattern = format!("*{}*", idle.session.as_ref().unwrap());
    let is_stored = || async { !redis.command(&["KEYS", &pattern]).await.is_empty() };
    assert!(is_stored().await);

    eventually("the younger session expires", || async { !is_stored().await }).await;
    assert_eq!(idle.read("doc://a").await.status, 404);
    b.publish("doc://a").await;
    assert_eq!(watch.heard(&b).await, ["doc://a"]);
}

#[tokio::test]
async fn abandoned_sessions_leave_only_keys_that_expire() {
    let (redis, [node]) = cluster(docs).await;
    let abandon = async |count| {
        let one = async |_| drop(node.connect(LEGACY).await.watch(&["doc://a"]).await);
        stream::iter(0..count).for_each_concurrent(20, one).await;
        let channels =
            [redis.info("pubsub_channels").await, redis.info("pubsubshard_channels").await];
        (channels, redis.info("connected_clients").await)
    };
    let baseline = abandon(20).await;
    abandon(200).await;
    eventually("Redis is back to its baseline", || async { abandon(0).await == baseline }).await;
    let keyspace = redis.info("db0").await.unwrap();
    let counts: Vec<usize> =
        keyspace.split([',', '=']).filter_map(|field| field.parse().ok()).collect();
    assert!(counts[0] > 220 && counts[0] == counts[1], "{keyspace}");
}

#[tool]
async fn count(cx: Context) -> Result<String> {
    let Some(session) = cx.session() else { return Ok("no session".to_owned()) };
    Ok(session.update("calls", |calls: Option<u32>| calls.unwrap_or(0) + 1).await?.to_string())
}

#[tool]
async fn forget(cx: Context) -> Result<String> {
    let session = cx.session().unwrap();
    let calls: Option<u32> = session.get("calls").await?;
    session.remove("calls").await?;
    Ok(format!("{calls:?}"))
}

#[tokio::test]
async fn session_state_loses_no_update_from_two_nodes_at_once() {
    let (_redis, nodes) = cluster::<2>(|| bare().tool(count).tool(forget)).await;
    let call = async |peer: Peer, tool| peer.call(tool, json!({})).await.text().await;
    let peer = nodes[0].connect(LEGACY).await;
    let counts = future::join_all((0..30).map(|n| call(peer.on(&nodes[n % 2]), "count"))).await;
    let mut counts: Vec<u32> = counts.iter().map(|count| count.parse().unwrap()).collect();
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=30));

    assert_eq!(call(nodes[1].connect(LEGACY).await, "count").await, "1");
    assert_eq!(call(nodes[1].modern(), "count").await, "no session");
    assert_eq!(call(peer.on(&nodes[1]), "forget").await, "Some(30)");
    assert_eq!(call(peer, "forget").await, "None");
}

#[tokio::test]
async fn a_stream_cut_in_the_middle_of_a_replay_is_still_owed_the_rest() {
    let (_redis, [a, b]) = cluster(docs).await;
    let peer = a.connect(LEGACY).await;
    for uri in BOTH {
        peer.subscribe(uri).await;
        a.publish(uri).await;
    }
    let mut stream = peer.get().await;
    let first = stream.change().await;
    let resuming = peer.header("last-event-id", stream.last_event_id.as_deref().unwrap_or(""));
    let heard = resuming.on(&b).watch(&[]).await.heard(&a).await;
    assert!(
        BOTH.iter().all(|uri| *uri == first || heard.iter().any(|other| other == uri)),
        "{heard:?}"
    );
}

#[tokio::test]
async fn event_ids_are_unique_in_a_session_though_a_plain_publish_has_no_position() {
    let (redis, [node]) = cluster(docs).await;
    let plain = json!(mcpcast::Notification::resource_updated("doc://a")).to_string();
    let (peer, mut ids) = (node.connect(LEGACY).await, std::collections::HashSet::new());
    peer.subscribe("doc://a").await;
    for _ in 0..2 {
        let mut stream = peer.get().await;
        for _ in 0..2 {
            redis.command(&["PUBLISH", "mcpcast:{notifications}", &plain]).await;
            assert_eq!(stream.change().await, "doc://a");
            assert!(ids.insert(stream.last_event_id.take().unwrap()));
        }
    }
}
