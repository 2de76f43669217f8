//! The forms of Redis, and the faults of Redis and its links that need no help from the checker.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use mcpcast_testkit::{Cluster, Link, Redis, Sentinel, eventually};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::Fault;
use super::greed::REDIS_MIB;

const TOPIC_KEY: &str = "mcpcast:{notifications}:state";

pub enum Backend {
    Single(SingleRedis),
    /// One Redis, with nothing between it and the nodes.
    Direct(Redis),
    Sentinel(Sentinel),
    Cluster(Cluster),
}

/// One Redis, which each node reaches through its own link.
pub struct SingleRedis {
    /// The server that the links lead to. A fault may replace it.
    pub primary: Mutex<Arc<Redis>>,
    pub links: Vec<Link>,
}

impl SingleRedis {
    pub fn redis(&self) -> Arc<Redis> {
        self.primary.lock().clone()
    }
}

impl Backend {
    pub async fn single() -> Self {
        let redis = Redis::start().await;
        let links = join_all([redis.link(), redis.link(), redis.link()]).await;
        Self::Single(SingleRedis { primary: Arc::new(redis).into(), links })
    }

    /// Starts a Redis that refuses writes once it is full.
    pub async fn limited() -> Self {
        let limit = format!("{REDIS_MIB}mb");
        let arguments = ["--maxmemory", &limit, "--maxmemory-policy", "noeviction"];
        Self::Direct(Redis::start_with(&arguments).await)
    }

    pub(super) fn url(&self, node: usize) -> String {
        match self {
            Self::Single(single) => single.links[node].url(),
            Self::Direct(redis) => redis.url(),
            Self::Sentinel(sentinel) => sentinel.url(),
            Self::Cluster(cluster) => cluster.url(),
        }
    }
}

pub(super) async fn inject_on_single(
    fault: Fault,
    redis: &Redis,
    links: &[Link],
    duration: Duration,
    rng: &mut Rng,
) {
    // This may fall on either side of the time after which a node gives up on a silent link.
    let variable_duration = duration * rng.u32(1..=5);
    match fault {
        Fault::CutLink => {
            for link in links {
                link.cut();
            }
            sleep(duration).await;
        }
        Fault::DelayLink => {
            for link in links {
                link.delay(Duration::from_millis(rng.u64(20..700)));
            }
            sleep(duration * 2).await;
        }
        Fault::StallLink => {
            for link in links {
                link.stall();
            }
            sleep(variable_duration).await;
        }
        Fault::SilentLink => {
            for link in links {
                link.drop_silently();
            }
            sleep(variable_duration).await;
        }
        _ => return inject_on_redis(fault, redis, duration).await,
    }
    for link in links {
        link.restore();
    }
}

async fn inject_on_redis(fault: Fault, redis: &Redis, duration: Duration) {
    match fault {
        Fault::RestartRedis => {
            redis.stop().await;
            sleep(duration).await;
            redis.restart_with_data().await;
        }
        Fault::RestartRedisEmpty => {
            redis.kill();
            sleep(duration).await;
            redis.restart().await;
        }
        Fault::FlushAll => {
            redis.command(&["FLUSHALL"]).await;
            sleep(duration).await;
        }
        Fault::OutOfMemory => {
            redis.command(&["CONFIG", "SET", "maxmemory", "1"]).await;
            sleep(duration).await;
            redis.command(&["CONFIG", "SET", "maxmemory", "0"]).await;
        }
        _ => panic!("{fault:?} needs Sentinel or Cluster"),
    }
}

pub(super) async fn inject_on_cluster(fault: Fault, cluster: &Cluster, duration: Duration) {
    cluster.replicate(TOPIC_KEY).await;
    match fault {
        Fault::Failover => {
            cluster.failover(TOPIC_KEY).await;
        }
        Fault::KillPrimary => cluster.kill_owner(TOPIC_KEY).await.restart().await,
        Fault::MoveSlot => {
            let moving = cluster.begin_move(TOPIC_KEY).await;
            sleep(duration).await;
            moving.finish().await;
        }
        _ => panic!("{fault:?} needs a single Redis"),
    }
    for node in cluster.nodes() {
        let is_whole = || async { !node.command(&["CLUSTER", "NODES"]).await.contains("fail") };
        eventually("the Cluster is whole again", is_whole).await;
    }
    cluster.replicate(TOPIC_KEY).await;
}
