//! Makes up for publishes that a failover may have lost.
//!
//! A primary that has been replaced goes on acknowledging writes for a while, and subscribers on
//! the new primary never get them. So a publisher remembers which process acknowledged its writes.
//! When that process is no longer the primary, it begins a new epoch, and every subscriber gets a
//! gap.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use mcpcast_redis::{
    Error,
    backend::{Client, Ticker},
};
use parking_lot::Mutex;

use super::topic::{BumpEpoch, RedisTopic};
use crate::{Limits, Start, Topic};

/// How long after a write its publisher watches for the primary to be replaced.
const FAILOVER_WATCH: Duration = Duration::from_secs(60 * 60);

pub(super) struct FailoverWatch {
    client: Client,
    limits: Limits,
    last_writes: Mutex<HashMap<WriteTarget, Instant>>,
    ticker: Ticker,
}

/// A topic, and the Redis process that acknowledged a write to it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct WriteTarget {
    topic: Topic,
    run_id: Arc<str>,
}

impl FailoverWatch {
    pub fn new(client: Client, limits: Limits) -> Self {
        Self { client, limits, last_writes: Mutex::default(), ticker: Ticker::default() }
    }

    /// Records that the process with `run_id` has just acknowledged a write to `topic`.
    pub fn record_write(self: &Arc<Self>, topic: Topic, run_id: Arc<str>) {
        self.last_writes.lock().insert(WriteTarget { topic, run_id }, Instant::now());
        self.ticker.ensure_started(self, Self::check_all);
    }

    async fn check_all(self: Arc<Self>) {
        let last_writes = self.last_writes.lock().clone();
        join_all(last_writes.iter().map(|(target, written_at)| self.check(target, *written_at)))
            .await;
    }

    async fn check(&self, target: &WriteTarget, written_at: Instant) {
        // After an error, the next tick tries again.
        let Ok(replaced) = self.bump_epoch_if_replaced(target).await else { return };
        if replaced || written_at.elapsed() > FAILOVER_WATCH {
            let mut last_writes = self.last_writes.lock();
            // A write that was acknowledged in the meantime needs a check of its own.
            if last_writes.get(target) == Some(&written_at) {
                last_writes.remove(target);
            }
        }
    }

    /// Returns whether the target's process has been replaced. If not, this costs no round trip.
    async fn bump_epoch_if_replaced(&self, target: &WriteTarget) -> Result<bool, Error> {
        let topic = &RedisTopic::new(self.client.clone(), &target.topic, self.limits);
        let replaced = self.client.run(topic.state_key(), |mut connection| async move {
            let replaced = *connection.run_id() != target.run_id;
            if replaced {
                topic.renew(&mut connection, BumpEpoch::Always, Start::Now).await?;
            }
            Ok(replaced)
        });
        replaced.await
    }
}
