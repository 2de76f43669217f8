//! A deployment of three nodes on some form of Redis, and the faults that can be injected into it.

mod backend;
mod fault;
mod greed;
mod lost_writes;
mod sources;

use std::sync::Arc;
use std::time::Duration;

pub use backend::Backend;
use backend::{inject_on_cluster, inject_on_single};
use fastrand::Rng;
pub use fault::{Fault, GREED};
use futures_util::future::join_all;
use mcpcast_testkit::built_program;
use serde_json::Value;
use tokio::time::sleep;

use crate::checker::{Checker, Sources, StreamMode};
use crate::support::{Node, POLITE_TOKEN, RawClient, Site, SourceOfTruth, padded_uri};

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
            _ if GREED.contains(&fault) => self.be_greedy(fault, victim, duration).await,
            (Fault::RollBack, Backend::Single(single)) => self.roll_back(single, &mut rng).await,
            (Fault::MoveName | Fault::MoveNameAndKillPrimary, Backend::Single(single)) => {
                self.move_name(fault, single, victim, duration, &mut rng).await;
            }
            (_, Backend::Single(single)) => {
                let links = &single.links;
                let links = if rng.u8(..4) == 0 { &links[..] } else { &links[victim..=victim] };
                inject_on_single(fault, &single.redis(), links, duration, &mut rng).await;
            }
            (_, Backend::Direct(_)) => panic!("{fault:?} needs another form of Redis"),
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
