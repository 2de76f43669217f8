//! What each subject and each tenant may use of a node.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mcpcast_session::SessionId;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{IdentityHasher, Limits, Principal, Quota, SubscriptionCounts, Usage};
use crate::protocol::{Failure, FailureKind};

/// A caller may make this long a time's worth of requests at once.
const BURST: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Account {
    Subject(u64),
    Tenant(u64),
    /// All anonymous callers together, who have the quota of a tenant.
    Anonymous,
}

/// The accounts that one caller is counted in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accounts {
    subject: Option<Account>,
    tenant: Option<Account>,
}

impl Accounts {
    pub(super) fn iter(self) -> impl Iterator<Item = Account> {
        self.subject.into_iter().chain(self.tenant)
    }
}

impl From<Account> for Accounts {
    fn from(account: Account) -> Self {
        match account {
            Account::Subject(_) => Self { subject: Some(account), tenant: None },
            Account::Tenant(_) | Account::Anonymous => {
                Self { subject: None, tenant: Some(account) }
            }
        }
    }
}

/// What one account is using now.
#[derive(Debug, Default)]
struct InUse {
    requests: usize,
    streams: usize,
    bytes: usize,
    /// Sessions that began on this node. They can end on any node, so some may be gone.
    sessions: HashSet<SessionId>,
    /// When the requests made so far would have been made, at exactly the permitted rate.
    rate_clock: Option<Instant>,
}

impl InUse {
    fn counter(&mut self, usage: Usage) -> &mut usize {
        match usage {
            Usage::Request => &mut self.requests,
            Usage::Stream => &mut self.streams,
            Usage::Bytes(_) => &mut self.bytes,
        }
    }

    /// What `rate_clock` becomes if one more request is made now.
    fn next_rate_clock(&self, quota: &Quota, now: Instant) -> Instant {
        let rate = u32::try_from(quota.requests_per_second).unwrap_or(u32::MAX);
        // At a rate of zero, even the first request must go past the burst.
        let interval = BURST.checked_div(rate).unwrap_or(2 * BURST);
        self.rate_clock.map_or(now, |clock| clock.max(now)) + interval
    }

    fn is_unused(&self, now: Instant) -> bool {
        self.requests + self.streams + self.bytes + self.sessions.len() == 0
            && self.rate_clock.is_none_or(|clock| clock <= now)
    }
}

#[derive(Debug)]
pub(crate) struct Quotas {
    hasher: IdentityHasher,
    per_subject: Quota,
    per_tenant: Quota,
    limits_anonymous: bool,
    in_use: Mutex<HashMap<Account, InUse>>,
}

/// One request, stream or buffer, counted against its caller until it is dropped.
#[derive(Debug)]
pub(super) struct QuotaPermit {
    quotas: Arc<Quotas>,
    accounts: Accounts,
    usage: Usage,
    amount: usize,
}

impl Quotas {
    pub(super) fn new(limits: &Limits, limits_anonymous: bool) -> Self {
        Self {
            hasher: IdentityHasher::default(),
            per_subject: limits.per_subject,
            per_tenant: limits.per_tenant,
            limits_anonymous,
            in_use: Mutex::default(),
        }
    }

    pub(super) fn accounts(&self, principal: Principal) -> Accounts {
        if principal.subject.is_none() && principal.tenant.is_none() {
            let tenant = self.limits_anonymous.then_some(Account::Anonymous);
            return Accounts { subject: None, tenant };
        }
        let identity = self.hasher.identity(principal);
        Accounts {
            subject: principal.subject.map(|_| Account::Subject(identity.subject)),
            tenant: principal.tenant.map(|_| Account::Tenant(identity.tenant)),
        }
    }

    fn quota(&self, account: Account) -> &Quota {
        match account {
            Account::Subject(_) => &self.per_subject,
            Account::Tenant(_) | Account::Anonymous => &self.per_tenant,
        }
    }

    /// The lowest that `limit` is in any of the caller's quotas.
    pub(crate) fn lowest(&self, principal: Principal, limit: fn(&Quota) -> usize) -> usize {
        let limits = self.accounts(principal).iter().map(|account| limit(self.quota(account)));
        limits.min().unwrap_or(usize::MAX)
    }

    /// Counts `usage` against the caller. A caller that has no quota gets no permit.
    pub(super) fn acquire(
        self: &Arc<Self>,
        accounts: Accounts,
        usage: Usage,
    ) -> Result<Option<QuotaPermit>, Failure> {
        if accounts.iter().next().is_none() {
            return Ok(None);
        }
        let is_request = matches!(usage, Usage::Request);
        let now = Instant::now();
        let mut all_in_use = self.in_use.lock();
        // Both accounts are checked before either is charged, so that a subject which is refused
        // costs its tenant nothing.
        for account in accounts.iter() {
            let quota = self.quota(account);
            let in_use = all_in_use.entry(account).or_default();
            let limit = match usage {
                Usage::Request => quota.requests,
                Usage::Stream => quota.streams,
                Usage::Bytes(_) => quota.buffered_bytes,
            };
            if *in_use.counter(usage) + usage.amount() > limit {
                return Err(over_quota(account, usage.limit_name(), limit));
            }
            if is_request && in_use.next_rate_clock(quota, now) > now + BURST {
                return Err(over_quota(account, "requests_per_second", quota.requests_per_second));
            }
        }
        for account in accounts.iter() {
            let in_use = all_in_use.entry(account).or_default();
            *in_use.counter(usage) += usage.amount();
            if is_request {
                in_use.rate_clock = Some(in_use.next_rate_clock(self.quota(account), now));
            }
        }
        Ok(Some(QuotaPermit { quotas: self.clone(), accounts, usage, amount: usage.amount() }))
    }

    pub(crate) fn check_subscriptions(
        &self,
        principal: Principal,
        totals: SubscriptionCounts,
    ) -> Result<(), Failure> {
        for account in self.accounts(principal).iter() {
            let total = match account {
                Account::Subject(_) | Account::Anonymous => totals.subject,
                Account::Tenant(_) => totals.tenant,
            };
            let limit = self.quota(account).subscriptions;
            if total > limit {
                return Err(over_quota(account, "subscriptions", limit));
            }
        }
        Ok(())
    }

    pub(crate) fn add_session(&self, owner: Principal, id: SessionId) -> Result<(), Failure> {
        let accounts = self.accounts(owner);
        let mut all_in_use = self.in_use.lock();
        for account in accounts.iter() {
            let limit = self.quota(account).sessions;
            if all_in_use.entry(account).or_default().sessions.len() >= limit {
                return Err(over_quota(account, "sessions", limit));
            }
        }
        for account in accounts.iter() {
            all_in_use.entry(account).or_default().sessions.insert(id);
        }
        Ok(())
    }

    pub(crate) fn remove_session(&self, owner: Principal, id: SessionId) {
        let mut all_in_use = self.in_use.lock();
        for account in self.accounts(owner).iter() {
            if let Some(in_use) = all_in_use.get_mut(&account) {
                in_use.sessions.remove(&id);
            }
        }
    }

    /// Every session that is counted against someone.
    pub(crate) fn counted_sessions(&self) -> HashSet<SessionId> {
        self.in_use.lock().values().flat_map(|in_use| &in_use.sessions).copied().collect()
    }

    /// Stops counting the sessions that have `ended`, and forgets the callers who use nothing.
    pub(crate) fn forget_unused(&self, ended: &HashSet<SessionId>) {
        let now = Instant::now();
        self.in_use.lock().retain(|_, in_use| {
            in_use.sessions.retain(|id| !ended.contains(id));
            !in_use.is_unused(now)
        });
    }
}

fn over_quota(account: Account, limit_name: &str, limit: usize) -> Failure {
    let setting = match account {
        Account::Subject(_) => format!("per_subject.{limit_name}"),
        Account::Tenant(_) | Account::Anonymous => format!("per_tenant.{limit_name}"),
    };
    Failure::over_limit(FailureKind::OverQuota, "Too many requests", &setting, limit)
}

impl QuotaPermit {
    /// Takes over another permit of the same accounts and usage.
    pub(super) fn merge(&mut self, mut other: Self) {
        self.amount += std::mem::take(&mut other.amount);
    }

    pub(super) fn release(&mut self, amount: usize) {
        self.amount -= amount;
        let mut all_in_use = self.quotas.in_use.lock();
        for account in self.accounts.iter() {
            if let Some(in_use) = all_in_use.get_mut(&account) {
                *in_use.counter(self.usage) -= amount;
            }
        }
    }
}

impl Drop for QuotaPermit {
    fn drop(&mut self) {
        self.release(self.amount);
    }
}
