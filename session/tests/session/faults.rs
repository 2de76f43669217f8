use mcpcast_session::{Session, SessionId, SessionStore, UpdateError};
use mcpcast_testkit::{Cluster, Link, Redis, Sentinel, eventually, within};

use crate::{HOUR, create, key, store};

async fn assert_unavailable(store: &impl SessionStore, id: SessionId) {
    let calls = async {
        tokio::join!(
            store.load(id, None),
            store.snapshot(id),
            store.value(id, "k"),
            store.open_stream(id),
        )
    };
    let (loaded, snapshot, value, opened) = within("the calls to fail", calls).await;
    for error in [loaded.err(), snapshot.err(), value.err()] {
        assert!(error.is_some_and(|error| error.is_unavailable()));
    }
    assert!(matches!(opened, Err(UpdateError::Store(error)) if error.is_unavailable()));
}

/// Waits for the store to answer, which it must never do with "no such session".
async fn assert_survives(store: &impl SessionStore, id: SessionId) {
    assert!(eventually("the store answers", || store.load(id, Some(HOUR))).await.is_some());
}

#[tokio::test]
async fn an_outage_is_an_error_and_the_session_outlasts_it() {
    let redis = Redis::start().await;
    let link = redis.link().await;
    let store = store(&link.url());
    let id = create(&store).await;
    for fault in [Link::cut, Link::drop_silently, Link::stall] {
        fault(&link);
        assert_unavailable(&store, id).await;
        link.restore();
        assert_survives(&store, id).await;
    }
    redis.stop().await;
    assert_unavailable(&store, id).await;
    redis.restart_with_data().await;
    assert_survives(&store, id).await;
}

#[tokio::test]
async fn out_of_memory_refuses_growth_and_serves_the_rest() {
    let redis = Redis::start().await;
    let store = store(&redis.url());
    let id = create(&store).await;
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    redis.command(&["SCRIPT", "FLUSH"]).await;

    let created = store.create(SessionId::random(), &Session::default(), HOUR).await;
    assert!(created.unwrap_err().is_unavailable());
    let set = store.swap_value(id, "k", None, Some("v".into()), 1).await;
    assert!(matches!(set, Err(UpdateError::Store(error)) if error.is_unavailable()));
    assert!(store.load(id, Some(HOUR)).await.unwrap().is_some());
    assert_eq!(store.open_stream(id).await.unwrap(), 1);
    assert!(store.snapshot(id).await.unwrap().is_some());
    store.delete(id).await.unwrap();
    assert_eq!(redis.command(&["DBSIZE"]).await, "0");
}

#[tokio::test]
async fn a_demoted_primary_is_an_error() {
    let (redis, other) = tokio::join!(Redis::start(), Redis::start());
    let store = store(&redis.url());
    let id = create(&store).await;
    redis.command(&["REPLICAOF", "127.0.0.1", &other.addr().port().to_string()]).await;
    assert_unavailable(&store, id).await;
    assert_unavailable(&store, SessionId::random()).await;
}

#[tokio::test]
async fn a_replaced_primary_cannot_say_that_a_session_is_gone() {
    let sentinel = Sentinel::start().await;
    let link = Link::to(sentinel.sentinels()[0].addr()).await;
    let cut_off = store(&format!("redis+sentinel://{}/main", link.addr()));
    let old = create(&cut_off).await;
    sentinel.replicate().await;

    link.cut();
    sentinel.failover().await;
    let new = create(&store(&sentinel.url())).await;
    assert_unavailable(&cut_off, new).await;
    link.restore();
    assert_survives(&cut_off, new).await;
    assert_survives(&cut_off, old).await;
}

#[tokio::test]
async fn a_session_follows_a_slot_move_and_a_cluster_failover() {
    let cluster = Cluster::start().await;
    let store = store(&cluster.url());
    let id = create(&store).await;
    let moving = cluster.begin_move(&key(id)).await;
    assert_eq!(store.open_stream(id).await.unwrap(), 1);
    moving.finish().await;
    assert_eq!(store.open_stream(id).await.unwrap(), 2);

    cluster.replicate(&key(id)).await;
    cluster.kill_owner(&key(id)).await;
    assert_survives(&store, id).await;
}

#[tokio::test]
async fn a_primary_that_has_lost_its_name_cannot_say_that_a_session_is_gone() {
    let old = Redis::start().await;
    let new = old.start_replica().await;
    let name = old.link().await;
    let left_behind = store(&name.url());
    create(&left_behind).await;
    old.promote(&new).await;
    name.retarget(new.addr());
    assert_survives(&left_behind, create(&store(&new.url())).await).await;
}

#[tokio::test]
async fn a_failure_has_a_reason_that_a_caller_may_see() {
    let redis = Redis::start().await;
    let reason = async || {
        let store = store(&redis.url());
        let created = store.create(SessionId::random(), &Session::default(), HOUR).await;
        created.unwrap_err().public_reason()
    };
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    assert_eq!(reason().await, "Redis is out of memory");
    redis.kill();
    assert_eq!(reason().await, "Redis is unreachable");
}
