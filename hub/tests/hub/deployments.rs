//! Redis as people run it: behind names and proxies, and far away.

use std::time::Duration;

use mcpcast_hub::{
    Event, Hub, RedisHub, Start, Topic,
    contract::{self, catch_up},
};
use mcpcast_testkit::{
    Certificates, Cluster, LatePushes, Link, Redis, Sentinel, eventually, free_port,
};

use crate::support::*;

const ONE_WAY: Duration = Duration::from_millis(70);

#[tokio::test]
async fn a_sharded_redis_behind_one_address_keeps_the_contract_and_plain_channels() {
    let redis = Redis::start_sharded(&["--cluster-announce-port", &free_port().to_string()]).await;
    contract::check(&hub(&redis.url()), &hub(&redis.url())).await;
    // A 0.1 node with this URL neither hears nor sends sharded messages.
    let _subscription = subscribe(&hub(&redis.url()), Start::Now).await;
    assert_eq!(redis.command(&["PUBSUB", "CHANNELS", ENVELOPE_CHANNEL]).await, ENVELOPE_CHANNEL);
}

#[tokio::test]
async fn the_address_of_any_cluster_member_is_enough() {
    let cluster = Cluster::start().await;
    for node in cluster.nodes() {
        let mut subscription = subscribe(&hub(&node.url()), Start::Now).await;
        let sent = hub(&node.url()).publish(Topic::notifications(), 1).await.unwrap();
        assert_eq!(next_message(&mut subscription).await.position, Some(sent));
    }

    let hub = hub(&cluster.owner(STATE_KEY).await.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    let before = publish(&hub, "before").await;
    cluster.failover(STATE_KEY).await;
    wait_for_new_epoch(&mut subscription, before).await;
    assert_delivers(&hub, &mut subscription).await;
}

#[tokio::test]
async fn a_tls_cluster_may_announce_addresses_while_its_certificate_has_the_name() {
    let certificates = Certificates::generate_for("DNS:localhost");
    let (_redis, port) = certificates.start_cluster().await;
    let url = |host| format!("rediss+cluster://{host}:{port}?ca={}", certificates.path("ca.pem"));
    let hub = RedisHub::connect(&url("localhost")).await.unwrap();
    assert_delivers(&hub, &mut subscribe(&hub, Start::Now).await).await;

    let error = RedisHub::connect(&url("127.0.0.1")).await.unwrap_err();
    assert!(error.to_string().contains("not valid for name"), "{error}");
}

async fn assert_becomes_ready(url: &str) {
    let hub = hub(url);
    let ready = || hub.subscribe(Topic::notifications(), Start::Now);
    assert_delivers(&hub, &mut eventually("the hub subscribes", ready).await).await;
}

#[tokio::test]
async fn a_distant_sentinel_is_usable() {
    let sentinel = Sentinel::start().await;
    let link = sentinel.sentinels()[0].link().await;
    // The proxy adds nothing to the TCP handshake, so the other round trips make up for that.
    link.delay(2 * ONE_WAY);
    assert_becomes_ready(&format!("redis+sentinel://{}/main", link.addr())).await;
}

#[tokio::test]
async fn a_distant_cluster_is_usable() {
    let link = Link::to(([127, 0, 0, 1], free_port()).into()).await;
    let redis =
        Redis::start_sharded(&["--cluster-announce-port", &link.addr().port().to_string()]).await;
    link.retarget(redis.addr());
    link.delay(ONE_WAY);
    assert_becomes_ready(&format!("redis+cluster://{}", link.addr())).await;
}

#[tokio::test]
async fn replies_that_overtake_pushes_cause_no_gap() {
    let redis = Redis::start().await;
    let proxy = LatePushes::to(redis.addr(), Duration::from_millis(2)).await;
    let hub = hub(&proxy.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    for _ in 0..100 {
        let sent = publish(&hub, "late").await;
        let events = catch_up(&mut subscription).await;
        assert!(
            matches!(&events[..], [Event::Message(message)] if message.position == Some(sent)),
            "{events:?}"
        );
    }
}

#[tokio::test]
async fn pushes_that_the_first_reply_overtook_cause_no_gap() {
    let redis = Redis::start().await;
    let proxy = LatePushes::to(redis.addr(), Duration::from_millis(10)).await;
    let publisher = hub(&redis.url());
    let keep_publishing = async {
        loop {
            publish(&publisher, "busy").await;
        }
    };
    let subscribe_often = async {
        for _ in 0..20 {
            let mut subscription = subscribe(&hub(&proxy.url()), Start::Now).await;
            let first = subscription.position().plus(1);
            assert_eq!(next_message(&mut subscription).await.position, Some(first));
        }
    };
    tokio::select! {
        () = keep_publishing => {}
        () = subscribe_often => {}
    }
}

#[tokio::test]
async fn a_publisher_left_behind_by_a_name_causes_a_gap_and_follows_it() {
    let old = Redis::start().await;
    let new = old.start_replica().await;
    let name = old.link().await;
    let publisher = hub(&name.url());
    let before = publish(&publisher, "before").await;
    old.promote(&new).await;
    let mut subscription = subscribe(&hub(&new.url()), Start::Now).await;
    let moved = subscription.position();
    // Without this, the epoch that follows every failover would pass the test.
    assert_eq!(new.command(&["HDEL", STATE_KEY, "unsettled"]).await, "1");
    assert_eq!(publish(&publisher, "lost").await.epoch, before.epoch);

    name.retarget(new.addr());
    wait_for_new_epoch(&mut subscription, moved).await;
    assert_delivers(&publisher, &mut subscription).await;
}

#[tokio::test]
async fn a_subscriber_left_behind_by_a_name_follows_it() {
    let old = Redis::start().await;
    let new = old.start_replica().await;
    let name = old.link().await;
    let mut subscription = subscribe(&hub(&name.url()), Start::Now).await;
    let before = subscription.position();
    old.promote(&new).await;
    name.retarget(new.addr());
    wait_for_new_epoch(&mut subscription, before).await;
    assert_delivers(&hub(&new.url()), &mut subscription).await;
}
