//! The read cache: shared where that is safe, and never behind a publish.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use mcpcast::{Builder, CacheScope, Caller, Context, Error, Limits, Resource};

use crate::support::*;

const HOUR: Duration = Duration::from_hours(1);

/// What lies behind `data://{+name}`: a version, which a read takes before it waits at the gate.
#[derive(Clone, Default)]
struct Source {
    version: Arc<AtomicUsize>,
    gate: Gate,
}

impl Source {
    fn open() -> Self {
        let source = Self::default();
        source.gate.open();
        source
    }

    fn resource(&self) -> Resource {
        let source = self.clone();
        let read = move |cx: Context| {
            let (version, gate) = (source.version.load(SeqCst), source.gate.clone());
            async move {
                gate.pass().await;
                match cx.uri() {
                    "data://broken" => Err(Error::message("Broken")),
                    "data://me" => Ok(format!("for {}", cx.caller().subject().unwrap())),
                    "data://large" => Ok("x".repeat(2000)),
                    _ => Ok(format!("v{version}")),
                }
            }
        };
        Resource::new("data://{+name}", read).cache_ttl(HOUR).cache_scope(CacheScope::Public)
    }

    fn builder(&self) -> Builder {
        docs().resource(self.resource())
    }

    async fn change(&self, publisher: &Node, uri: &str) -> String {
        let version = self.version.fetch_add(1, SeqCst) + 1;
        publisher.publish(uri).await;
        format!("v{version}")
    }

    async fn runs(&self) -> usize {
        self.gate.finished().await
    }
}

#[tokio::test]
async fn the_handler_runs_once_a_node_for_each_change_however_many_read() {
    let source = Source::default();
    let (_redis, [a, b]) = cluster(|| source.builder()).await;
    let peers = [a.modern(), a.connect(LEGACY).await, b.modern()];
    let read_all = || join_all(peers.iter().cycle().take(30).map(|peer| peer.text("data://a")));
    let release = async {
        source.gate.entered(2).await;
        source.gate.open();
    };
    assert_eq!(tokio::join!(read_all(), release).0, ["v0"; 30]);
    assert_eq!(source.runs().await, 2);

    source.change(&a, "data://a").await;
    assert_eq!(read_all().await, ["v1"; 30]);
    a.publish("data://other").await;
    assert_eq!(read_all().await, ["v1"; 30]);
    assert_eq!(source.runs().await, 4);
}

#[tokio::test]
async fn every_spelling_of_a_uri_is_echoed_and_invalidated() {
    let source = Source::open();
    let node = Node::start(source.builder()).await;
    for published in ["data://é/a", "data://%c3%a9/a", "data://é%2fa"] {
        let latest = source.change(&node, published).await;
        for uri in ["data://é/a", "data://%C3%A9%2Fa"] {
            let read = node.modern().read(uri).await.result().await;
            assert_eq!(
                read["contents"],
                json!([{ "uri": uri, "mimeType": "text/plain", "text": latest }])
            );
        }
    }
}

#[tokio::test]
async fn a_fill_that_a_publish_overtook_is_neither_joined_nor_stored() {
    let source = Source::default();
    let (_redis, [a, b]) = cluster(|| source.builder()).await;
    let peer = a.modern();
    let later = async {
        source.gate.entered(1).await;
        source.change(&b, "data://a").await;
        let release = async {
            source.gate.entered(2).await;
            source.gate.open();
        };
        tokio::join!(peer.text("data://a"), release).0
    };
    assert_eq!(tokio::join!(peer.text("data://a"), later), ("v0".into(), "v1".into()));
    assert_eq!((&*peer.text("data://a").await, source.runs().await), ("v1", 2));
}

#[tokio::test]
async fn a_fill_survives_its_first_reader_leaving() {
    // The reader and its fill use up the limit, so another read shows when the reader has gone.
    let source = Source::default();
    let node =
        Node::start(source.builder().limits(Limits { requests: 2, ..Limits::default() })).await;
    let peer = node.modern();
    tokio::select! { _ = peer.read("data://a") => unreachable!(), () = source.gate.entered(1) => {} }
    eventually("the node sees it go", || async { peer.read("doc://a").await.status == 200 }).await;
    source.gate.open();
    assert_eq!(source.runs().await, 1);
    assert_eq!((&*peer.text("data://a").await, source.runs().await), ("v0", 1));
}

#[tokio::test]
async fn only_good_results_of_public_resources_that_fit_are_kept() {
    let small = Limits { cache_bytes: 1000, ..Limits::default() };
    type Adjust = fn(Resource) -> Resource;
    let rows: [(Adjust, _, _); 6] = [
        (|resource| resource, "data://a", 1),
        (|resource| resource, "data://broken", 2),
        (|resource| resource, "data://large", 2),
        (|resource| resource.cache_scope(CacheScope::Private), "data://a", 2),
        (|resource| resource.cache_ttl(Duration::ZERO), "data://a", 2),
        (|resource| resource.server_cache(false), "data://a", 2),
    ];
    for (row, (adjust, uri, runs)) in rows.into_iter().enumerate() {
        let source = Source::open();
        let node =
            Node::start(bare().resource(adjust(source.resource())).limits(small.clone())).await;
        node.modern().read(uri).await;
        node.modern().read(uri).await;
        assert_eq!(source.runs().await, runs, "row {row}");
    }
}

#[tokio::test]
async fn a_copy_lapses_with_its_ttl() {
    let source = Source::open();
    let brief = source.resource().cache_ttl(Duration::from_millis(50));
    let peer = Node::start(bare().resource(brief)).await.modern();
    assert_eq!(peer.text("data://a").await, "v0");
    source.version.store(1, SeqCst);
    eventually("the copy lapses", || async { peer.text("data://a").await == "v1" }).await;
}

#[tokio::test]
async fn a_public_handler_that_looks_at_its_caller_is_never_shared() {
    let source = Source::default();
    let whoami = Resource::new("who://ami", |caller: Caller| async move { format!("{caller:?}") });
    let whoami = whoami.cache_ttl(HOUR).cache_scope(CacheScope::Public);
    let node = Node::start(with_tokens(source.builder().resource(whoami))).await;
    let read_as = async |name, uri| {
        let read = node.modern().token(name).read(uri).await.result().await;
        assert_says(&read["contents"][0]["text"], name);
        assert_eq!(read["cacheScope"], "private");
    };
    // Bob's second read gives his first the time to join Ada's, before hers has asked who calls.
    let release = async {
        source.gate.entered(1).await;
        let open = async {
            read_as("bob", "who://ami").await;
            source.gate.open();
        };
        tokio::join!(read_as("bob", "data://me"), open);
    };
    tokio::join!(read_as("ada", "data://me"), release);
    for name in ["ada", "bob", "ada"] {
        read_as(name, "data://me").await;
        read_as(name, "who://ami").await;
    }
}

#[tokio::test]
async fn a_read_is_fresh_on_a_node_that_hears_late_or_not_at_all() {
    let source = Source::open();
    let (redis, [publisher]) = cluster(docs).await;
    let link = redis.link().await;
    let peer = Node::start(source.builder().redis(link.url())).await.modern();
    link.delay(Duration::from_millis(40));
    for _ in 0..3 {
        let latest = source.change(&publisher, "data://a").await;
        assert_eq!(peer.text("data://a").await, latest);
    }
    assert_eq!((&*peer.text("data://a").await, source.runs().await), ("v3", 3));

    link.cut();
    source.change(&publisher, "data://a").await;
    assert_eq!(peer.text("data://a").await, "v4");
    link.restore();
    eventually("the node is back", || async { peer.listen(&[]).await.status == 200 }).await;
    assert_eq!(peer.text("data://a").await, "v4");
}
