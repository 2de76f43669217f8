//! A deployment of three nodes on some form of Redis, and the faults that can be injected into it.

mod backend;
mod lost_writes;
mod sources;

use std::sync::Arc;
use std::time::Duration;

pub use backend::Backend;
use backend::{inject_on_cluster, inject_on_single};
use fastrand::Rng;
use futures_util::future::join_all;
use mcpcast_testkit::built_program;
use serde_json::Value;
use tokio::time::sleep;

use crate::checker::{Checker, Sources, StreamMode, Tolerance};
use crate::support::{Node, POLITE_TOKEN, RawClient, Site, SourceOfTruth, padded_uri};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Nothing,
    KillNode,
    RollingRestart,
    /// Every node is stopped, and files are edited before the first is back.
    StopAllNodes,
    /// The same, with `SIGKILL`.
    KillAllNodes,
    /// `mv site old && mv next site`, where `site` is the served folder's parent.
    SwapDirectory,
    /// The served folder is a link, and is pointed elsewhere.
    SwapLink,
    /// A rolling restart that changes one resource of the configuration and adds another.
    Deploy,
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
    /// Redis is killed, and starts from a dump that is older than some subscriptions.
    RollBack,
    /// The name in a `redis://` URL moves to a promoted replica, and the old primary runs on.
    MoveName,
    /// The same, but the old primary is killed once the name has moved for every node.
    MoveNameAndKillPrimary,
    /// The old primary keeps running, and the writes that it acknowledges are lost.
    Failover,
    KillPrimary,
    MoveSlot,
}

impl Fault {
    fn tolerance(self) -> Tolerance {
        match self {
            Self::RestartRedisEmpty | Self::FlushAll | Self::RollBack => Tolerance::LoseSessions,
            Self::Failover | Self::KillPrimary | Self::MoveName | Self::MoveNameAndKillPrimary => {
                Tolerance::StaleReads
            }
            Self::SwapDirectory | Self::Deploy => Tolerance::MissingResources,
            _ => Tolerance::None,
        }
    }

    /// Whether a node may be killed, or the clients may leave, at the same time.
    pub fn may_pair(self) -> bool {
        match self {
            // These act on the nodes or the clients themselves.
            Self::KillNode
            | Self::RollingRestart
            | Self::StopAllNodes
            | Self::KillAllNodes
            | Self::Deploy
            | Self::ClientsLeave
            | Self::ClientsStall => false,
            // A node refuses to start while its folder is missing.
            Self::SwapDirectory => false,
            // Only a running node that saw a lost subscription can know of the loss.
            Self::RollBack => false,
            _ => true,
        }
    }
}

pub struct Deployment {
    pub checker: Checker,
    nodes: Vec<Node>,
    backend: Backend,
    /// What the nodes serve, if they are the binary.
    site: Option<Site>,
}

impl Deployment {
    pub async fn start(
        backend: Backend,
        sources: Sources,
        settings: &Value,
        rng: &mut Rng,
    ) -> Self {
        let truth = Arc::new(SourceOfTruth::new());
        let site = (sources == Sources::Files).then(|| Site::new(truth.clone(), sources.uris()));
        let start_node = async |node| match &site {
            Some(site) => {
                Node::serve(&built_program("mcpcast"), &backend.url(node), site, settings).await
            }
            None => Node::start(&backend.url(node), &truth, settings).await,
        };
        let nodes = join_all([0, 1, 2].map(start_node)).await;
        let mut raw = RawClient::to(nodes.iter().map(|node| node.addr));
        if site.is_some() {
            raw = raw.with_token(POLITE_TOKEN);
        }
        let checker = Checker::start(raw, truth, sources, rng).await;
        Self { checker, nodes, backend, site }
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
                    node.drain_and_restart().await;
                }
            }
            (Fault::StopAllNodes | Fault::KillAllNodes, _) => {
                self.edit_while_all_are_down(fault, &mut rng).await;
            }
            (Fault::SwapDirectory | Fault::SwapLink, _) => {
                self.swap(fault, &mut rng);
                // The edits that follow show whether the nodes watch the new folder.
                sleep(duration).await;
            }
            (Fault::Deploy, _) => self.deploy().await,
            (Fault::ClientsLeave, _) => {
                self.set_stream_mode_during(StreamMode::Away, sleep(duration)).await;
            }
            (Fault::ClientsStall, _) => {
                self.set_stream_mode_during(StreamMode::Stalled, self.fill_buffers()).await;
            }
            (Fault::RollBack, Backend::Single(single)) => self.roll_back(single, &mut rng).await,
            (Fault::MoveName | Fault::MoveNameAndKillPrimary, Backend::Single(single)) => {
                self.move_name(fault, single, victim, duration, &mut rng).await;
            }
            (_, Backend::Single(single)) => {
                let links = &single.links;
                let links = if rng.u8(..4) == 0 { &links[..] } else { &links[victim..=victim] };
                inject_on_single(fault, &single.redis(), links, duration, &mut rng).await;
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
}
