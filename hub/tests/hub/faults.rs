use std::time::Duration;

use futures_util::FutureExt;
use mcpcast_hub::{Event, Hub, Position, Start, Topic, contract::catch_up};
use mcpcast_testkit::{Redis, eventually, within};

use crate::support::*;

#[tokio::test]
async fn a_cut_link_is_reported_and_its_gap_keeps_the_epoch() {
    let redis = Redis::start().await;
    let link = redis.link().await;
    let mut subscription = subscribe(&hub(&link.url()), Start::Now).await;
    let start = subscription.position();
    let barrier = subscription.barrier();

    link.cut();
    assert_eq!(next_event(&mut subscription).await, Event::Disconnected);
    assert!(barrier.wait().now_or_never().unwrap().is_err());
    let publisher = hub(&redis.url());
    publish(&publisher, "missed").await;
    link.restore();
    assert_eq!(next_event(&mut subscription).await, Event::Gap(Position { sequence: 1, ..start }));

    let sent = publish(&publisher, "heard").await;
    assert_eq!(next_message(&mut subscription).await.position, Some(sent));
    assert_eq!(catch_up(&mut subscription).await, []);
}

#[tokio::test]
async fn the_heartbeat_finds_a_silent_link() {
    let redis = Redis::start().await;
    let link = redis.link().await;
    let mut subscription = subscribe(&hub(&link.url()), Start::Now).await;
    link.drop_silently();
    let missed = publish(&hub(&redis.url()), "missed").await;
    assert_eq!(next_event(&mut subscription).await, Event::Disconnected);
    link.restore();
    assert_eq!(next_event(&mut subscription).await, Event::Gap(missed));
}

#[tokio::test]
async fn every_call_fails_on_a_silent_link_and_works_again_after_it() {
    let redis = Redis::start().await;
    let link = redis.link().await;
    let hub = hub(&link.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    let barrier = subscription.barrier();
    publish(&hub, "connects").await;

    link.drop_silently();
    let calls = async {
        let topic = Topic::notifications;
        tokio::join!(hub.publish(topic(), 1), hub.subscribe(topic(), Start::Now), barrier.wait())
    };
    let (published, subscribed, waited) = within("the calls to fail", calls).await;
    for error in [published.unwrap_err(), subscribed.unwrap_err(), waited.unwrap_err()] {
        assert!(error.is_unavailable(), "{error}");
    }
    link.restore();
    assert_delivers(&hub, &mut subscription).await;
}

#[tokio::test]
async fn a_short_stall_fails_the_barrier_but_costs_no_gap() {
    let redis = Redis::start().await;
    let link = redis.link().await;
    let mut subscription = subscribe(&hub(&link.url()), Start::Now).await;
    let barrier = subscription.barrier();
    link.stall();
    assert!(barrier.wait().await.is_err());
    link.restore();
    eventually("the barrier works again", || barrier.wait()).await;
    assert_eq!(catch_up(&mut subscription).await, []);
}

#[tokio::test]
async fn the_barrier_waits_for_a_plain_publish_on_a_slow_link() {
    let redis = Redis::start().await;
    let link = redis.link().await;
    let mut subscription = subscribe(&hub(&link.url()), Start::Now).await;
    link.delay(Duration::from_millis(30));
    for number in ["1", "2", "3"] {
        redis.command(&["PUBLISH", PLAIN_CHANNEL, number]).await;
        let events = catch_up(&mut subscription).await;
        assert!(
            matches!(&events[..], [Event::Message(message)] if message.payload == number),
            "{events:?}"
        );
    }
}

#[tokio::test]
async fn a_lost_last_message_is_found_by_the_barrier_and_by_the_heartbeat() {
    let redis = Redis::start().await;
    let mut subscription = subscribe(&hub(&redis.url()), Start::Now).await;
    let start = subscription.position();
    redis.command(&["HINCRBY", STATE_KEY, "sequence", "1"]).await;
    assert_eq!(catch_up(&mut subscription).await, [Event::Gap(Position { sequence: 1, ..start })]);
    redis.command(&["HINCRBY", STATE_KEY, "sequence", "1"]).await;
    assert_eq!(next_event(&mut subscription).await, Event::Gap(Position { sequence: 2, ..start }));
}

#[tokio::test]
async fn a_restart_changes_the_epoch_even_with_its_data() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    let first = publish(&hub, "first").await;
    redis.restart_with_data().await;
    let second = wait_for_new_epoch(&mut subscription, first).await;
    assert_delivers(&hub, &mut subscription).await;

    redis.kill();
    assert!(hub.publish(Topic::notifications(), 1).await.unwrap_err().is_unavailable());
    redis.restart().await;
    wait_for_new_epoch(&mut subscription, second).await;
    assert_delivers(&hub, &mut subscription).await;
}

#[tokio::test]
async fn a_hub_made_before_redis_starts_works_once_it_has() {
    let redis = Redis::start().await;
    redis.kill();
    let hub = hub(&redis.url());
    let refused = hub.subscribe(Topic::notifications(), Start::Now).await.unwrap_err();
    assert!(refused.is_unavailable());
    redis.restart().await;
    assert_delivers(&hub, &mut subscribe(&hub, Start::Now).await).await;
}

#[tokio::test]
async fn a_connection_that_closed_while_idle_costs_no_publish() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    publish(&hub, "connects").await;
    assert_ne!(redis.command(&["CLIENT", "KILL", "TYPE", "normal"]).await, "0");
    // This round trip lets the hub's connection read the end of its stream.
    redis.command(&["PING"]).await;
    hub.publish(Topic::notifications(), "reconnects").await.unwrap();
}

#[tokio::test]
async fn flushall_changes_the_epoch() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    let before = subscription.position();
    redis.command(&["FLUSHALL"]).await;
    redis.command(&["SCRIPT", "FLUSH"]).await;
    let events = catch_up(&mut subscription).await;
    assert!(matches!(events[..], [Event::Gap(gap)] if gap.epoch != before.epoch), "{events:?}");
    assert_delivers(&hub, &mut subscription).await;
}

#[tokio::test]
async fn a_counter_that_goes_back_changes_the_epoch() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    let sent = publish(&hub, "undone").await;
    let mut subscription = subscribe(&hub, Start::Now).await;
    redis.command(&["HSET", STATE_KEY, "sequence", "0"]).await;
    wait_for_new_epoch(&mut subscription, sent).await;
}

#[tokio::test]
async fn out_of_memory_refuses_publishes_and_keeps_subscribers() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    let mut subscription = subscribe(&hub, Start::Now).await;
    let error = hub.publish(Topic::notifications(), 1).await.unwrap_err();
    assert!(error.is_unavailable() && error.to_string().contains("OOM"), "{error}");
    assert_eq!(catch_up(&mut subscription).await, []);

    redis.command(&["CONFIG", "SET", "maxmemory", "0"]).await;
    assert_eq!(publish(&hub, "fits").await.sequence, 1);
    assert_eq!(next_message(&mut subscription).await.payload, "\"fits\"");
}

#[tokio::test]
async fn a_demoted_server_takes_no_publishes_and_loses_its_subscribers() {
    let (redis, other) = tokio::join!(Redis::start(), Redis::start());
    let hub = hub(&redis.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    redis.command(&["REPLICAOF", "127.0.0.1", &other.addr().port().to_string()]).await;
    assert!(hub.publish(Topic::notifications(), 1).await.unwrap_err().is_unavailable());
    assert_eq!(next_event(&mut subscription).await, Event::Disconnected);
}
