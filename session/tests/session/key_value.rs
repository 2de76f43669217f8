use std::{error::Error as _, sync::Arc, time::Duration};

use mcpcast_session::{
    Error, KeyValueStore, MemoryKeyValueStore, RedisKeyValueStore, contract::check_key_value,
};
use mcpcast_testkit::{Cluster, Link, Redis, Sentinel, eventually};

use crate::{HOUR, MANUAL};

const BY_NAME: &str = "mcpcast:kv:{tasks}:keys";
const BY_EXPIRY: &str = "mcpcast:kv:{tasks}:expiry";

fn store(url: &str) -> RedisKeyValueStore {
    RedisKeyValueStore::new(url.parse().unwrap())
}

async fn check(url: &str) {
    check_key_value(&store(url), &store(url)).await;
}

async fn create(store: &impl KeyValueStore, key: &str, ttl: Duration) -> Result<bool, Error> {
    store.compare_and_swap("tasks", key, None, Some("v".into()), ttl).await
}

/// Adds the manual's user, with the permissions that the manual gives for this store.
async fn add_user(redis: &Redis) {
    redis.add_documented_user(MANUAL).await;
    let (_, section) = MANUAL.rsplit_once("```text\nACL").unwrap();
    redis.add_documented_user(&format!("ACL{section}")).await;
}

#[tokio::test(start_paused = true)]
async fn memory_keeps_the_contract_behind_a_trait_object() {
    let store: Arc<dyn KeyValueStore> = Arc::new(MemoryKeyValueStore::new());
    check_key_value(&store, &store).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_keeps_the_contract_under_the_documented_acl_and_every_key_expires() {
    let redis = Redis::start().await;
    add_user(&redis).await;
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
async fn cluster_keeps_the_contract_under_the_documented_acl() {
    let cluster = Cluster::start().await;
    for node in cluster.nodes() {
        add_user(node).await;
    }
    check(&cluster.url().replace("//", "//mcpcast:PASSWORD@")).await;
}

#[tokio::test]
async fn an_acl_refusal_names_the_commands_and_writes_nothing() {
    for redis in [Redis::start().await, Redis::start_valkey().await] {
        redis.add_documented_user(MANUAL).await;
        let store = store(&format!("redis://mcpcast:PASSWORD@{}", redis.addr()));
        let error = create(&store, "a", HOUR).await.unwrap_err();
        assert!(error.is_denied() && error.source().is_some(), "{error:?}");
        assert!(error.to_string().contains("needs +zadd +zrem +zrange +zscore"), "{error}");
        assert_eq!(redis.command(&["DBSIZE"]).await, "0");

        redis.command(&["ACL", "SETUSER", "mcpcast", "+zadd", "+zrem", "+zscore"]).await;
        let error = store.keys("tasks", None, 1).await.unwrap_err();
        assert!(error.to_string().contains("needs +zrange"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_memory_store_refuses_growth_until_a_value_goes() {
    let entry_size = "tasks".len() + "a".len() + "v".len() + 256;
    let store = MemoryKeyValueStore::with_max_bytes(2 * entry_size);
    create(&store, "a", HOUR).await.unwrap();
    create(&store, "b", HOUR).await.unwrap();
    let refused = create(&store, "c", HOUR).await;
    assert!(matches!(refused, Err(Error::OutOfSpace { max_bytes }) if max_bytes == 2 * entry_size));

    let swap = |value: Option<&'static str>| {
        store.compare_and_swap("tasks", "a", Some("v".into()), value.map(Into::into), HOUR)
    };
    assert!(swap(Some("longer")).await.unwrap_err().is_unavailable());
    assert!(swap(Some("v")).await.unwrap());
    assert!(swap(None).await.unwrap());
    assert!(create(&store, "c", 2 * HOUR).await.unwrap());
    tokio::time::advance(HOUR).await;
    assert!(create(&store, "d", HOUR).await.unwrap());
    assert_eq!(store.keys("tasks", None, 10).await.unwrap(), ["c", "d"]);
}

#[tokio::test]
async fn a_value_is_stored_as_documented() {
    let redis = Redis::start().await;
    create(&store(&redis.url()), "a b", HOUR).await.unwrap();
    let value_key = "mcpcast:kv:{tasks}:value:a%20b";
    assert_eq!(redis.command(&["DBSIZE"]).await, "3");
    assert_eq!(redis.command(&["GET", value_key]).await, "1 v");
    assert_eq!(redis.command(&["ZRANGE", BY_NAME, "0", "-1", "WITHSCORES"]).await, "a b\n0");
    let expires_at = redis.command(&["PEXPIRETIME", value_key]).await;
    assert_eq!(redis.command(&["ZSCORE", BY_EXPIRY, "a b"]).await, expires_at);

    let other_prefix = store(&format!("{}?prefix=shop", redis.url()));
    assert_eq!(other_prefix.get("tasks", "a b").await.unwrap(), None);
}

#[tokio::test]
async fn an_unknown_version_is_an_error_and_is_left_alone() {
    let redis = Redis::start().await;
    let store = store(&redis.url());
    let value_key = "mcpcast:kv:{tasks}:value:a";
    redis.command(&["SET", value_key, "2 v"]).await;
    assert!(matches!(store.get("tasks", "a").await, Err(Error::Version(2))));
    assert!(matches!(create(&store, "a", HOUR).await, Err(Error::Version(2))));
    assert_eq!(redis.command(&["GET", value_key]).await, "2 v");
}

#[tokio::test]
async fn the_index_sheds_expired_keys_and_ends_with_its_last_value() {
    let redis = Redis::start().await;
    let store = store(&redis.url());
    create(&store, "lasting", HOUR).await.unwrap();
    create(&store, "brief", Duration::from_millis(1)).await.unwrap();
    let expired = || async { store.get("tasks", "brief").await.unwrap().is_none() };
    eventually("the value expires", expired).await;
    create(&store, "last", Duration::from_millis(200)).await.unwrap();
    for index in [BY_NAME, BY_EXPIRY] {
        assert_eq!(redis.command(&["ZCARD", index]).await, "2");
    }

    store.compare_and_swap("tasks", "lasting", Some("v".into()), None, HOUR).await.unwrap();
    eventually("nothing is left", || async { redis.command(&["DBSIZE"]).await == "0" }).await;
}

#[tokio::test]
async fn out_of_memory_refuses_writes_and_serves_the_rest() {
    let redis = Redis::start().await;
    let store = store(&redis.url());
    create(&store, "a", HOUR).await.unwrap();
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    assert!(create(&store, "b", HOUR).await.unwrap_err().is_unavailable());
    assert_eq!(store.get("tasks", "a").await.unwrap(), Some("v".into()));
    assert_eq!(store.keys("tasks", None, 10).await.unwrap(), ["a"]);
    assert!(store.compare_and_swap("tasks", "a", Some("v".into()), None, HOUR).await.unwrap());
    assert_eq!(redis.command(&["DBSIZE"]).await, "0");
}

#[tokio::test]
async fn a_replaced_primary_cannot_say_that_a_value_is_absent() {
    let sentinel = Sentinel::start().await;
    let link = Link::to(sentinel.sentinels()[0].addr()).await;
    let cut_off = store(&format!("redis+sentinel://{}/main", link.addr()));
    create(&cut_off, "old", HOUR).await.unwrap();
    sentinel.replicate().await;

    link.cut();
    sentinel.failover().await;
    create(&store(&sentinel.url()), "new", HOUR).await.unwrap();
    assert!(cut_off.get("tasks", "new").await.unwrap_err().is_unavailable());
    link.restore();
    assert!(eventually("the store answers", || cut_off.get("tasks", "new")).await.is_some());
}
