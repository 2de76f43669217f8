//! The promise to be honest in an outage.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{FutureExt, TryFutureExt};
use mcpcast_testkit::{Link, Redis, eventually, within};
use serde_json::{Value, json};

use crate::support::{EventStream, Node, RequestError, SourceOfTruth};

const URI: &str = "cached://1";

/// One node, with one subscriber in a session and one without.
struct Fixture {
    streams: [EventStream; 2],
    session: String,
    node: Node,
    link: Link,
    redis: Redis,
    truth: SourceOfTruth,
}

impl Fixture {
    async fn start(settings: Value) -> Self {
        let redis = Redis::start().await;
        let truth = SourceOfTruth::new();
        let link = redis.link().await;
        let node = Node::start(&link.url(), &truth, &settings).await;
        let session = node.client.begin_session().await.unwrap();
        node.client.subscribe(&session, URI).await.unwrap();
        let streams = [
            node.client.open_stream(&session, None).await.unwrap(),
            node.client.listen(&[URI.into()]).await.unwrap(),
        ];
        assert_eq!(node.client.read(None, URI).await, Ok(0));
        Self { streams, session, node, link, redis, truth }
    }

    /// Makes every kind of request at once, and checks that those which need Redis fail within 2 s.
    async fn assert_honest(&self) {
        let client = &self.node.client;
        let session = &*self.session;
        let uris = [URI.to_owned()];
        let version = self.truth.bump(URI);
        let needs_redis = [
            ("publish", client.publish(&uris).boxed()),
            ("listen", client.listen(&uris).map_ok(drop).boxed()),
            ("initialize", client.begin_session().map_ok(drop).boxed()),
            ("subscribe", client.subscribe(session, URI).boxed()),
            ("read in a session", client.read(Some(session), URI).map_ok(drop).boxed()),
            ("GET", client.open_stream(session, None).map_ok(drop).boxed()),
            ("DELETE", client.end_session(session).boxed()),
        ];
        let started = Instant::now();
        let refusals = join_all(needs_redis.map(|(name, request)| async move {
            assert_eq!(request.await, Err(RequestError::Unavailable), "{name}");
            assert!(started.elapsed() < Duration::from_secs(2), "{name}: {:?}", started.elapsed());
        }));
        let (_, read) = tokio::join!(refusals, client.read(None, URI));
        assert_eq!(read, Ok(version), "a cache that cannot be checked is not used");
    }

    /// Checks the node before and after it notices the outage, and again once `end` has ended it.
    async fn assert_outage_is_survived(mut self, end: impl AsyncFnOnce(&Self)) {
        self.assert_honest().await;
        eventually("the node notices", || async { self.node.hub().await == "unreachable" }).await;
        self.assert_honest().await;
        end(&self).await;
        for stream in &mut self.streams {
            assert_eq!(within("word of a gap", stream.changed()).await.as_deref(), Some(URI));
        }
        let read = || self.node.client.read(Some(&self.session), URI);
        assert_eq!(eventually("the session works again", read).await, self.truth.version(URI));
    }
}

#[tokio::test]
async fn a_node_is_honest_while_redis_is_down_and_recovers_with_its_streams() {
    let fixture = Fixture::start(json!({})).await;
    fixture.redis.stop().await;
    fixture
        .assert_outage_is_survived(async |fixture| fixture.redis.restart_with_data().await)
        .await;
}

#[tokio::test]
async fn a_node_is_honest_while_redis_is_silent_and_recovers_with_its_streams() {
    let fixture = Fixture::start(json!({})).await;
    fixture.link.drop_silently();
    fixture.assert_outage_is_survived(async |fixture| fixture.link.restore()).await;
}

#[tokio::test]
async fn streams_end_once_an_outage_passes_the_limit_and_the_session_resumes_after_it() {
    let mut fixture = Fixture::start(json!({ "hub_outage_ms": 1000 })).await;
    let started = Instant::now();
    fixture.link.cut();
    let elsewhere = Node::start(&fixture.redis.url(), &fixture.truth, &json!({})).await;
    elsewhere.client.publish(&[URI.into()]).await.unwrap();
    for stream in &mut fixture.streams {
        assert_eq!(within("the stream's end", stream.changed()).await, None);
        assert!(started.elapsed() >= Duration::from_secs(1));
    }
    let last_id = fixture.streams[0].last_id.as_deref();
    let mut resumed = elsewhere.client.open_stream(&fixture.session, last_id).await.unwrap();
    assert_eq!(within("what was missed", resumed.changed()).await.as_deref(), Some(URI));
}

#[tokio::test]
async fn a_full_redis_refuses_publishes_and_resumes_but_keeps_sessions_and_open_streams() {
    let mut fixture = Fixture::start(json!({})).await;
    let client = &fixture.node.client;
    let uris = [URI.to_owned()];
    fixture.redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    assert_eq!(client.publish(&uris).await, Err(RequestError::Unavailable));
    assert_eq!(client.begin_session().await, Err(RequestError::Unavailable));
    assert_eq!(
        client.open_stream(&fixture.session, None).await.err(),
        Some(RequestError::Unavailable)
    );
    assert_eq!(client.read(Some(&fixture.session), URI).await, Ok(0));

    fixture.redis.command(&["CONFIG", "SET", "maxmemory", "0"]).await;
    client.publish(&uris).await.unwrap();
    for stream in &mut fixture.streams {
        assert_eq!(within("the change", stream.changed()).await.as_deref(), Some(URI));
    }
}

#[tokio::test]
async fn a_node_started_before_redis_serves_reads_and_becomes_ready_with_it() {
    let redis = Redis::start().await;
    let truth = SourceOfTruth::new();
    redis.kill();
    let node = Node::spawn(&redis.url(), &truth, &json!({}));
    assert_eq!(eventually("the node answers", || node.client.read(None, URI)).await, 0);
    assert!(!node.is_ready().await);
    assert_eq!(node.client.begin_session().await, Err(RequestError::Unavailable));

    redis.restart().await;
    node.ready().await;
    let mut stream = node.client.listen(&[URI.into()]).await.unwrap();
    eventually("a publish succeeds", || async { node.client.publish(&[URI.into()]).await }).await;
    assert_eq!(within("the change", stream.changed()).await.as_deref(), Some(URI));
}

#[tokio::test]
async fn a_session_whose_subscription_a_crash_of_redis_lost_is_not_resumed() {
    let redis = Redis::start().await;
    let node = Node::start(&redis.url(), &SourceOfTruth::new(), &json!({})).await;
    let session = node.client.begin_session().await.unwrap();
    redis.command(&["SAVE"]).await;
    node.client.subscribe(&session, URI).await.unwrap();
    redis.kill();
    redis.restart_with_data().await;
    let answer = || async {
        let error = node.client.open_stream(&session, None).await.err();
        (error != Some(RequestError::Unavailable)).then_some(error)
    };
    assert_eq!(eventually("the node answers", answer).await, Some(RequestError::NoSession));
}
