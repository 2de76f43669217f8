//! Faults in which Redis loses writes that it has acknowledged.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use mcpcast::hub::{Hub, Notification, RedisHub, Topic};
use mcpcast_testkit::{Sentinel, eventually};
use tokio::time::sleep;

use super::backend::SingleRedis;
use super::{Deployment, Fault};
use crate::support::Node;

impl Deployment {
    /// Takes Redis back to a dump that lacks the sessions' newest subscription.
    pub(super) async fn roll_back(&self, single: &SingleRedis, rng: &mut Rng) {
        let redis = single.redis();
        let client = &self.checker.client;
        let uri = client.sources.random_cold_uri(rng);
        redis.command(&["SAVE"]).await;
        self.checker.subscribe_sessions_to(&uri, &client.raw).await;
        let crash = async {
            redis.kill();
            redis.restart_with_data().await;
        };
        // A stream that stayed open would still have the subscription, from its node's memory.
        self.checker.reconnect_after(crash).await;
        client.change(&uri).await;
    }

    /// Promotes a replica and points the links at it. The node `late` follows only after `delay`,
    /// as if it had cached the name, and all that it publishes until then is lost.
    pub(super) async fn move_name(
        &self,
        fault: Fault,
        single: &SingleRedis,
        late: usize,
        delay: Duration,
        rng: &mut Rng,
    ) {
        let old = single.redis();
        let new = Arc::new(old.start_replica().await);
        old.promote(&new).await;
        *single.primary.lock() = new.clone();
        for (node, link) in single.links.iter().enumerate() {
            if node != late {
                link.retarget(new.addr());
                link.cut();
                link.restore();
            }
        }
        sleep(delay).await;
        // The other nodes have seen their gap by now, so it does not cover these changes.
        let client = &self.checker.client;
        let uris = client.sources.random_batch(rng);
        for uri in &uris {
            client.truth.bump(uri);
        }
        let publisher = client.raw.through(self.nodes[late].addr);
        eventually("the late node publishes", || publisher.publish(&uris)).await;

        single.links[late].retarget(new.addr());
        if fault == Fault::MoveNameAndKillPrimary {
            old.kill();
        } else {
            // The one connection that remains is the one that asks.
            let is_left = || async { old.info("connected_clients").await.as_deref() == Some("1") };
            eventually("the late node leaves the old primary", is_left).await;
        }
    }

    pub(super) async fn inject_on_sentinel(
        &self,
        fault: Fault,
        sentinel: &Sentinel,
        rng: &mut Rng,
    ) {
        sentinel.replicate().await;
        if fault == Fault::KillPrimary {
            sentinel.kill_primary().await.restart().await;
        } else {
            // This publisher never learns of the failover, so all that it publishes is lost.
            let stale_publisher = RedisHub::connect(&sentinel.primary().await.url()).await.unwrap();
            sentinel.failover().await;
            join_all(self.nodes.iter().map(Node::ready)).await;
            sleep(Duration::from_secs(2)).await;
            for uri in self.checker.client.sources.random_batch(rng) {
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
