//! Counts what each owner's sessions hold in Redis, for all nodes together.
//!
//! In a sharded Redis no script can touch both a session and the ledger. So bytes are charged
//! before they are written, and refunded once they are gone. What that misses, such as a session
//! that expires or a node that dies between the two steps, is put right by an audit.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_util::future::try_join_all;
use mcpcast_redis::backend::{Client, Connection, Script, Ticker};
use redis::{FromRedisValue, ToRedisArgs};

use super::session_key;
use crate::{
    Error, SessionId,
    budget::{DEFAULT_BUDGET, Owner, SESSION_BYTES, refusal},
};

/// For a charge, which Redis refuses while it is out of memory.
static CHARGE: Script = Script::new(concat!("#!lua\n", include_str!("lua/ledger.lua")));
static ALLOW_OOM: Script =
    Script::new(concat!("#!lua flags=allow-oom\n", include_str!("lua/ledger.lua")));

// These are the results of a charge that `ledger.lua` does not refuse.
const DONE: i64 = -1;
const UNKNOWN_SESSION: i64 = -2;

/// The field in which a session counts its own bytes. `1` is the format.
pub(super) const BYTES_FIELD: &str = "bytes:1";

/// How long the ledger outlives the last node that uses it.
const TTL: Duration = Duration::from_hours(7 * 24);

/// A session is audited only once this has passed since its last charge. No write takes as long.
const QUIET_SECONDS: u64 = 4;

/// The most sessions in one audit, so that no call blocks Redis for long.
const AUDIT_SIZE: usize = 256;

/// A node with no reason for an audit makes one after this many ticks.
const TICKS_BETWEEN_AUDITS: usize = 20;

#[derive(Debug)]
pub(super) struct Ledger {
    client: Client,
    key: String,
    /// What all sessions may hold, unless that is to follow Redis's `maxmemory`.
    fixed_budget: Option<usize>,
    /// How many sessions to audit at the next tick.
    audits_due: AtomicUsize,
    ticks: AtomicUsize,
    ticker: Ticker,
}

impl Ledger {
    pub fn new(client: Client, fixed_budget: Option<usize>) -> Arc<Self> {
        Arc::new(Self {
            key: format!("{}:ledger:1", client.prefix()),
            client,
            fixed_budget,
            audits_due: AtomicUsize::new(0),
            ticks: AtomicUsize::new(0),
            ticker: Ticker::default(),
        })
    }

    /// Counts `bytes` more for a session. Returns false, and counts nothing, if the ledger does not
    /// have the session and no `owner` is given.
    pub async fn charge(
        self: &Arc<Self>,
        id: SessionId,
        bytes: usize,
        owner: Option<&Owner>,
    ) -> Result<bool, Error> {
        self.ticker.ensure_started(self, Self::tick);
        let accounts = owner.map(|Owner { tenant, subject }| {
            (tenant.as_deref().unwrap_or_default(), subject.as_deref().unwrap_or_default())
        });
        let budget = (self.fixed_budget.unwrap_or(DEFAULT_BUDGET), self.fixed_budget.is_some());
        let action = ("charge", id.to_string(), bytes, budget, accounts);
        match self.run(&CHARGE, action).await? {
            UNKNOWN_SESSION => Ok(false),
            DONE => {
                // Two audits for each new session keep up with any rate at which they expire.
                self.audits_due.fetch_add(2 * usize::from(owner.is_some()), Ordering::Relaxed);
                Ok(true)
            }
            most => {
                // The owner may still be charged for sessions that have expired.
                self.audits_due.fetch_max(4 * AUDIT_SIZE, Ordering::Relaxed);
                Err(refusal(bytes, usize::try_from(most).unwrap_or(0)))
            }
        }
    }

    /// Counts `bytes` fewer for a session. If that fails, an audit does it later.
    pub async fn refund(&self, id: SessionId, bytes: usize) {
        if bytes > 0 {
            self.run::<()>(&ALLOW_OOM, ("refund", id.to_string(), bytes)).await.ok();
        }
    }

    /// Stops counting a session. If that fails, an audit does it later.
    pub async fn remove(&self, id: SessionId) {
        self.run::<()>(&ALLOW_OOM, ("remove", id.to_string())).await.ok();
    }

    async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        action: impl ToRedisArgs,
    ) -> Result<T, Error> {
        Ok(self.client.eval(script, &[&self.key], (TTL.as_secs(), action)).await?)
    }

    async fn tick(self: Arc<Self>) {
        let mut due = self.audits_due.swap(0, Ordering::Relaxed);
        if (self.ticks.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(TICKS_BETWEEN_AUDITS) {
            due = due.max(AUDIT_SIZE);
        }
        // After an error, the sessions wait for the next round.
        while due > 0 && self.audit(due.min(AUDIT_SIZE)).await.is_ok() {
            due = due.saturating_sub(AUDIT_SIZE);
        }
    }

    /// Compares the next `count` sessions with what they are charged.
    async fn audit(&self, count: usize) -> Result<(), Error> {
        let next: Vec<(String, u64)> =
            self.run(&ALLOW_OOM, ("next_to_audit", count, QUIET_SECONDS)).await?;
        let measure = |(id, changed_at): (String, u64)| async move {
            let bytes = match id.parse() {
                Ok(id) => self.size_of(id).await?,
                Err(_) => 0,
            };
            Ok::<_, Error>((id, changed_at, bytes))
        };
        let found = try_join_all(next.into_iter().map(measure)).await?;
        if found.is_empty() { Ok(()) } else { self.run(&ALLOW_OOM, ("correct", found)).await }
    }

    /// The bytes that a session holds by its own count, or 0 if it is gone.
    async fn size_of(&self, id: SessionId) -> Result<usize, Error> {
        let key = &session_key(&self.client, id);
        let read = |mut connection: Connection| async move {
            connection.query(redis::cmd("HMGET").arg(key).arg("record").arg(BYTES_FIELD)).await
        };
        let (record, bytes): (Option<Vec<u8>>, Option<i64>) = self.client.run(key, read).await?;
        // The count may be too low, or even negative, since a 0.1 node does not keep it.
        let bytes = bytes.and_then(|bytes| usize::try_from(bytes).ok()).unwrap_or(0);
        Ok(if record.is_some() { bytes.max(SESSION_BYTES) } else { 0 })
    }
}
