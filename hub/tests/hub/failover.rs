use mcpcast_hub::{Hub, Start, Topic};
use mcpcast_testkit::{Cluster, Sentinel, eventually};

use crate::support::*;

#[tokio::test]
async fn sentinel_replaces_a_dead_primary() {
    let sentinel = Sentinel::start().await;
    let hub = hub(&sentinel.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    let before = publish(&hub, "before").await;
    sentinel.replicate().await;
    sentinel.sentinels()[0].kill();
    sentinel.kill_primary().await;
    wait_for_new_epoch(&mut subscription, before).await;
    assert_delivers(&hub, &mut subscription).await;
}

#[tokio::test]
async fn a_publisher_that_wrote_to_the_old_primary_causes_a_gap_on_the_new() {
    let sentinel = Sentinel::start().await;
    let link = mcpcast_testkit::Link::to(sentinel.sentinels()[0].addr()).await;
    let cut_off = hub(&format!("redis+sentinel://{}/main", link.addr()));
    let mut subscription = subscribe(&hub(&sentinel.url()), Start::Now).await;
    let before = publish(&cut_off, "before").await;
    sentinel.replicate().await;

    link.cut();
    sentinel.failover().await;
    let moved = wait_for_new_epoch(&mut subscription, before).await;
    // Without this, the epoch that follows every failover would pass the test.
    sentinel.primary().await.command(&["HDEL", STATE_KEY, "unsettled"]).await;
    let lost = cut_off.publish(Topic::notifications(), "lost").await.unwrap();
    assert_eq!(lost.epoch, before.epoch, "the old primary acknowledged it");

    link.restore();
    wait_for_new_epoch(&mut subscription, moved).await;
    assert_delivers(&cut_off, &mut subscription).await;
}

#[tokio::test]
async fn a_write_to_the_old_primary_is_followed_by_a_gap_even_if_its_publisher_is_gone() {
    let sentinel = Sentinel::start().await;
    let mut subscription = subscribe(&hub(&sentinel.url()), Start::Now).await;
    let before = subscription.position();
    sentinel.replicate().await;

    let old = sentinel.failover().await;
    let moved = wait_for_new_epoch(&mut subscription, before).await;
    let lost = hub(&old.url()).publish(Topic::notifications(), "lost").await.unwrap();
    assert_eq!(lost.epoch, before.epoch, "the old primary acknowledged it");
    wait_for_new_epoch(&mut subscription, moved).await;
}

#[tokio::test]
async fn a_cluster_replaces_a_primary_alive_or_dead() {
    let cluster = Cluster::start().await;
    let hub = hub(&cluster.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    let before = publish(&hub, "before").await;
    cluster.failover(STATE_KEY).await;
    wait_for_new_epoch(&mut subscription, before).await;
    assert_delivers(&hub, &mut subscription).await;

    let before = subscription.position();
    cluster.kill_owner(STATE_KEY).await;
    wait_for_new_epoch(&mut subscription, before).await;
    assert_delivers(&hub, &mut subscription).await;
}

#[tokio::test]
async fn a_topic_follows_its_slot() {
    let cluster = Cluster::start().await;
    let hub = hub(&cluster.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    let before = publish(&hub, "before").await;
    let moving = cluster.begin_move(STATE_KEY).await;
    publish(&hub, "while moving").await;
    moving.finish().await;
    wait_for_new_epoch(&mut subscription, before).await;
    assert_delivers(&hub, &mut subscription).await;
}

#[tokio::test]
async fn a_cluster_delivers_a_plain_publish_from_any_node_and_shards_the_rest() {
    let cluster = Cluster::start().await;
    let mut subscription = subscribe(&hub(&cluster.url()), Start::Now).await;
    for node in cluster.nodes() {
        node.command(&["PUBLISH", PLAIN_CHANNEL, "{}"]).await;
        assert_eq!(next_message(&mut subscription).await.payload, "{}");
    }
    let owner = cluster.owner(STATE_KEY).await;
    assert_eq!(owner.command(&["PUBSUB", "SHARDCHANNELS"]).await, ENVELOPE_CHANNEL);
    drop(subscription);
    let unsubscribed = || async { owner.command(&["PUBSUB", "SHARDCHANNELS"]).await.is_empty() };
    eventually("the channel is given up", unsubscribed).await;
}
