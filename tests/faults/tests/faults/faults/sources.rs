//! Faults that change what the binary serves in ways that no event on a file reports.

use fastrand::Rng;
use futures_util::future::join_all;

use super::{Deployment, Fault};
use crate::support::{Node, Site};

impl Deployment {
    pub(super) async fn edit_while_all_are_down(&self, fault: Fault, rng: &mut Rng) {
        if fault == Fault::StopAllNodes {
            join_all(self.nodes.iter().map(Node::drain)).await;
        }
        for node in &self.nodes {
            node.kill();
        }
        self.checker.change_unannounced(rng);
        self.site().add_file();
        join_all(self.nodes.iter().map(Node::restart)).await;
    }

    pub(super) fn swap(&self, fault: Fault, rng: &mut Rng) {
        let changed = self.checker.client.sources.random_batch(rng);
        if fault == Fault::SwapDirectory {
            self.site().swap_directory(&changed);
        } else {
            self.site().swap_link(&changed);
        }
    }

    /// Restarts one node after another with a new configuration. While only the first has it, the
    /// sessions subscribe there to the added resource, and then open their streams on any node.
    pub(super) async fn deploy(&self) {
        let client = &self.checker.client;
        let added = self.site().change_config();
        let (first, others) = self.nodes.split_first().unwrap();
        first.drain_and_restart().await;
        self.checker.subscribe_sessions_to(&added, &client.raw.through(first.addr)).await;
        self.checker.reconnect_after(async {}).await;
        client.change(&added).await;
        // The streams on the old nodes must tell of it too.
        self.checker.wait_until_held(&added).await;
        for node in others {
            node.drain_and_restart().await;
        }
    }

    pub(super) fn site(&self) -> &Site {
        self.site.as_ref().expect("this fault needs nodes that are the binary")
    }
}
