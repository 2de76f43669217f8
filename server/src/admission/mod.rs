//! Whether the node, and the caller's quota, have room for one more request, stream or buffer.
//!
//! Whatever is admitted gets a permit, which frees its place when it is dropped.

mod health;
mod limits;
mod permit;
mod principal;
mod quotas;
mod shutdown;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use health::Health;
pub use limits::{Limits, Quota};
use permit::Usage;
pub(crate) use permit::{BytesPermit, Permit, RequestPermit};
pub(crate) use principal::{Identity, IdentityHasher, Principal};
pub(crate) use quotas::Quotas;
pub(crate) use shutdown::Shutdown;
use tokio::sync::Semaphore;

use crate::protocol::{Failure, FailureKind};

/// Buffers up to this size are not counted. The limit on requests bounds them well enough.
pub(crate) const SMALL_BUFFER: usize = 128 * 1024;

/// What the node has taken on.
#[derive(Debug)]
pub(crate) struct Admission {
    requests: Budget,
    streams: Budget,
    bytes: Budget,
    subscriptions_limit: usize,
    quotas: Arc<Quotas>,
}

/// How many subscriptions the open streams have, where a long URI counts as several.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SubscriptionCounts {
    pub(crate) node: usize,
    pub(crate) tenant: usize,
    pub(crate) subject: usize,
}

#[derive(Debug)]
struct Budget {
    free: Arc<Semaphore>,
    limit: usize,
}

impl Budget {
    fn new(limit: usize) -> Self {
        let limit = limit.min(Semaphore::MAX_PERMITS);
        Self { free: Arc::new(Semaphore::new(limit)), limit }
    }
}

impl Admission {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            requests: Budget::new(limits.requests),
            streams: Budget::new(limits.streams),
            bytes: Budget::new(limits.buffered_bytes),
            subscriptions_limit: limits.node_subscriptions,
            quotas: Arc::new(Quotas::new(limits)),
        }
    }

    pub(crate) fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    pub(crate) fn admit_request(&self, principal: Principal) -> Result<RequestPermit, Failure> {
        self.admit(principal, Usage::Request).map(RequestPermit::new)
    }

    pub(crate) fn admit_stream(&self, principal: Principal) -> Result<Permit, Failure> {
        self.admit(principal, Usage::Stream)
    }

    /// Reserves `len` bytes for the caller. Small buffers are not counted.
    pub(crate) fn reserve_bytes(
        &self,
        principal: Principal,
        len: usize,
    ) -> Result<BytesPermit, Failure> {
        if len <= SMALL_BUFFER {
            return Ok(BytesPermit::default());
        }
        self.admit(principal, Usage::Bytes(len)).map(BytesPermit::new)
    }

    /// Refuses subscriptions that would bring the node or the caller to these totals.
    pub(crate) fn check_subscriptions(
        &self,
        principal: Principal,
        totals: SubscriptionCounts,
    ) -> Result<(), Failure> {
        self.quotas.check_subscriptions(principal, totals)?;
        if totals.node > self.subscriptions_limit {
            return Err(overloaded("node_subscriptions", self.subscriptions_limit));
        }
        Ok(())
    }

    fn admit(&self, principal: Principal, usage: Usage) -> Result<Permit, Failure> {
        let budget = match usage {
            Usage::Request => &self.requests,
            Usage::Stream => &self.streams,
            Usage::Bytes(_) => &self.bytes,
        };
        let in_quota = self.quotas.acquire(principal, usage)?;
        let amount = u32::try_from(usage.amount()).unwrap_or(u32::MAX);
        match budget.free.clone().try_acquire_many_owned(amount) {
            Ok(on_node) => Ok(Permit::new(on_node, in_quota)),
            Err(_) => Err(overloaded(usage.limit_name(), budget.limit)),
        }
    }

    pub(crate) fn requests_in_flight(&self) -> usize {
        self.requests.limit - self.requests.free.available_permits()
    }

    /// Resolves once no request is in flight.
    pub(crate) async fn idle(&self) {
        while self.requests_in_flight() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

fn overloaded(limit_name: &str, limit: usize) -> Failure {
    Failure::over_limit(FailureKind::Unavailable, "The node is overloaded", limit_name, limit)
}
