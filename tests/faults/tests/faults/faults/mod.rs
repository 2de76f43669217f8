//! A deployment of three nodes on some form of Redis, and the faults that can be injected into it.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use mcpcast::hub::{Hub, Notification, RedisHub, Topic};
use mcpcast_testkit::{Cluster, Link, Redis, Sentinel, eventually};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::checker::{Checker, StreamMode, Tolerance, random_uri};
use crate::support::{Node, RawClient, SourceOfTruth, padded_uri};

const TOPIC_KEY: &str = "mcpcast:{notifications}:state";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Nothing,
    KillNode,
    RollingRestart,
    ClientsLeave,
    ClientsStall,
    CutLink,
    DelayLink,
    StallLink,
    SilentLink,
    RestartRedis,
    RestartRedisEmpty,
    FlushAll,
    OutOfMemory,
    /// The old primary keeps running, and the writes that it acknowledges are lost.
    Failover,
    KillPrimary,
    MoveSlot,
}

impl Fault {
    fn tolerance(self) -> Tolerance {
        match self {
            Self::RestartRedisEmpty | Self::FlushAll => Tolerance::LoseSessions,
            Self::Failover | Self::KillPrimary => Tolerance::StaleReads,
            _ => Tolerance::None,
        }
    }
}

pub enum Backend {
    /// One Redis, which each node reaches through its own link.
    Single {
        redis: Redis,
        links: Vec<Link>,
    },
    Sentinel(Sentinel),
    Cluster(Cluster),
}

impl Backend {
    pub async fn single() -> Self {
        let redis = Redis::start().await;
        let links = join_all([redis.link(), redis.link(), redis.link()]).await;
        Self::Single { redis, links }
    }

    fn url(&self, node: usize) -> String {
        match self {
            Self::Single { links, .. } => links[node].url(),
            Self::Sentinel(sentinel) => sentinel.url(),
            Self::Cluster(cluster) => cluster.url(),
        }
    }
}

pub struct Deployment {
    pub checker: Checker,
    nodes: Vec<Node>,
    backend: Backend,
}

impl Deployment {
    pub async fn start(backend: Backend, mut settings: Value, rng: &mut Rng) -> Self {
        settings["drain_delay_ms"] = json!(200);
        let truth = Arc::new(SourceOfTruth::new());
        let urls = [0, 1, 2].map(|node| backend.url(node));
        let nodes = join_all(urls.iter().map(|url| Node::start(url, &truth, &settings))).await;
        let checker =
            Checker::start(RawClient::to(nodes.iter().map(|node| node.addr)), truth, rng).await;
        Self { checker, nodes, backend }
    }

    /// Runs one round of the checker, during which `fault` and `meanwhile` are injected together.
    pub async fn run_round(&self, fault: Fault, meanwhile: Fault, rng: &mut Rng) {
        let seed = rng.u64(..);
        let round = async {
            sleep(Duration::from_millis(rng.u64(100..400))).await;
            tokio::join!(self.inject(fault, rng.fork()), self.inject(meanwhile, rng.fork()));
            join_all(self.nodes.iter().map(Node::ready)).await;
        };
        self.checker.round(fault.tolerance(), seed, round).await;
    }

    async fn inject(&self, fault: Fault, mut rng: Rng) {
        let victim = rng.usize(..3);
        let duration = Duration::from_millis(rng.u64(300..1500));
        match (fault, &self.backend) {
            (Fault::Nothing, _) => sleep(duration).await,
            (Fault::KillNode, _) => {
                self.nodes[victim].kill();
                sleep(duration).await;
                self.nodes[victim].restart().await;
            }
            (Fault::RollingRestart, _) => {
                for node in &self.nodes {
                    node.drain().await;
                    node.restart().await;
                }
            }
            (Fault::ClientsLeave, _) => {
                self.set_stream_mode_during(StreamMode::Away, sleep(duration)).await;
            }
            (Fault::ClientsStall, _) => {
                self.set_stream_mode_during(StreamMode::Stalled, self.fill_buffers()).await;
            }
            (_, Backend::Single { redis, links }) => {
                let links = if rng.u8(..4) == 0 { &links[..] } else { &links[victim..=victim] };
                inject_on_single(fault, redis, links, duration, &mut rng).await;
            }
            (_, Backend::Sentinel(sentinel)) => {
                self.inject_on_sentinel(fault, sentinel, &mut rng).await;
            }
            (_, Backend::Cluster(cluster)) => inject_on_cluster(fault, cluster, duration).await,
        }
    }

    async fn set_stream_mode_during(
        &self,
        stream_mode: StreamMode,
        during: impl Future<Output = ()>,
    ) {
        self.checker.stream_mode.send_replace(stream_mode);
        during.await;
        self.checker.stream_mode.send_replace(StreamMode::Reading);
    }

    /// Fills the buffers between the nodes and their subscribers.
    async fn fill_buffers(&self) {
        for _ in 0..150 {
            // Only the volume matters, so a failure is ignored.
            let _ = self.checker.client.raw.publish(&[padded_uri()]).await;
        }
    }

    async fn inject_on_sentinel(&self, fault: Fault, sentinel: &Sentinel, rng: &mut Rng) {
        sentinel.replicate().await;
        if fault == Fault::KillPrimary {
            sentinel.kill_primary().await.restart().await;
        } else {
            // This publisher never learns of the failover, so all that it publishes is lost.
            let stale_publisher = RedisHub::connect(&sentinel.primary().await.url()).await.unwrap();
            sentinel.failover().await;
            join_all(self.nodes.iter().map(Node::ready)).await;
            sleep(Duration::from_secs(2)).await;
            for uri in [(); 40].map(|()| random_uri(rng)) {
                self.checker.client.truth.bump(&uri);
                let lost = stale_publisher
                    .publish(Topic::notifications(), Notification::resource_updated(uri));
                lost.await.expect("the old primary acknowledges");
            }
        }
        // Stale reads are tolerated until there is only one primary again.
        sentinel.replicate().await;
    }
}

async fn inject_on_single(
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

async fn inject_on_cluster(fault: Fault, cluster: &Cluster, duration: Duration) {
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
