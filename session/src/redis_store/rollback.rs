//! Ends sessions that a restart or a failover of Redis has taken back to an earlier state.
//!
//! Redis cannot tell that it has lost writes, so the nodes keep the evidence. A session counts its
//! changes on each Redis process, and a node remembers the counts that it has seen. When another
//! process holds the session, the node compares them. If changes are missing it deletes the
//! session, so that the client starts another rather than trust a subscription that is gone.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use mcpcast_redis::{
    Error,
    backend::{Client, Connection, Script, Ticker},
};
use parking_lot::Mutex;

use super::session_key;
use crate::SessionId;

static VERIFY: Script = Script::new(include_str!("lua/verify.lua"));

/// How long the other nodes need to find a restarted Redis and compare their counts.
pub(super) const VERIFY_TIME: Duration = Duration::from_secs(1);

/// The most sessions that are remembered for one Redis process. The older half then goes.
const MAX_SESSIONS: usize = 50_000;

/// How many sessions are checked at once.
const CONCURRENT_CHECKS: usize = 256;

#[derive(Debug)]
pub(super) struct RollbackWatch {
    client: Client,
    /// What this node has seen on each Redis process, by its `run_id`.
    processes: Mutex<HashMap<Arc<str>, Counts>>,
    ticker: Ticker,
}

/// The number of changes of each session, in two generations so that the older can be dropped.
#[derive(Debug, Default)]
struct Counts {
    newer: HashMap<SessionId, u64>,
    older: HashMap<SessionId, u64>,
    /// How many sessions were added since the last call of `take_candidates`.
    added: usize,
}

/// Returns the field of a session that counts its changes on a process. `1` is the format.
pub(super) fn changes_field(run_id: &str) -> String {
    format!("changes:1:{run_id}")
}

impl RollbackWatch {
    pub fn new(client: Client) -> Self {
        Self { client, processes: Mutex::default(), ticker: Ticker::default() }
    }

    /// Remembers that the process with `run_id` has made `count` changes to a session.
    pub fn record(self: &Arc<Self>, id: SessionId, run_id: &Arc<str>, count: u64) {
        if count > 0 {
            self.processes.lock().entry(run_id.clone()).or_default().raise(id, count);
            self.ticker.ensure_started(self, Self::tick);
        }
    }

    /// Forgets a session that has ended.
    pub fn forget(&self, id: SessionId) {
        for counts in self.processes.lock().values_mut() {
            counts.remove(id);
        }
    }

    /// Deletes a session if it lacks changes that this node saw on a process other than the one
    /// behind `connection`. If it saw none, this costs no round trip.
    pub async fn verify(&self, connection: &mut Connection, id: SessionId) -> Result<(), Error> {
        while let Some((run_id, count)) = self.seen_elsewhere(id, connection.run_id()) {
            let key = session_key(&self.client, id);
            let arguments = (changes_field(&run_id), count);
            if connection.eval(&VERIFY, &[key], arguments).await? {
                tracing::warn!("Redis lost changes to a session, so the session was ended");
            }
            // A count that was raised in the meantime needs a check of its own.
            if let Some(counts) = self.processes.lock().get_mut(&run_id)
                && counts.get(id) == Some(count)
            {
                counts.remove(id);
            }
        }
        Ok(())
    }

    fn seen_elsewhere(&self, id: SessionId, current: &str) -> Option<(Arc<str>, u64)> {
        let processes = self.processes.lock();
        let mut others = processes.iter().filter(|(run_id, _)| ***run_id != *current);
        others.find_map(|(run_id, counts)| Some((run_id.clone(), counts.get(id)?)))
    }

    async fn tick(self: Arc<Self>) {
        self.verify_replaced_processes().await;
        let candidates: Vec<_> =
            self.processes.lock().values_mut().flat_map(Counts::take_candidates).collect();
        // After an error, the session waits until it is picked again.
        join_all(candidates.into_iter().map(|id| self.forget_if_gone(id))).await;
    }

    /// Most sessions expire, or are ended through another node, so this node has to ask.
    async fn forget_if_gone(&self, id: SessionId) -> Result<(), Error> {
        let key = &session_key(&self.client, id);
        let check = |mut connection: Connection| async move {
            let record: Option<String> =
                connection.query(redis::cmd("HGET").arg(key).arg("record")).await?;
            if record.is_none()
                && let Some(counts) = self.processes.lock().get_mut(connection.run_id())
            {
                counts.remove(id);
            }
            Ok(())
        };
        self.client.run(key, check).await
    }

    async fn verify_replaced_processes(&self) {
        let mut samples = Vec::new();
        self.processes.lock().retain(|run_id, counts| {
            let Some(id) = counts.sessions().next() else { return false };
            samples.push((run_id.clone(), id));
            true
        });
        let checks = samples.iter().map(|(run_id, id)| self.verify_if_replaced(run_id, *id));
        // After an error, the next tick tries again.
        join_all(checks).await;
    }

    /// Verifies all sessions of a process, if another process now holds `sample`.
    async fn verify_if_replaced(&self, run_id: &Arc<str>, sample: SessionId) -> Result<(), Error> {
        let holder = |connection: Connection| async move { Ok(connection.run_id().clone()) };
        if self.client.run(&session_key(&self.client, sample), holder).await? == *run_id {
            return Ok(());
        }
        let sessions: Vec<_> =
            self.processes.lock().get(run_id).into_iter().flat_map(Counts::sessions).collect();
        for chunk in sessions.chunks(CONCURRENT_CHECKS) {
            for result in join_all(chunk.iter().map(|id| self.verify_on_primary(*id))).await {
                result?;
            }
        }
        Ok(())
    }

    async fn verify_on_primary(&self, id: SessionId) -> Result<(), Error> {
        let verify = |mut connection| async move { self.verify(&mut connection, id).await };
        self.client.run(&session_key(&self.client, id), verify).await
    }
}

impl Counts {
    fn get(&self, id: SessionId) -> Option<u64> {
        self.newer.get(&id).or_else(|| self.older.get(&id)).copied()
    }

    /// Records `count` unless a higher one is known, since replies may be handled out of order.
    fn raise(&mut self, id: SessionId, count: u64) {
        let known = self.remove(id);
        if known.is_none() {
            self.added += 1;
        }
        if self.newer.len() >= MAX_SESSIONS / 2 {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(id, count.max(known.unwrap_or(0)));
    }

    fn remove(&mut self, id: SessionId) -> Option<u64> {
        self.newer.remove(&id).or_else(|| self.older.remove(&id))
    }

    /// Picks sessions that may be gone: two for each one added, so that an idle node picks none.
    fn take_candidates(&mut self) -> Vec<SessionId> {
        let amount = (2 * std::mem::take(&mut self.added)).min(CONCURRENT_CHECKS);
        if amount == 0 {
            return Vec::new();
        }
        fastrand::choose_multiple(self.sessions(), amount)
    }

    fn sessions(&self) -> impl Iterator<Item = SessionId> {
        self.newer.keys().chain(self.older.keys()).copied()
    }
}
