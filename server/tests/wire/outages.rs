//! A node without its Redis, and a node that leaves.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcpcast::hub::{self, Hub, MemoryHub, Position, Start, Subscription, Topic};
use mcpcast::session::MemorySessionStore;
use mcpcast::{Context, Limits, Tool};
use mcpcast_testkit::Link;

use crate::support::*;

async fn probe(node: &Node, path: &str) -> (u16, Value) {
    let mut reply = Reply::to(http().get(node.url(path))).await;
    (reply.status, reply.message().await)
}

#[tokio::test]
async fn subscribers_are_told_of_a_publish_that_their_node_missed() {
    let (redis, [publisher]) = cluster(docs).await;
    let through = async |fault: fn(&Link)| {
        let link = redis.link().await;
        let node = Node::start(docs().redis(link.url())).await;
        let uri = format!("doc://{}", node.addr.port());
        let watch = async |era| node.connect(era).await.watch(&[&uri]).await;
        let watches = [watch(MODERN).await, watch(LEGACY).await];
        fault(&link);
        publisher.publish(&uri).await;
        // A round trip, after which the link has surely swallowed the message.
        redis.command(&["PING"]).await;
        link.restore();
        for mut watch in watches {
            while watch.stream.change().await != uri {}
        }
    };
    tokio::join!(through(Link::cut), through(Link::drop_silently));
}

#[tokio::test]
async fn without_redis_reads_go_on_and_the_rest_is_503_until_it_is_back() {
    let redis = Redis::start().await;
    let link = redis.link().await;
    let limits = Limits { hub_outage: Duration::from_millis(200), ..Limits::default() };
    let node = Node::start(docs().redis(link.url()).limits(limits).publish_token("secret")).await;
    let (modern, session) = (node.modern(), node.connect(LEGACY).await);
    let watches = [modern.watch(&["doc://a"]).await, session.watch(&["doc://a"]).await];

    link.cut();
    for watch in watches {
        watch.stream.rest().await;
    }
    assert_eq!(modern.text("doc://a").await, "doc://a");
    assert_eq!(
        probe(&node, "/readyz").await,
        (200, json!({ "status": "ready", "hub": "unreachable" }))
    );
    let (fresh, publisher) = (node.peer(LEGACY), modern.at(node.url("/publish")).token("secret"));
    let changes = json!({ "uris": ["doc://a"] });
    let (published, a, b, c, d, e, f) = tokio::join!(
        node.notify_resource_updated("doc://a"),
        publisher.post(&changes),
        modern.listen(&["doc://a"]),
        fresh.initialize(),
        session.read("doc://a"),
        session.get(),
        session.delete(),
    );
    assert!(published.is_err());
    for reply in [a, b, c, d, e, f] {
        reply.assert_refused(503, "try again").await;
    }

    link.restore();
    eventually("the node recovers", || node.notify_resource_updated("doc://a")).await;
    let mut stream = eventually("the session resumes", || async {
        Some(session.get().await).filter(|reply| reply.status == 200)
    })
    .await;
    while stream.change().await != "doc://a" {}
}

#[tokio::test]
async fn a_stream_ends_when_a_node_that_comes_back_late_finds_its_session_rolled_back() {
    let redis = Redis::start().await;
    let link = redis.link().await;
    let late = Node::start(docs().redis(link.url())).await;
    let prompt = Node::start(docs().redis(redis.url())).await;
    let session = prompt.connect(LEGACY).await;
    redis.command(&["SAVE"]).await;
    session.on(&late).subscribe("doc://lost").await;
    link.cut();
    redis.kill();
    redis.restart_with_data().await;
    let open = || async { Some(session.get().await).filter(|reply| reply.status == 200) };
    let stream = eventually("the stream opens", open).await;

    link.restore();
    stream.rest().await;
    assert_eq!(session.get().await.status, 404);
}

#[tokio::test]
async fn a_full_redis_shows_in_the_probe_after_any_refusal_and_until_it_has_room() {
    let (redis, [a, b]) = cluster(|| docs().publish_token("secret")).await;
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    let publisher = a.modern().at(a.url("/publish")).token("secret");
    assert_eq!(publisher.post(&json!({ "uris": ["doc://a"] })).await.status, 503);
    assert_eq!(b.peer(LEGACY).initialize().await.status, 503);
    for problems in [json!({ "publishing": "Redis is out of memory" }), Value::Null] {
        for node in [&a, &b] {
            let is_shown = || async { probe(node, "/readyz").await.1["problems"] == problems };
            eventually("the probe shows how Redis is", is_shown).await;
        }
        redis.command(&["CONFIG", "SET", "maxmemory", "0"]).await;
    }
}

#[tokio::test]
async fn a_node_started_before_redis_is_ready_once_it_is_there() {
    let redis = Redis::start().await;
    redis.kill();
    let node = Node::serve(docs().redis(redis.url()).build().await.unwrap(), None).await;
    assert_eq!((probe(&node, "/healthz").await.0, probe(&node, "/readyz").await.0), (200, 503));
    redis.restart().await;
    eventually("it is ready", || async { probe(&node, "/readyz").await.0 == 200 }).await;
}

#[tokio::test]
async fn a_drain_ends_streams_properly_and_lets_slow_requests_finish() {
    let gate = Gate::default();
    let limits = Limits { drain_delay: Duration::ZERO, ..Limits::default() };
    let (_redis, [leaving, staying]) =
        cluster(|| gate.install(docs()).limits(limits.clone())).await;
    let (modern, session) = (leaving.modern(), leaving.connect(LEGACY).await);
    let (listen, get) = (modern.watch(&["doc://a"]).await, session.watch(&["doc://a"]).await);
    let mut sse = Duplex::sse(leaving.peer("2024-11-05").at(leaving.url("/sse")), &leaving).await;
    sse.send("tools/call", json!({ "name": "slow" })).await;
    let drain = async {
        gate.entered(2).await;
        leaving.stop();
        let [completed] = listen.stream.rest().await.try_into().unwrap();
        assert_eq!(completed["result"]["resultType"], "complete");
        assert!(get.stream.rest().await.is_empty());
        gate.open();
        assert_eq!(sse.message().await["result"]["content"][0]["text"], "done");
        assert_eq!(sse.next().await, None);
    };
    assert_eq!(tokio::join!(modern.text("slow://it"), drain).0, "done");
    leaving.stopped().await;

    staying.publish("doc://a").await;
    assert_eq!(session.on(&staying).watch(&[]).await.heard(&staying).await, ["doc://a"]);
}

#[tokio::test]
async fn a_draining_node_fails_readiness_but_answers_while_the_balancer_notices() {
    let long = Duration::from_hours(1);
    let node =
        Node::start(docs().limits(Limits { drain_delay: long, drain: long, ..Limits::default() }))
            .await;
    node.stop();
    eventually("readiness fails", || async { probe(&node, "/readyz").await.0 == 503 }).await;
    assert_eq!(probe(&node, "/healthz").await.0, 200);
    let reply = node.modern().read("doc://a").await;
    assert_eq!((reply.status, reply.header("connection")), (200, "close"));
}

#[tokio::test]
async fn a_drain_gives_up_on_a_handler_that_never_ends() {
    let gate = Gate::default();
    let limits = Limits { drain: Duration::from_millis(100), ..Limits::default() };
    let node = Node::start(gate.install(bare()).limits(limits)).await;
    let peer = node.modern();
    let drain = async {
        gate.entered(1).await;
        node.drain().await;
        node.stop();
        node.stopped().await;
    };
    tokio::select! { _ = peer.call("slow", json!({})) => panic!("it was answered"), () = drain => {} }
}

#[tokio::test]
async fn when_redis_loses_everything_listeners_are_told_and_sessions_end() {
    let (redis, [node]) = cluster(docs).await;
    let mut listen = node.modern().watch(&["doc://a"]).await;
    let Watch { stream, peer } = node.connect(LEGACY).await.watch(&["doc://a"]).await;
    redis.restart().await;
    assert_eq!(listen.stream.change().await, "doc://a");
    stream.rest().await;
    assert_eq!(peer.get().await.status, 404);
}

#[tokio::test]
async fn the_probes_name_a_sources_problem_while_it_lasts() {
    let node = Node::start(docs()).await;
    node.report_problem("orders", Some("the database is away".into()));
    let (status, body) = probe(&node, "/readyz").await;
    assert_eq!((status, &body["problems"]), (200, &json!({ "orders": "the database is away" })));
    node.report_problem("orders", None);
    assert_eq!(keys(&probe(&node, "/readyz").await.1), "hub status");
}

#[tokio::test]
async fn a_drain_ends_a_call_whose_question_is_unanswered_with_an_error() {
    let ask = Tool::new("ask", |cx: Context| async move { cx.roots("roots").await.map(drop) });
    let limits =
        Limits { drain_delay: Duration::ZERO, drain: Duration::from_secs(4), ..Limits::default() };
    let node = Node::start(bare().tool(ask).limits(limits)).await;
    let mut call = node.connect(LEGACY).await.call("ask", json!({})).await;
    assert_eq!(call.message().await["method"], "roots/list");
    node.stop();
    let rest = call.rest().await;
    assert_eq!(rest[0]["method"], "notifications/cancelled");
    assert_says(&rest[1]["result"]["content"][0]["text"], "The node is stopping");
}

/// Panics the first time that it is subscribed to.
struct Fragile {
    hub: MemoryHub,
    has_panicked: AtomicBool,
}

#[async_trait::async_trait]
impl Hub for Fragile {
    async fn send(&self, topic: Topic, payload: bytes::Bytes) -> Result<Position, hub::Error> {
        self.hub.send(topic, payload).await
    }

    async fn subscribe(&self, topic: Topic, start: Start) -> Result<Subscription, hub::Error> {
        assert!(self.has_panicked.swap(true, Ordering::SeqCst), "the first subscription");
        self.hub.subscribe(topic, start).await
    }
}

#[tokio::test]
async fn a_follower_that_panics_is_started_again() {
    let hub = Fragile { hub: MemoryHub::new(), has_panicked: AtomicBool::new(false) };
    let node = Node::start(docs().hub(hub).session_store(MemorySessionStore::new())).await;
    let mut watch = node.modern().watch(&["doc://a"]).await;
    node.publish("doc://a").await;
    assert_eq!(watch.heard(&node).await, ["doc://a"]);
}

#[tokio::test]
async fn a_full_redis_is_named_to_the_caller_and_in_the_probe() {
    let (redis, [node]) = cluster(docs).await;
    let problems = async || {
        Reply::to(http().get(node.url("/readyz"))).await.message().await["problems"].take()
    };
    let mut listening = node.modern().watch(&["doc://a"]).await;
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    node.peer(LEGACY).initialize().await.assert_refused(503, "Redis is out of memory").await;
    node.notify_resource_updated("doc://a").await.unwrap_err();
    assert_eq!(problems().await, json!({ "publishing": "Redis is out of memory" }));

    redis.command(&["CONFIG", "SET", "maxmemory", "0"]).await;
    assert_eq!(listening.stream.change().await, "doc://a");
    eventually("the problem is over", || async { problems().await.is_null() }).await;
}

#[tokio::test]
async fn a_node_that_cannot_publish_its_change_for_long_ends_its_streams() {
    let limits = Limits { hub_outage: Duration::from_millis(200), ..Limits::default() };
    let (redis, [node]) = cluster(|| docs().limits(limits.clone())).await;
    let listening = node.modern().watch(&["doc://a"]).await;
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    node.notify_resource_updated("doc://a").await.unwrap_err();
    listening.stream.rest().await;
    assert_eq!(probe(&node, "/readyz").await.1["hub"], "connected");
}
