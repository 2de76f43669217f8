//! Limits the requests that a service gets at once, and shares them out among callers. The service
//! is one upstream, or the search index.
//!
//! A request passes its subject's limit, then its tenant's, then the service's. Each is three
//! quarters of the next, so a greedy caller waits behind its own requests and leaves room for others.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use mcpcast::Caller;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::QueueLimits;

/// Why a request did not get its turn.
#[derive(Debug, PartialEq, Eq)]
pub enum QueueError {
    Full,
    TimedOut,
}

impl QueueError {
    /// Returns the answer for the client. `service` is a noun, such as "upstream".
    pub fn into_error(self, service: &str) -> mcpcast::Error {
        let reason = match self {
            Self::Full => format!("Too many requests are waiting for the {service} (max_queued)"),
            Self::TimedOut => format!("The {service} was busy for too long (queue_timeout_ms)"),
        };
        mcpcast::Error::unavailable(format!("{reason}: try again shortly"))
    }
}

/// The queue of one service, on this node.
pub struct Queue {
    limits: QueueLimits,
    /// Whether callers can be told apart. If they cannot, any of them may use the whole service.
    checks_tokens: bool,
    whole: Arc<Allowance>,
}

/// The right to run one request. Dropping it lets the next one go.
pub struct Permit {
    _permits: Vec<OwnedSemaphorePermit>,
    _allowances: Vec<Arc<Allowance>>,
}

impl Queue {
    pub fn new(limits: QueueLimits, checks_tokens: bool) -> Self {
        let running = limits.max_requests.min(Semaphore::MAX_PERMITS);
        let admitted = running.saturating_add(limits.max_queued).min(Semaphore::MAX_PERMITS);
        Self { limits, checks_tokens, whole: Arc::new(Allowance::new(running, admitted, None)) }
    }

    /// Waits for `caller`'s turn. Dropping the future gives up its place.
    pub async fn acquire(&self, caller: &Caller) -> Result<Permit, QueueError> {
        let allowances = self.allowances_of(caller);
        let mut permits = Vec::new();
        for allowance in &allowances {
            let place = allowance.admitted.clone().try_acquire_owned();
            permits.push(place.map_err(|_| QueueError::Full)?);
        }
        let wait = async {
            for allowance in &allowances {
                let turn = allowance.running.clone().acquire_owned().await;
                permits.push(turn.expect("the semaphore is never closed"));
            }
        };
        tokio::time::timeout(self.limits.timeout, wait).await.map_err(|_| QueueError::TimedOut)?;
        Ok(Permit { _permits: permits, _allowances: allowances })
    }

    /// Returns the allowances that `caller` draws on, the narrowest first.
    fn allowances_of(&self, caller: &Caller) -> Vec<Arc<Allowance>> {
        let whole = self.whole.clone();
        if !self.checks_tokens {
            return vec![whole];
        }
        let subject = Owner::Subject(caller.subject().map(str::to_owned));
        match caller.tenant() {
            Some(tenant) => {
                let tenant = whole.share(Owner::Tenant(tenant.to_owned()));
                vec![tenant.share(subject), tenant, whole]
            }
            None => vec![whole.share(subject), whole],
        }
    }
}

/// Whom a share belongs to. Anonymous callers have one between them.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Owner {
    Tenant(String),
    Subject(Option<String>),
}

/// What the whole node, a tenant or a subject may have of the service.
struct Allowance {
    max_running: usize,
    max_admitted: usize,
    running: Arc<Semaphore>,
    /// Counts the requests that are running or waiting.
    admitted: Arc<Semaphore>,
    /// The shares that some request is using.
    shares: Mutex<HashMap<Owner, Weak<Allowance>>>,
    /// The allowance that this is a share of, and its key there.
    parent: Option<(Arc<Allowance>, Owner)>,
}

impl Allowance {
    fn new(max_running: usize, max_admitted: usize, parent: Option<(Arc<Self>, Owner)>) -> Self {
        Self {
            max_running,
            max_admitted,
            running: Arc::new(Semaphore::new(max_running)),
            admitted: Arc::new(Semaphore::new(max_admitted)),
            shares: Mutex::default(),
            parent,
        }
    }

    /// Returns `owner`'s share, which lives for as long as a request holds it.
    fn share(self: &Arc<Self>, owner: Owner) -> Arc<Self> {
        let mut shares = self.shares.lock();
        if let Some(share) = shares.get(&owner).and_then(Weak::upgrade) {
            return share;
        }
        let share = Arc::new(Self::new(
            three_quarters(self.max_running),
            three_quarters(self.max_admitted),
            Some((self.clone(), owner.clone())),
        ));
        shares.insert(owner, Arc::downgrade(&share));
        share
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        let Some((parent, owner)) = &self.parent else { return };
        let mut shares = parent.shares.lock();
        // A new request of the same owner may have replaced the entry already.
        if shares.get(owner).is_some_and(|share| share.strong_count() == 0) {
            shares.remove(owner);
        }
    }
}

/// Rounds down, so that something is left for others, but never to zero.
fn three_quarters(count: usize) -> usize {
    (count - count.div_ceil(4)).max(1)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    fn queue(max_requests: usize, max_queued: usize, checks_tokens: bool) -> Queue {
        let timeout = Duration::from_secs(3600);
        Queue::new(QueueLimits { max_requests, max_queued, timeout }, checks_tokens)
    }

    /// Takes every permit that `caller` can get without waiting.
    fn take_all(queue: &Queue, caller: &Caller) -> Vec<Permit> {
        std::iter::from_fn(|| queue.acquire(caller).now_or_never()?.ok()).collect()
    }

    #[tokio::test]
    async fn a_subject_leaves_room_in_its_tenant_and_a_tenant_in_the_upstream() {
        let queue = queue(16, 100, true);
        let held = [("ada", "acme"), ("bob", "acme"), ("eve", "acme"), ("ada", "other")]
            .map(|(subject, tenant)| take_all(&queue, &Caller::new(subject).with_tenant(tenant)));
        assert_eq!(held.each_ref().map(Vec::len), [9, 3, 0, 4]);
        drop(held);
        assert!(queue.whole.shares.lock().is_empty());
    }

    #[tokio::test]
    async fn anonymous_callers_have_one_share_or_the_whole_of_an_open_server() {
        assert_eq!(take_all(&queue(16, 0, true), &Caller::anonymous()).len(), 12);
        assert_eq!(take_all(&queue(16, 0, false), &Caller::anonymous()).len(), 16);
    }

    #[tokio::test]
    async fn a_newcomer_goes_before_the_backlog_of_another_caller() {
        let queue = queue(1, 2, true);
        let (ada, bob) = (Caller::new("ada"), Caller::new("bob"));
        let running = queue.acquire(&ada).await.unwrap();
        let mut backlog = Box::pin(queue.acquire(&ada));
        assert!((&mut backlog).now_or_never().is_none());
        assert_eq!(queue.acquire(&ada).await.err(), Some(QueueError::Full));
        let mut newcomer = Box::pin(queue.acquire(&bob));
        assert!((&mut newcomer).now_or_never().is_none());

        drop(running);
        assert!((&mut backlog).now_or_never().is_none());
        drop(newcomer.await.unwrap());
        assert!(backlog.await.is_ok());
    }

    #[tokio::test]
    async fn a_request_that_waits_too_long_gives_up_its_place() {
        let timeout = Duration::from_millis(1);
        let queue = Queue::new(QueueLimits { max_requests: 1, max_queued: 1, timeout }, false);
        let _running = queue.acquire(&Caller::anonymous()).await.unwrap();
        for _ in 0..2 {
            assert_eq!(queue.acquire(&Caller::anonymous()).await.err(), Some(QueueError::TimedOut));
        }
    }
}
