use futures_util::future::join_all;
use mcpcast_session::{Error, MemorySessionStore, Session, SessionId, SessionStore, contract};
use mcpcast_testkit::{Cluster, Redis, Sentinel};

use crate::{HOUR, MANUAL, create, store};

#[tokio::test(start_paused = true)]
async fn memory_keeps_the_contract() {
    let store = MemorySessionStore::new();
    contract::check(&store, &store.clone()).await;
}

async fn check(url: &str) {
    contract::check(&store(url), &store(url)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_keeps_the_contract_under_the_documented_acl_and_every_key_expires() {
    let redis = Redis::start().await;
    redis.add_documented_user(MANUAL).await;
    check(&format!("redis://mcpcast:PASSWORD@{}", redis.addr())).await;
    let counts = redis.info("db0").await.unwrap();
    let counts: Vec<_> = counts.split([',', '=']).collect();
    assert_eq!((counts[0], counts[2], counts[1]), ("keys", "expires", counts[3]));
}

#[tokio::test]
async fn valkey_keeps_the_contract() {
    check(&Redis::start_valkey().await.url()).await;
}

#[tokio::test]
async fn sentinel_keeps_the_contract() {
    check(&Sentinel::start().await.url()).await;
}

#[tokio::test]
async fn cluster_keeps_the_contract() {
    check(&Cluster::start().await.url()).await;
}

async fn assert_serves_many_sessions_at_once(url: &str) {
    let writer = store(url);
    let ids = join_all((0..16).map(|_| create(&writer))).await;
    let reader = store(url);
    for _ in 0..40 {
        for loaded in join_all(ids.iter().map(|id| reader.load(*id, Some(HOUR)))).await {
            assert!(loaded.unwrap().is_some());
        }
    }
}

#[tokio::test]
async fn a_sharded_redis_behind_one_address_keeps_the_contract() {
    let redis = Redis::start_sharded(&[]).await;
    assert_serves_many_sessions_at_once(&redis.url()).await;
    check(&redis.url()).await;
}

#[tokio::test]
async fn the_address_of_one_cluster_member_keeps_the_contract_under_the_documented_acl() {
    let cluster = Cluster::start().await;
    for node in cluster.nodes() {
        node.add_documented_user(MANUAL).await;
    }
    let url = format!("redis://mcpcast:PASSWORD@{}", cluster.nodes()[0].addr());
    assert_serves_many_sessions_at_once(&url).await;
    check(&url).await;
}

#[tokio::test(start_paused = true)]
async fn a_full_memory_store_has_room_again_when_a_session_expires() {
    let store = MemorySessionStore::with_capacity(2);
    let renewed = create(&store).await;
    let _idle = create(&store).await;
    let refused = store.create(SessionId::random(), &Session::default(), HOUR).await;
    assert!(matches!(refused, Err(Error::Full { capacity: 2 })));

    store.load(renewed, Some(2 * HOUR)).await.unwrap();
    tokio::time::advance(HOUR).await;
    create(&store).await;
    assert!(store.load(renewed, None).await.unwrap().is_some());
    tokio::time::advance(HOUR).await;
    assert_eq!(store.load(renewed, None).await.unwrap(), None);
}

#[tokio::test]
async fn concurrent_loads_share_a_script_call() {
    let redis = Redis::start().await;
    // The store that makes a session goes on to audit it, with scripts of its own.
    let id = create(&store(&redis.url())).await;
    let store = store(&redis.url());
    store.load(id, None).await.unwrap();
    redis.command(&["CONFIG", "RESETSTAT"]).await;
    let loaded = join_all((0..30).map(|_| store.load(id, Some(HOUR)))).await;
    assert!(loaded.into_iter().all(|session| session.unwrap().is_some()));
    assert!(redis.info("cmdstat_evalsha").await.unwrap().starts_with("calls=1,"));
}

#[tokio::test]
async fn another_prefix_has_other_sessions_and_secrets() {
    let redis = Redis::start().await;
    let ours = store(&redis.url());
    let theirs = store(&format!("{}?prefix=shop", redis.url()));
    assert_eq!(theirs.load(create(&ours).await, None).await.unwrap(), None);
    ours.secret("cursor", [1; 32], HOUR).await.unwrap();
    assert_eq!(theirs.secret("cursor", [2; 32], HOUR).await.unwrap(), [2; 32]);
}
