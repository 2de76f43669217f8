//! Whether the node, and the caller's quota, have room for one more request, stream or buffer.
//!
//! Whatever is admitted gets a permit, which frees its place when it is dropped.

mod health;
mod limits;
mod permit;
mod principal;
mod quotas;
mod shared;
mod shutdown;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use health::Health;
pub use limits::{Limits, Quota};
use permit::Usage;
pub(crate) use permit::{BytesPermit, Permit, RequestPermit};
pub(crate) use principal::{Identity, IdentityHasher, Principal};
pub(crate) use quotas::Quotas;
use shared::SharedCharges;
pub(crate) use shutdown::Shutdown;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::protocol::{Failure, FailureKind};

/// Buffers up to this size are not counted. The limit on requests bounds them well enough.
pub(crate) const SMALL_BUFFER: usize = 128 * 1024;

/// How many times its size a read takes until it is answered: the bytes, their encoded copy, which
/// may be a third larger, and what the allocator has yet to give back of earlier reads.
const ROOM_TO_READ: usize = 3;

/// How long a large read waits for room, and how often it looks.
pub(crate) const WAIT_FOR_ROOM: Duration = Duration::from_secs(5);
const LOOK_FOR_ROOM: Duration = Duration::from_millis(20);

/// What the node has taken on.
#[derive(Debug)]
pub(crate) struct Admission {
    requests: Budget,
    /// Publishes have a budget of their own, so that readers cannot crowd them out.
    publishes: Budget,
    streams: Budget,
    bytes: Budget,
    shared: Arc<SharedCharges>,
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

impl SubscriptionCounts {
    /// The counts on a node where one subject holds all the subscriptions.
    pub(crate) fn all(count: usize) -> Self {
        Self { node: count, tenant: count, subject: count }
    }

    /// The counts once the subject has given up `count`.
    pub(crate) fn without(self, count: usize) -> Self {
        Self { node: self.node - count, tenant: self.tenant - count, subject: self.subject - count }
    }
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

    fn in_use(&self) -> usize {
        self.limit - self.free.available_permits()
    }
}

impl Admission {
    /// On a server that `has_tokens`, anonymous callers share the quota of one tenant.
    pub(crate) fn new(limits: &Limits, has_tokens: bool) -> Self {
        Self {
            requests: Budget::new(limits.requests),
            publishes: Budget::new(limits.requests),
            streams: Budget::new(limits.streams),
            bytes: Budget::new(limits.buffered_bytes),
            shared: Arc::default(),
            subscriptions_limit: limits.node_subscriptions,
            quotas: Arc::new(Quotas::new(limits, has_tokens)),
        }
    }

    pub(crate) fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    pub(crate) fn admit_request(&self, principal: Principal) -> Result<RequestPermit, Failure> {
        self.admit(&self.requests, Some(principal), Usage::Request).map(RequestPermit::new)
    }

    /// The holder of the publish token has no name, but is not counted among anonymous callers.
    pub(crate) fn admit_publish(&self, principal: Principal) -> Result<RequestPermit, Failure> {
        let payer = principal.subject.is_some().then_some(principal);
        self.admit(&self.publishes, payer, Usage::Request).map(RequestPermit::new)
    }

    pub(crate) fn admit_stream(&self, principal: Principal) -> Result<Permit, Failure> {
        self.admit(&self.streams, Some(principal), Usage::Stream)
    }

    /// Reserves `len` bytes for the caller. Small buffers are not counted.
    pub(crate) fn reserve_bytes(
        &self,
        principal: Principal,
        len: usize,
    ) -> Result<BytesPermit, Failure> {
        let mut permit = BytesPermit::default();
        self.resize(&mut permit, Some(principal), len)?;
        Ok(permit)
    }

    /// Makes `permit` cover a body of `len` bytes, in the same quota as its request.
    pub(crate) fn reserve_body(
        &self,
        permit: &mut RequestPermit,
        principal: Principal,
        len: usize,
    ) -> Result<(), Failure> {
        let payer = permit.is_in_quota().then_some(principal);
        self.resize(&mut permit.body, payer, len).map_err(|refusal| {
            let most = payer.map_or(self.bytes.limit, |payer| self.most_bytes(payer));
            if len <= most {
                return refusal;
            }
            let what = "The request is too large, counting the memory that it takes once parsed";
            Failure::over_limit(FailureKind::TooLarge, what, "buffered_bytes", most)
        })
    }

    /// The most bytes that the caller could ever have reserved.
    fn most_bytes(&self, principal: Principal) -> usize {
        self.bytes.limit.min(self.quotas.lowest(principal, |quota| quota.buffered_bytes))
    }

    /// Makes `permit` cover just `len` bytes. A refusal leaves it as it was.
    pub(crate) fn resize(
        &self,
        permit: &mut BytesPermit,
        payer: Option<Principal>,
        len: usize,
    ) -> Result<(), Failure> {
        let held = permit.len();
        if len <= SMALL_BUFFER {
            *permit = BytesPermit::default();
        } else if len <= held {
            permit.release(held - len);
        } else {
            permit.merge(BytesPermit::new(self.admit(
                &self.bytes,
                payer,
                Usage::Bytes(len - held),
            )?));
        }
        Ok(())
    }

    /// Reserves room for `len` bytes that are yet to be read, and for their encoded copy as far as
    /// the limits could ever allow. It waits briefly if there is none.
    pub(crate) async fn wait_for_bytes(
        &self,
        principal: Principal<'_>,
        len: usize,
    ) -> Result<BytesPermit, Failure> {
        let most = self.most_bytes(principal);
        if len <= SMALL_BUFFER || len > most {
            return self.reserve_bytes(principal, len);
        }
        let deadline = Instant::now() + WAIT_FOR_ROOM;
        loop {
            match self.reserve_bytes(principal, len.saturating_mul(ROOM_TO_READ).min(most)) {
                Err(_) if Instant::now() < deadline => tokio::time::sleep(LOOK_FOR_ROOM).await,
                result => return result,
            }
        }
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

    fn admit(
        &self,
        budget: &Budget,
        payer: Option<Principal>,
        usage: Usage,
    ) -> Result<Permit, Failure> {
        let in_quota = match payer {
            Some(payer) => self.quotas.acquire(self.quotas.accounts(payer), usage)?,
            None => None,
        };
        let amount = u32::try_from(usage.amount()).unwrap_or(u32::MAX);
        match budget.free.clone().try_acquire_many_owned(amount) {
            Ok(on_node) => Ok(Permit::new(on_node, in_quota)),
            Err(_) => Err(overloaded(usage.limit_name(), budget.limit)),
        }
    }

    pub(crate) fn requests_in_flight(&self) -> usize {
        self.requests.in_use() + self.publishes.in_use()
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
