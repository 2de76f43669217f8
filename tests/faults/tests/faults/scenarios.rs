//! Never stale, Resume, Fresh reads and Bounded: the checker through faults, deploys and greed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::future::join_all;
use mcpcast_testkit::{Cluster, Redis, RoundRobin, Sentinel};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::checker::Sources::{self, Files, Handlers};
use crate::checker::{Checker, Tolerance};
use crate::faults::Fault::{self, *};
use crate::faults::{Backend, Deployment, GREED};
use crate::support::{Node, RawClient, SourceOfTruth, env_number, long_run_length};

const NODE_AND_CLIENT_FAULTS: [Fault; 4] = [KillNode, RollingRestart, ClientsLeave, ClientsStall];
const LINK_FAULTS: [Fault; 4] = [CutLink, DelayLink, StallLink, SilentLink];
const REDIS_FAULTS: [Fault; 4] = [RestartRedis, RestartRedisEmpty, FlushAll, OutOfMemory];
const LOST_WRITE_FAULTS: [Fault; 3] = [RollBack, MoveName, MoveNameAndKillPrimary];
const SOURCE_FAULTS: [Fault; 5] = [SwapDirectory, SwapLink, StopAllNodes, KillAllNodes, Deploy];
const SENTINEL_FAULTS: [Fault; 2] = [Failover, KillPrimary];
const CLUSTER_FAULTS: [Fault; 3] = [Failover, KillPrimary, MoveSlot];

fn brief_drains() -> Value {
    json!({ "drain_delay_ms": 200 })
}

/// Injects all of `faults` in a random order, again and again until `min_duration` has passed. From
/// the second time on, a fault may come together with one of its companions.
async fn run(
    name: &str,
    backend: Backend,
    sources: Sources,
    faults: &[Fault],
    min_duration: Duration,
) {
    let seed = env_number("SEED", 1);
    let mut rng = Rng::with_seed(seed);
    // A greedy tenant must do no harm under the default settings.
    let settings = if GREED.contains(&faults[0]) { json!({}) } else { brief_drains() };
    let deployment = Deployment::start(backend, sources, &settings, &mut rng).await;
    let started = Instant::now();
    let mut faults = faults.to_vec();
    let mut rounds = BTreeMap::new();
    while rounds.is_empty() || started.elapsed() < min_duration {
        rng.shuffle(&mut faults);
        for &fault in &faults {
            let other =
                rng.choice(fault.companions()).copied().filter(|_| rounds.contains_key(&fault));
            println!("{name}, {:.0?}: {fault:?} and {other:?}", started.elapsed());
            Box::pin(deployment.run_round(fault, other.unwrap_or(Nothing), &mut rng)).await;
            deployment
                .checker
                .assert_no_violations(&format!("{name}, SEED={seed}, {fault:?} and {other:?}"));
            *rounds.entry(fault).or_insert(0) += 1;
        }
    }
    let stats = deployment.checker.client.stats().clone();
    println!("{name}, SEED={seed}, {:.0?}: {rounds:?}\n{stats:?}", started.elapsed());
}

#[tokio::test]
async fn nobody_is_stale_after_faults_of_nodes_clients_links_and_redis() {
    let faults = [NODE_AND_CLIENT_FAULTS, LINK_FAULTS, REDIS_FAULTS].concat();
    run("one Redis", Backend::single().await, Handlers, &faults, Duration::ZERO).await;
}

#[tokio::test]
async fn nobody_is_stale_after_sentinel_failovers() {
    let backend = Backend::Sentinel(Sentinel::start().await);
    run("Sentinel", backend, Handlers, &SENTINEL_FAULTS, Duration::ZERO).await;
}

#[tokio::test]
async fn nobody_is_stale_after_cluster_failovers_and_a_slot_move() {
    let backend = Backend::Cluster(Cluster::start().await);
    run("Cluster", backend, Handlers, &CLUSTER_FAULTS, Duration::ZERO).await;
}

#[tokio::test]
async fn no_subscription_is_silently_lost_when_redis_restarts_from_an_older_dump() {
    run("rollback", Backend::single().await, Handlers, &[RollBack], Duration::ZERO).await;
}

#[tokio::test]
async fn nobody_is_stale_after_a_name_moves_to_a_promoted_replica() {
    let faults = [MoveName, MoveNameAndKillPrimary];
    run("moved name", Backend::single().await, Handlers, &faults, Duration::ZERO).await;
}

#[tokio::test]
async fn nobody_is_stale_after_the_served_folder_is_swapped() {
    let faults = [SwapDirectory, SwapLink];
    run("swaps", Backend::single().await, Files, &faults, Duration::ZERO).await;
}

#[tokio::test]
async fn nobody_is_stale_after_files_are_edited_while_nodes_are_down() {
    let faults = [KillNode, StopAllNodes, KillAllNodes];
    run("downtime", Backend::single().await, Files, &faults, Duration::ZERO).await;
}

#[tokio::test]
async fn nobody_is_stale_after_a_deploy_changes_the_configuration() {
    run("deploy", Backend::single().await, Files, &[Deploy], Duration::ZERO).await;
}

#[tokio::test]
async fn a_greedy_tenant_fails_no_request_of_another_and_exhausts_no_memory() {
    run("greed", Backend::limited().await, Files, &GREED, Duration::ZERO).await;
}

async fn long_run(name: &str, backend: Backend, sources: Sources, faults: &[Fault]) {
    run(name, backend, sources, &[faults, &NODE_AND_CLIENT_FAULTS].concat(), long_run_length())
        .await;
}

#[tokio::test]
#[ignore = "runs for MINUTES, ten by default"]
async fn long_run_on_one_redis() {
    let faults = [&LINK_FAULTS[..], &REDIS_FAULTS, &LOST_WRITE_FAULTS].concat();
    long_run("one Redis", Backend::single().await, Handlers, &faults).await;
}

#[tokio::test]
#[ignore = "runs for MINUTES, ten by default"]
async fn long_run_of_the_binary() {
    let faults = [&SOURCE_FAULTS[..], &LINK_FAULTS, &REDIS_FAULTS, &LOST_WRITE_FAULTS].concat();
    long_run("the binary", Backend::single().await, Files, &faults).await;
}

#[tokio::test]
#[ignore = "runs for MINUTES, ten by default"]
async fn long_run_on_sentinel() {
    long_run("Sentinel", Backend::Sentinel(Sentinel::start().await), Handlers, &SENTINEL_FAULTS)
        .await;
}

#[tokio::test]
#[ignore = "runs for MINUTES, ten by default"]
async fn long_run_on_cluster() {
    long_run("Cluster", Backend::Cluster(Cluster::start().await), Handlers, &CLUSTER_FAULTS).await;
}

#[tokio::test]
#[ignore = "runs for MINUTES, ten by default"]
async fn long_run_beside_a_greedy_tenant() {
    run("greed", Backend::limited().await, Files, &GREED, long_run_length()).await;
}

#[tokio::test]
async fn the_checker_fails_a_hub_that_drops_messages_silently() {
    let mut rng = Rng::with_seed(env_number("SEED", 1));
    let settings = json!({ "lossy": true });
    let mut deployment =
        Deployment::start(Backend::single().await, Handlers, &settings, &mut rng).await;
    deployment.checker.assert_no_violations("before the first publish");
    deployment.checker.catch_up_timeout = Duration::from_secs(3);
    // The last is a stale copy of an uncached resource, which only a lost notification explains.
    let expected_violations =
        ["stale read: cached", "Sessionless holds", "Session holds", "EventIds holds", "of plain"];
    let all_caught = async {
        while !expected_violations
            .iter()
            .all(|expected| deployment.checker.client.violations().concat().contains(expected))
        {
            deployment.run_round(Nothing, Nothing, &mut rng).await;
        }
    };
    mcpcast_testkit::within("the checker to notice every kind of loss", all_caught).await;
}

#[tokio::test]
async fn a_rolling_restart_under_load_fails_no_request_and_loses_no_session() {
    let redis = Redis::start().await;
    let truth = Arc::new(SourceOfTruth::new());
    let defaults = json!({});
    let url = redis.url();
    let nodes = join_all([(); 3].map(|()| Node::start(&url, &truth, &defaults))).await;
    let proxy = RoundRobin::start(nodes.iter().map(|node| node.addr)).await;
    let follow_readiness = async {
        loop {
            let ready = async |node: &Node| node.is_ready().await.then_some(node.addr);
            proxy.set_nodes(join_all(nodes.iter().map(ready)).await.into_iter().flatten());
            sleep(Duration::from_millis(500)).await;
        }
    };
    let checker =
        Checker::start(RawClient::to([proxy.addr()]), truth, Handlers, &mut Rng::with_seed(1))
            .await;
    let before = checker.client.stats().clone();
    let restart_all = async {
        for node in &nodes {
            node.drain_and_restart().await;
        }
    };
    tokio::select! {
        () = checker.round(Tolerance::None, 1, restart_all) => {}
        () = follow_readiness => {}
    }
    checker.assert_no_violations("rolling restart");
    let after = checker.client.stats().clone();
    println!("rolling restart, {} requests: {after:?}", proxy.requests());
    assert_eq!((after.failed_requests, after.sessions), (0, before.sessions));
    assert!(after.streams >= 2 * before.streams, "every subscriber had to move");
}
