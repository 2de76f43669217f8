use std::sync::Arc;

use futures_util::{FutureExt, future::join_all};
use mcpcast_hub::{Hub, MemoryHub, RedisHub, Start, Topic, contract};
use mcpcast_testkit::{Cluster, Redis, Sentinel};

use crate::support::*;

#[tokio::test]
async fn memory_keeps_the_contract_behind_a_trait_object() {
    let hub: Arc<dyn Hub> = Arc::new(MemoryHub::new());
    contract::check(&hub, &hub).await;
}

async fn check(url: &str) {
    contract::check(&hub(url), &hub(url)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_keeps_the_contract() {
    check(&Redis::start().await.url()).await;
}

#[tokio::test]
async fn valkey_keeps_the_contract() {
    check(&Redis::start_valkey().await.url()).await;
}

#[tokio::test]
async fn sentinel_keeps_the_contract_with_a_login_of_its_own() {
    let deployment = Sentinel::start().await;
    let user = "ACL SETUSER watcher on >secret +ping +info +sentinel|master \
        +sentinel|get-master-addr-by-name";
    for sentinel in deployment.sentinels() {
        sentinel.add_documented_user(user).await;
    }
    let url = |password| {
        format!("{}?sentinel_user=watcher&sentinel_password={password}", deployment.url())
    };
    check(&url("secret")).await;
    assert!(RedisHub::connect(&url("wrong")).await.is_err());
}

#[tokio::test]
async fn cluster_keeps_the_contract_under_the_documented_acl() {
    let cluster = Cluster::start().await;
    for node in cluster.nodes() {
        node.add_documented_user(MANUAL).await;
    }
    check(&cluster.url().replace("//", "//mcpcast:PASSWORD@")).await;
}

#[tokio::test]
async fn concurrent_publishes_share_a_log_entry_and_arrive_together() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    let mut subscription = subscribe(&hub, Start::Now).await;
    let sent = join_all((0..16).map(|number| hub.publish(Topic::notifications(), number))).await;
    assert!(sent.iter().all(Result::is_ok));
    assert_eq!(redis.command(&["LLEN", LOG_KEY]).await, "1");
    next_message(&mut subscription).await;
    assert_eq!(std::iter::from_fn(|| subscription.next().now_or_never()).count(), 15);
}

#[tokio::test]
async fn concurrent_barriers_share_a_round_trip() {
    let redis = Redis::start().await;
    let subscription = subscribe(&hub(&redis.url()), Start::Now).await;
    let barrier = subscription.barrier();
    redis.command(&["CONFIG", "RESETSTAT"]).await;
    assert!(join_all((0..1000).map(|_| barrier.wait())).await.iter().all(Result::is_ok));
    let statistics = redis.info("cmdstat_hmget").await.unwrap();
    let calls: u32 = statistics.split(['=', ',']).nth(1).unwrap().parse().unwrap();
    assert!(calls < 50, "{statistics}");
}

#[test]
fn a_hub_outlives_the_runtime_that_first_used_it() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let redis = runtime().block_on(Redis::start());
    let hub = hub(&redis.url());
    let first = runtime().block_on(publish(&hub, "first"));
    let second = runtime().block_on(publish(&hub, "second"));
    assert_eq!((second.epoch, second.sequence), (first.epoch, 2));
}
