//! Announces what no watcher saw: changes made while no node ran, and those of a deploy.
//!
//! The shared store holds a manifest of the sources as they were last announced, and a node that
//! starts announces whatever differs from it. Each running node also holds a lease with its own
//! manifest. While two nodes differ a client may read from either, so when one of them has left,
//! the other announces the difference again.

mod manifest;
mod record;
mod task;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use manifest::Difference;
pub use manifest::{FilesDigest, Manifest, SourceState};
use mcpcast::{Server, hub, session};
use record::Record;
pub use task::ContinuityTask;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

const ANNOUNCED_NAMESPACE: &str = "sources";
const ANNOUNCED_KEY: &str = "announced";
const ANNOUNCED_TTL: Duration = Duration::from_hours(7 * 24);
const LEASE_NAMESPACE: &str = "source-leases";
const LEASE_TTL: Duration = Duration::from_secs(8);
const MAX_LEASES: usize = 1000;
const ROUND_INTERVAL: Duration = Duration::from_secs(2);
/// However often files change, rounds are at least this far apart.
const MIN_ROUND_INTERVAL: Duration = Duration::from_millis(200);
/// Without the store a node cannot see the others leave, so it allows this long for a deploy.
const ASSUMED_DEPLOY_TIME: Duration = Duration::from_secs(60);

/// Compares this node's sources with what the store says of earlier and other nodes.
struct Continuity {
    server: Server,
    /// This node's sources, as far as the changes that it found have been published.
    manifest: watch::Receiver<Manifest>,
    node_id: String,
    round: u64,
    peers: HashMap<String, Peer>,
    /// What is to be announced as soon as the hub accepts it.
    due: BTreeSet<Difference>,
}

/// Another node that holds a lease.
struct Peer {
    lease: Record,
    /// How it differed from this node when it last renewed the lease.
    differences: BTreeSet<Difference>,
}

impl Continuity {
    /// Prepares the comparison for a node that has just started.
    fn new(server: Server, manifest: watch::Receiver<Manifest>) -> Self {
        let node_id = uuid::Uuid::new_v4().to_string();
        Self { server, manifest, node_id, round: 0, peers: HashMap::new(), due: BTreeSet::new() }
    }

    /// Announces whatever the store does not show to be as it was last announced.
    async fn catch_up(&mut self) {
        let manifest = self.manifest.borrow().clone();
        let last = loop {
            match self.last_announced().await {
                Ok(last) => break last,
                Err(error) if error.is_denied() || !error.is_unavailable() => {
                    tracing::warn!(%error, "cannot record the sources, so each start announces all");
                    break Record::default();
                }
                Err(error) => tracing::debug!(%error, "will compare the sources later"),
            }
            sleep(MIN_ROUND_INTERVAL).await;
        };
        self.due = &manifest.differences(&last.manifest) | &last.unsettled;
        if let Err(error) = self.run_round().await {
            tracing::debug!(%error, "will record the sources later");
        }
    }

    /// Keeps the store up to date, and watches other nodes leave. It never returns.
    async fn run(&mut self) {
        let mut deploy_ends = Some(Instant::now() + ASSUMED_DEPLOY_TIME);
        loop {
            sleep(MIN_ROUND_INTERVAL).await;
            // A round follows whether the manifest changed or the time ran out.
            let _ = timeout(ROUND_INTERVAL, self.manifest.changed()).await;
            let Err(error) = self.run_round().await else {
                deploy_ends = None;
                continue;
            };
            tracing::debug!(%error, "will record the sources later");
            if deploy_ends.take_if(|time| *time <= Instant::now()).is_some() {
                self.due.extend(self.manifest.borrow().differences(&Manifest::default()));
            }
        }
    }

    /// Gives up the lease of a node that has stopped serving.
    async fn leave(&mut self) -> anyhow::Result<()> {
        self.run_round().await?;
        // The others may not have seen this node yet, and then would not notice that it has left.
        for (_, peer) in self.peers.drain() {
            self.due.extend(peer.differences);
        }
        self.announce_due().await?;
        let store = self.server.store();
        let lease = store.get(LEASE_NAMESPACE, &self.node_id).await?;
        store.compare_and_swap(LEASE_NAMESPACE, &self.node_id, lease, None, LEASE_TTL).await?;
        Ok(())
    }

    async fn last_announced(&self) -> Result<Record, session::Error> {
        // A record proves nothing if nodes may not write, so the lease is tried first.
        self.renew_lease().await?;
        Record::load(&*self.server.store(), ANNOUNCED_NAMESPACE, ANNOUNCED_KEY).await
    }

    async fn run_round(&mut self) -> anyhow::Result<()> {
        self.round += 1;
        let manifest = self.manifest.borrow_and_update().clone();
        let compared = self.compare_with_peers(&manifest).await;
        self.announce_due().await?;
        compared?;
        let unsettled = self.peers.values().flat_map(|peer| peer.differences.clone()).collect();
        let record = Record::new(self.round, manifest, unsettled);
        let store = self.server.store();
        Ok(record.save(&*store, ANNOUNCED_NAMESPACE, ANNOUNCED_KEY, ANNOUNCED_TTL).await?)
    }

    async fn renew_lease(&self) -> Result<(), session::Error> {
        let lease = Record::new(self.round, self.manifest.borrow().clone(), BTreeSet::new());
        lease.save(&*self.server.store(), LEASE_NAMESPACE, &self.node_id, LEASE_TTL).await
    }

    /// Notes how each other node differs, and makes due the differences of those that have left.
    async fn compare_with_peers(&mut self, manifest: &Manifest) -> Result<(), session::Error> {
        self.renew_lease().await?;
        let store = self.server.store();
        let running = store.keys(LEASE_NAMESPACE, None, MAX_LEASES).await?;
        for (_, peer) in self.peers.extract_if(|id, _| !running.contains(id)) {
            self.due.extend(peer.differences);
        }
        for id in running.into_iter().filter(|id| *id != self.node_id) {
            let lease = Record::load(&*store, LEASE_NAMESPACE, &id).await?;
            // A lease outlives its node, which does not differ by missing later edits. An empty
            // lease may be one that expired after it was listed.
            let has_no_news = |peer: &Peer| peer.lease == lease || lease == Record::default();
            if !self.peers.get(&id).is_some_and(has_no_news) {
                let differences = manifest.differences(&lease.manifest);
                self.peers.insert(id, Peer { lease, differences });
            }
        }
        Ok(())
    }

    async fn announce_due(&mut self) -> Result<(), hub::Error> {
        while let Some(difference) = self.due.first() {
            match self.server.notify(difference.notification()).await {
                Ok(()) => {}
                Err(error) if error.is_unavailable() => return Err(error),
                Err(error) => tracing::error!(%error, ?difference, "cannot announce a change"),
            }
            self.due.pop_first();
        }
        Ok(())
    }
}
