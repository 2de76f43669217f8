use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    time::Duration,
};

use tokio::time::Instant;

use crate::ttl::MAX_TTL;

/// A map whose entries expire. Each read or insertion first frees the entries that have expired.
pub(crate) struct ExpiringMap<K, V> {
    entries: HashMap<K, Entry<V>>,
    /// Each entry's key, ordered by its `check_at`.
    schedule: BTreeSet<(Instant, K)>,
}

struct Entry<V> {
    value: V,
    expires_at: Instant,
    /// When the entry is next checked, which is never after it expires. A renewal leaves this as it
    /// is, so that the common case does not touch the schedule.
    check_at: Instant,
}

impl<K, V> Default for ExpiringMap<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), schedule: BTreeSet::new() }
    }
}

impl<K: Clone + Hash + Ord, V> ExpiringMap<K, V> {
    pub fn count(&mut self) -> usize {
        self.remove_expired(Instant::now());
        self.entries.len()
    }

    pub fn insert(&mut self, key: K, value: V, ttl: Duration) {
        let now = Instant::now();
        self.remove_expired(now);
        self.remove(&key);
        let expires_at = now + ttl.min(MAX_TTL);
        self.schedule.insert((expires_at, key.clone()));
        self.entries.insert(key, Entry { value, expires_at, check_at: expires_at });
    }

    /// Returns a live value. `Some(ttl)` makes it expire that long from now.
    pub fn get(&mut self, key: &K, renew: Option<Duration>) -> Option<&mut V> {
        let now = Instant::now();
        self.remove_expired(now);
        let entry = self.entries.get_mut(key)?;
        if let Some(ttl) = renew {
            entry.expires_at = now + ttl.min(MAX_TTL);
            if entry.expires_at < entry.check_at {
                self.schedule.remove(&(entry.check_at, key.clone()));
                self.schedule.insert((entry.expires_at, key.clone()));
                entry.check_at = entry.expires_at;
            }
        }
        Some(&mut entry.value)
    }

    pub fn remove(&mut self, key: &K) {
        if let Some((key, entry)) = self.entries.remove_entry(key) {
            self.schedule.remove(&(entry.check_at, key));
        }
    }

    fn remove_expired(&mut self, now: Instant) {
        while self.schedule.first().is_some_and(|(check_at, _)| *check_at <= now)
            && let Some((_, key)) = self.schedule.pop_first()
        {
            if let Some(entry) = self.entries.get_mut(&key)
                && entry.expires_at > now
            {
                // The entry has been renewed since it was scheduled.
                entry.check_at = entry.expires_at;
                self.schedule.insert((entry.check_at, key));
            } else {
                self.entries.remove(&key);
            }
        }
    }
}
