use futures_util::future::join_all;
use mcpcast_hub::{Event, Hub, Limits, MemoryHub, Start, Topic, contract::catch_up};
use mcpcast_testkit::{Redis, eventually};

use crate::support::*;

const SMALL_LIMITS: Limits = Limits { message_bytes: 2000, log_entries: 5, log_bytes: 2500 };

async fn assert_log_is_capped(hub: &impl Hub) {
    let first = publish(hub, "first").await;
    for _ in 0..9 {
        publish(hub, "small").await;
    }
    let events = catch_up(&mut subscribe(hub, Start::After(first)).await).await;
    assert!(matches!(events[0], Event::Gap(position) if position.sequence == 5), "{events:?}");
    assert_eq!(events.len(), 1 + 5);

    for _ in 0..4 {
        publish(hub, &"x".repeat(1000)).await;
    }
    let mut oldest = subscribe(hub, Start::Oldest).await;
    assert_eq!(oldest.position().sequence, 12);
    assert_eq!(catch_up(&mut oldest).await.len(), 2);
    let error = hub.publish(Topic::notifications(), "x".repeat(2000)).await.unwrap_err();
    assert!(!error.is_unavailable() && error.to_string().contains("2000"), "{error}");
}

#[tokio::test]
async fn the_log_is_capped_in_entries_and_in_bytes() {
    assert_log_is_capped(&MemoryHub::new().with_limits(SMALL_LIMITS)).await;
    let redis = Redis::start().await;
    assert_log_is_capped(&hub(&redis.url()).with_limits(SMALL_LIMITS)).await;
}

#[tokio::test]
async fn a_consumer_that_falls_far_behind_gets_a_gap_in_place_of_its_backlog() {
    let hub = MemoryHub::new();
    let mut subscription = subscribe(&hub, Start::Now).await;
    let payload = bytes::Bytes::from(vec![b'1'; 64 << 10]);
    for _ in 0..600 {
        hub.send(Topic::notifications(), payload.clone()).await.unwrap();
    }
    let events = catch_up(&mut subscription).await;
    let Event::Gap(gap) = events[0] else { panic!("the backlog was kept") };
    assert_eq!(events.len() as u64, 1 + 600 - gap.sequence);
    assert_eq!(subscription.position().sequence, 600);
}

#[tokio::test]
async fn a_plain_publish_past_the_limit_is_a_gap() {
    let redis = Redis::start().await;
    let mut subscription =
        subscribe(&hub(&redis.url()).with_limits(SMALL_LIMITS), Start::Now).await;
    let position = subscription.position();
    redis.command(&["PUBLISH", PLAIN_CHANNEL, &"1".repeat(2001)]).await;
    assert_eq!(next_event(&mut subscription).await, Event::Gap(position));
}

#[tokio::test]
async fn a_subscriber_keeps_an_idle_topic_alive() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    publish(&hub, "only").await;
    let _subscription = subscribe(&hub, Start::Now).await;
    for key in [STATE_KEY, LOG_KEY] {
        redis.command(&["EXPIRE", key, "100"]).await;
        let ttl = || async { redis.command(&["TTL", key]).await.parse::<u32>().unwrap() };
        eventually("the key is renewed", || async { ttl().await > 100 }).await;
    }
}

#[tokio::test]
async fn a_hub_holds_one_connection_and_each_subscription_one_more() {
    let redis = Redis::start().await;
    let connections = async |count: u32| {
        let expected = Some((count + 1).to_string());
        let settled = || async { redis.info("connected_clients").await == expected };
        eventually(&format!("{count} connections are open"), settled).await;
    };
    let hub = hub(&redis.url());
    let subscription = subscribe(&hub, Start::Now).await;
    let publishes = (0..200).map(|number| hub.publish(Topic::new(number.to_string()), number));
    assert!(join_all(publishes).await.iter().all(Result::is_ok));
    connections(2).await;
    drop(subscription);
    connections(1).await;
    drop(hub);
    connections(0).await;
}
