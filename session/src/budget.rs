//! How much of a store the sessions of one tenant, or of one subject, may fill.
//!
//! A tenant may hold no more than is still free, and a subject no more than a third of that. Alone,
//! they so get a half and a quarter of the budget, and whoever comes next always finds room.
//! `redis_store/lua/ledger.lua` applies the same rule.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::{Error, Session};

/// What all sessions may hold together, unless the store is told or can find out better.
pub(crate) const DEFAULT_BUDGET: usize = 256 << 20;

/// How many bytes must stay free for each byte that a tenant holds, and that a subject holds.
const TENANT_MARGIN: usize = 1;
const SUBJECT_MARGIN: usize = 3;

/// What an empty session costs, with its entry in the ledger.
pub(crate) const SESSION_BYTES: usize = 1024;

/// What a field costs beside its name and its value. `session.lua` must have the same number.
pub(crate) const FIELD_BYTES: usize = 96;

pub(crate) fn session_cost(session: &Session) -> usize {
    let Session { subject, tenant, capabilities, .. } = session;
    let names: usize = subject.iter().chain(tenant).map(String::len).sum();
    SESSION_BYTES + names + capabilities.len()
}

/// A subscription is two fields, each named after its key.
pub(crate) fn subscription_cost(key: &str, uri: &str, since: &str) -> usize {
    2 * (FIELD_BYTES + key.len()) + uri.len() + since.len()
}

pub(crate) fn value_cost(key: &str, value: Option<&[u8]>) -> usize {
    value.map_or(0, |value| FIELD_BYTES + key.len() + value.len())
}

/// The refusal of `bytes` more, for an owner who could hold `most` if nobody else held anything.
pub(crate) fn refusal(bytes: usize, most: usize) -> Error {
    if bytes > most { Error::TooLarge { most } } else { Error::OverShare }
}

/// The accounts that a session is charged to.
#[derive(Debug)]
pub(crate) struct Owner {
    /// Anonymous callers together count as one tenant.
    pub tenant: Option<String>,
    pub subject: Option<String>,
}

impl Owner {
    pub fn of(session: &Session) -> Self {
        let Session { tenant, subject, .. } = session;
        let has_tenant_account = tenant.is_some() || subject.is_none();
        Self {
            tenant: has_tenant_account.then(|| serde_json::json!([tenant]).to_string()),
            subject: subject
                .as_ref()
                .map(|subject| serde_json::json!([tenant, subject]).to_string()),
        }
    }

    fn accounts(&self) -> impl Iterator<Item = (&String, usize)> {
        let tenant = self.tenant.iter().map(|name| (name, TENANT_MARGIN));
        tenant.chain(self.subject.iter().map(|name| (name, SUBJECT_MARGIN)))
    }
}

/// Who holds how much of a store in memory.
#[derive(Debug, Default)]
pub(crate) struct MemoryLedger {
    budget: usize,
    total: usize,
    by_account: HashMap<String, usize>,
}

/// The bytes of one session, which count against its owner until this is dropped.
pub(crate) struct Charge {
    ledger: Arc<Mutex<MemoryLedger>>,
    owner: Owner,
    bytes: usize,
}

impl MemoryLedger {
    pub fn new(budget: usize) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self { budget, ..Self::default() }))
    }
}

impl Charge {
    pub fn new(ledger: Arc<Mutex<MemoryLedger>>, session: &Session) -> Result<Self, Error> {
        let mut charge = Self { ledger, owner: Owner::of(session), bytes: 0 };
        charge.replace(0, session_cost(session))?;
        Ok(charge)
    }

    /// Counts `new` bytes in place of `old` ones. Only growth can be refused.
    pub fn replace(&mut self, old: usize, new: usize) -> Result<(), Error> {
        if new <= old {
            self.release(old - new);
            return Ok(());
        }
        let growth = new - old;
        let mut ledger = self.ledger.lock();
        let free = ledger.budget.saturating_sub(ledger.total + growth);
        let is_over = self.owner.accounts().any(|(account, margin)| {
            (ledger.by_account.get(account).unwrap_or(&0) + growth) * margin > free
        });
        if is_over {
            let margin = if self.owner.subject.is_some() { SUBJECT_MARGIN } else { TENANT_MARGIN };
            return Err(refusal(growth, ledger.budget / (margin + 1)));
        }
        for (account, _) in self.owner.accounts() {
            *ledger.by_account.entry(account.clone()).or_default() += growth;
        }
        ledger.total += growth;
        self.bytes += growth;
        Ok(())
    }

    pub fn release(&mut self, bytes: usize) {
        let mut ledger = self.ledger.lock();
        for (account, _) in self.owner.accounts() {
            let Some(held) = ledger.by_account.get_mut(account) else { continue };
            *held -= bytes;
            if *held == 0 {
                ledger.by_account.remove(account);
            }
        }
        ledger.total -= bytes;
        self.bytes -= bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.release(self.bytes);
    }
}
