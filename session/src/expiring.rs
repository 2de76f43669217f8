use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    time::Duration,
};

use tokio::time::Instant;

use crate::ttl::MAX_TTL;

/// A map whose entries expire. Every call first frees those that have.
pub(crate) struct Expiring<K, V> {
    entries: HashMap<K, Slot<V>>,
    schedule: BTreeSet<(Instant, K)>,
}

struct Slot<V> {
    value: V,
    expires: Instant,
    /// Its time in the schedule, never after `expires`. So a renewal need not reschedule.
    review: Instant,
}

impl<K, V> Default for Expiring<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), schedule: BTreeSet::new() }
    }
}

impl<K: Clone + Hash + Ord, V> Expiring<K, V> {
    pub fn count(&mut self) -> usize {
        self.sweep();
        self.entries.len()
    }

    pub fn insert(&mut self, key: K, value: V, ttl: Duration) {
        let expires = self.sweep() + ttl.min(MAX_TTL);
        self.remove(&key);
        self.schedule.insert((expires, key.clone()));
        self.entries.insert(key, Slot { value, expires, review: expires });
    }

    pub fn get(&mut self, key: &K, renew: Option<Duration>) -> Option<&mut V> {
        let now = self.sweep();
        let slot = self.entries.get_mut(key)?;
        if let Some(ttl) = renew {
            slot.expires = now + ttl.min(MAX_TTL);
            if slot.expires < slot.review {
                self.schedule.remove(&(slot.review, key.clone()));
                self.schedule.insert((slot.expires, key.clone()));
                slot.review = slot.expires;
            }
        }
        Some(&mut slot.value)
    }

    pub fn remove(&mut self, key: &K) {
        if let Some((key, slot)) = self.entries.remove_entry(key) {
            self.schedule.remove(&(slot.review, key));
        }
    }

    /// Frees what has expired, and returns the time.
    fn sweep(&mut self) -> Instant {
        let now = Instant::now();
        while self.schedule.first().is_some_and(|(review, _)| *review <= now)
            && let Some((_, key)) = self.schedule.pop_first()
        {
            match self.entries.get_mut(&key) {
                Some(slot) if slot.expires > now => {
                    slot.review = slot.expires;
                    self.schedule.insert((slot.review, key));
                }
                _ => drop(self.entries.remove(&key)),
            }
        }
        now
    }
}
