//! How many subscriptions the node, each tenant and each subject have, by weight.

use std::collections::HashMap;

use crate::admission::{Identity, SubscriptionCounts};

#[derive(Debug, Default)]
pub(super) struct Counts {
    total: usize,
    /// Holds subjects and tenants alike, since their keys never coincide.
    by_key: HashMap<u64, usize>,
}

impl Counts {
    /// What the counts would be if `identity` subscribed to `weight` more.
    pub(super) fn with(&self, identity: Identity, weight: usize) -> SubscriptionCounts {
        let held = |key| self.by_key.get(&key).copied().unwrap_or(0);
        SubscriptionCounts {
            node: self.total + weight,
            tenant: held(identity.tenant) + weight,
            subject: held(identity.subject) + weight,
        }
    }

    pub(super) fn add(&mut self, identity: Identity, weight: usize) {
        self.total += weight;
        for key in [identity.subject, identity.tenant] {
            *self.by_key.entry(key).or_default() += weight;
        }
    }

    pub(super) fn subtract(&mut self, identity: Identity, weight: usize) {
        self.total -= weight;
        for key in [identity.subject, identity.tenant] {
            let held = self.by_key.entry(key).or_default();
            *held -= weight;
            if *held == 0 {
                self.by_key.remove(&key);
            }
        }
    }
}
