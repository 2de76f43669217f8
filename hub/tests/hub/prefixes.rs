//! A prefix notification must never reach an older node in an envelope that it can read.

use futures_util::{StreamExt, future::try_join_all};
use mcpcast_hub::{Hub, Notification, Start, Topic, contract::catch_up};
use mcpcast_testkit::{Redis, within};
use serde_json::json;

use crate::support::*;

/// Returns the version of each envelope in a log, oldest first.
async fn logged_versions(redis: &Redis, log: &str) -> String {
    let envelopes: Vec<String> =
        redis.query(redis::cmd("LRANGE").arg(log).arg(0).arg(-1)).await.unwrap();
    envelopes.iter().map(|envelope| &envelope[..1]).collect()
}

#[tokio::test]
async fn a_prefix_gets_an_envelope_of_version_2_to_itself_and_keeps_its_place() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    let before = publish(&hub, "before").await;
    let live = subscribe(&hub, Start::Now).await;
    let sent = [
        Notification::resource_updated("a://1"),
        Notification::tool_list_changed(),
        Notification::resources_under("a://"),
        Notification::resource_updated("a://2"),
    ];
    let publishes = sent.iter().map(|change| hub.publish(Topic::notifications(), change));
    let positions = try_join_all(publishes).await.unwrap();
    assert_eq!(logged_versions(&redis, LOG_KEY).await, "1121");

    let replayed = subscribe(&hub, Start::After(before)).await;
    for mut subscription in [live, replayed] {
        for (notification, position) in sent.iter().zip(&positions) {
            let message = next_message(&mut subscription).await;
            let heard: Notification = serde_json::from_slice(&message.payload).unwrap();
            assert_eq!((&heard, message.position), (notification, Some(*position)));
        }
        assert_eq!(catch_up(&mut subscription).await, []);
    }
}

#[tokio::test]
async fn the_live_envelope_has_version_2_and_the_layout_of_version_1() {
    let redis = Redis::start().await;
    let client = redis::Client::open(redis.url()).unwrap();
    let mut pubsub = client.get_async_pubsub().await.unwrap();
    pubsub.subscribe(ENVELOPE_CHANNEL).await.unwrap();

    let notification = Notification::resources_under("a://");
    let position = hub(&redis.url()).publish(Topic::notifications(), notification).await.unwrap();
    let mut pushes = pubsub.on_message();
    let push = within("a push", pushes.next()).await;
    let envelope: String = push.unwrap().get_payload().unwrap();
    let payload = r#"{"jsonrpc":"2.0","method":"mcpcast/resources/updated_under","params":{"prefix":"a://"}}"#;
    assert!(envelope.starts_with(&format!("2 {position}\n{} ", payload.len())), "{envelope}");
    assert!(envelope.ends_with(&format!("\n{payload}\n")), "{envelope}");
    assert_eq!(redis.command(&["LINDEX", LOG_KEY, "0"]).await, envelope);
}

#[tokio::test]
async fn the_version_follows_what_a_message_means_and_not_how_it_is_written() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    let method = "mcpcast/resources/updated_under";
    let by_hand = r#"{ "params": {"prefix": ""}, "method": "mcpcast\/resources\/updated_under" }"#;
    hub.send(Topic::notifications(), by_hand.into()).await.unwrap();
    hub.publish(Topic::notifications(), Notification::resource_updated(method)).await.unwrap();
    hub.publish(Topic::notifications(), json!({ "method": method })).await.unwrap();
    assert_eq!(logged_versions(&redis, LOG_KEY).await, "211");

    hub.publish(Topic::new("audit"), Notification::resources_under("a://")).await.unwrap();
    assert_eq!(logged_versions(&redis, "mcpcast:{audit}:log").await, "1");
}
