//! What the sessions of one subject or tenant may hold of a store.

use std::time::Duration;

use bytes::Bytes;
use mcpcast_session::{
    Error, MemorySessionStore, Session, SessionId, SessionStore, Subscription, UpdateError,
};
use mcpcast_testkit::{Cluster, Redis, eventually};

use crate::{HOUR, MANUAL, key, store};

const BUDGET: usize = 1_000_000;
const VALUE_BYTES: usize = 10_000;

fn owned_by(tenant: Option<&str>, subject: Option<&str>) -> Session {
    Session {
        tenant: tenant.map(Into::into),
        subject: subject.map(Into::into),
        ..Session::default()
    }
}

async fn begin(store: &dyn SessionStore, session: &Session, idle: Duration) -> SessionId {
    let id = SessionId::random();
    store.create(id, session, idle).await.unwrap();
    id
}

fn value() -> Option<Bytes> {
    Some(vec![0; VALUE_BYTES].into())
}

/// Stores values through each of `stores` in turn until one is refused, and gives their number.
async fn fill(stores: [&dyn SessionStore; 2], id: SessionId) -> usize {
    for count in 0.. {
        let name = SessionId::random().to_string();
        match stores[count % 2].swap_value(id, &name, None, value(), usize::MAX).await {
            Ok(swapped) => assert!(swapped),
            Err(UpdateError::Store(Error::OverShare)) => return count,
            Err(error) => panic!("{error}"),
        }
    }
    unreachable!()
}

async fn check_shares(a: &dyn SessionStore, b: &dyn SessionStore) {
    let fill_as = async |tenant, subject| {
        let id = begin(a, &owned_by(tenant, subject), HOUR).await;
        (id, fill([a, b], id).await)
    };
    // Ada gets a quarter, her tenant a half, and each who comes later a part of the rest.
    let (ada, ada_values) = fill_as(Some("acme"), Some("ada")).await;
    let (_, bob_values) = fill_as(Some("acme"), Some("bob")).await;
    let (_, cy_values) = fill_as(Some("acme"), Some("cy")).await;
    let (_, anonymous_values) = fill_as(None, None).await;
    let (_, other_values) = fill_as(Some("globex"), Some("ada")).await;
    assert_eq!(
        [ada_values, bob_values, cy_values, anonymous_values, other_values],
        [24, 18, 7, 24, 6]
    );
    b.delete(ada).await.unwrap();
    let again = begin(a, &owned_by(None, Some("dee")), HOUR).await;
    assert_eq!(fill([a, b], again).await, 10);

    let whole = Some(vec![0; BUDGET / 4].into());
    let refused = b.swap_value(again, "whole", None, whole, usize::MAX).await;
    assert!(matches!(refused, Err(UpdateError::Store(Error::TooLarge { most: 250_000 }))));
}

/// Each of these would fill the share many times over if it were not refunded.
async fn check_refunds(store: &dyn SessionStore) {
    let session = owned_by(Some("initech"), Some("eve"));
    let id = begin(store, &session, HOUR).await;
    let uri = "x".repeat(3_000);
    let subscription = Subscription { key: uri.clone(), uri: uri.clone(), since: "0-0".into() };
    for _ in 0..100 {
        store.subscribe(id, subscription.clone(), 1).await.unwrap();
        store.subscribe(id, subscription.clone(), 1).await.unwrap();
        store.unsubscribe(id, &uri).await.unwrap();
        store.subscribe(id, subscription.clone(), 0).await.unwrap_err();
        assert!(store.swap_value(id, "k", None, value(), 1).await.unwrap());
        assert!(!store.swap_value(id, "k", None, value(), 1).await.unwrap());
        assert!(store.swap_value(id, "k", value(), None, 1).await.unwrap());
        store.set_protocol(id, "", &uri).await.unwrap();
        store.delete(begin(store, &session, HOUR).await).await.unwrap();
    }
    assert_eq!(fill([store, store], id).await, 24);
    store.delete(id).await.unwrap();
}

#[tokio::test]
async fn memory_gives_each_owner_a_share() {
    let store = MemorySessionStore::new().with_budget(BUDGET);
    check_refunds(&store).await;
    check_shares(&store, &store).await;
}

#[tokio::test]
async fn redis_gives_each_owner_a_share_across_nodes_under_the_released_acl() {
    let redis = Redis::start().await;
    redis.add_documented_user(MANUAL).await;
    redis.command(&["ACL", "SETUSER", "mcpcast", "-@sortedset"]).await;
    // A budget that is given wins over this.
    redis.command(&["CONFIG", "SET", "maxmemory", "64mb"]).await;
    let url = format!("redis://mcpcast:PASSWORD@{}", redis.addr());
    let [a, b] = [(); 2].map(|()| store(&url).with_budget(BUDGET));
    check_refunds(&a).await;
    assert_eq!(redis.command(&["DBSIZE"]).await, "0");
    check_shares(&a, &b).await;
}

#[tokio::test]
async fn a_cluster_gives_each_owner_a_share() {
    let cluster = Cluster::start().await;
    let [a, b] = [(); 2].map(|()| store(&cluster.url()).with_budget(BUDGET));
    check_shares(&a, &b).await;
}

#[tokio::test]
async fn the_budget_follows_maxmemory_and_covers_what_redis_really_uses() {
    let redis = Redis::start().await;
    let store = store(&redis.url());
    let used = async || redis.info("used_memory").await.unwrap().parse::<usize>().unwrap();
    store.delete(begin(&store, &Session::default(), HOUR).await).await.unwrap();
    redis.command(&["CONFIG", "SET", "maxmemory", "10000000"]).await;
    let before = used().await;
    let session = Session { capabilities: "x".repeat(100), ..Session::default() };
    let mut sessions = 0;
    while store.create(SessionId::random(), &session, HOUR).await.is_ok() {
        sessions += 1;
    }
    assert_eq!(sessions, 2_000_000 / 1124);
    let growth = used().await - before;
    assert!(growth < 2_500_000, "{growth} bytes");
}

#[tokio::test(start_paused = true)]
async fn memory_refunds_a_session_that_expires() {
    let store = MemorySessionStore::new().with_budget(BUDGET);
    for _ in 0..2 {
        let id = begin(&store, &Session::default(), HOUR).await;
        assert_eq!(fill([&store, &store], id).await, 49);
        tokio::time::advance(HOUR).await;
    }
}

#[tokio::test]
async fn an_audit_refunds_a_session_that_is_gone_and_bytes_that_were_never_written() {
    let redis = Redis::start().await;
    let store = store(&redis.url()).with_budget(BUDGET);
    let expired = begin(&store, &owned_by(None, Some("ada")), HOUR).await;
    let unwritten = begin(&store, &owned_by(None, Some("bob")), HOUR).await;
    fill([&store, &store], expired).await;
    fill([&store, &store], unwritten).await;
    redis.command(&["DEL", &key(expired)]).await;
    redis.command(&["HSET", &key(unwritten), "bytes:1", "2000"]).await;
    eventually("the ledger has only what is there", || async {
        redis.command(&["HGET", "mcpcast:ledger:1", "total"]).await == "2000"
    })
    .await;
}

#[tokio::test]
async fn a_session_that_the_ledger_lacks_is_charged_from_its_next_change() {
    let redis = Redis::start().await;
    let store = store(&redis.url()).with_budget(BUDGET);
    let id = begin(&store, &owned_by(None, Some("ada")), HOUR).await;
    redis.command(&["DEL", "mcpcast:ledger:1"]).await;
    assert_eq!(fill([&store, &store], id).await, 24);
}
