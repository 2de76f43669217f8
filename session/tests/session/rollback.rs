//! A session that Redis takes back to an earlier state is ended, and no other is.

use mcpcast_session::{SessionId, SessionStore, Snapshot, Subscription};
use mcpcast_testkit::{Redis, eventually};

use crate::{MANUAL, create, key, store};

async fn subscribe(store: &impl SessionStore, id: SessionId, uri: &str) {
    let subscription = Subscription { key: uri.into(), uri: uri.into(), since: "ff-1".into() };
    store.subscribe(id, subscription, usize::MAX).await.unwrap();
}

async fn snapshot(store: &impl SessionStore, id: SessionId) -> Option<Snapshot> {
    eventually("the store answers", || store.snapshot(id)).await
}

async fn crash(redis: &Redis) {
    redis.kill();
    redis.restart_with_data().await;
}

#[tokio::test]
async fn a_crash_ends_only_the_sessions_that_lost_a_change() {
    let redis = Redis::start().await;
    let writer = store(&redis.url());
    let [intact, unsubscribed, forgetful] =
        [create(&writer).await, create(&writer).await, create(&writer).await];
    subscribe(&writer, intact, "a://1").await;
    redis.command(&["SAVE"]).await;
    subscribe(&writer, unsubscribed, "a://1").await;
    writer.swap_value(forgetful, "k", None, Some("v".into()), 1).await.unwrap();
    crash(&redis).await;

    assert!(snapshot(&store(&redis.url()), unsubscribed).await.is_none());
    assert!(snapshot(&writer, forgetful).await.is_none());
    assert_eq!(writer.load(unsubscribed, None).await.unwrap(), None);
    assert_eq!(snapshot(&writer, intact).await.unwrap().subscriptions.len(), 1);
}

#[tokio::test]
async fn a_change_that_another_node_undid_is_not_taken_for_a_loss() {
    let redis = Redis::start().await;
    let writer = store(&redis.url());
    let id = create(&writer).await;
    subscribe(&writer, id, "a://1").await;
    store(&redis.url()).unsubscribe(id, "a://1").await.unwrap();
    redis.restart_with_data().await;
    assert!(snapshot(&writer, id).await.is_some());
}

#[tokio::test]
async fn a_later_change_does_not_hide_what_a_failover_lost() {
    let old = Redis::start().await;
    let new = old.start_replica().await;
    for server in [&old, &new] {
        server.add_documented_user(MANUAL).await;
    }
    let name = old.link().await;
    let writer = store(&format!("redis://mcpcast:PASSWORD@{}", name.addr()));
    let id = create(&writer).await;
    old.promote(&new).await;
    subscribe(&writer, id, "a://lost").await;
    let other = store(&new.url());
    subscribe(&other, id, "a://later").await;

    name.retarget(new.addr());
    eventually("the session ends", || async { other.load(id, None).await.unwrap().is_none() })
        .await;
}

#[tokio::test]
async fn a_session_that_a_released_node_wrote_outlives_a_restart() {
    let redis = Redis::start().await;
    let id = SessionId::random();
    let fields = [
        ["record", r#"1 {"revision":"2025-11-25","capabilities":"{}","since":"ff-1"}"#],
        ["uri:a://1", "a://1"],
        ["since:a://1", "ff-1"],
        ["subscriptions", "1"],
    ];
    redis.command(&[&["HSET", &key(id)], fields.as_flattened()].concat()).await;
    let store = store(&redis.url());
    subscribe(&store, id, "a://2").await;
    redis.restart_with_data().await;
    assert_eq!(snapshot(&store, id).await.unwrap().subscriptions.len(), 2);
}
