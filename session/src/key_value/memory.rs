use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Bound,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::{Error, KeyValueStore, ttl::MAX_TTL};

/// What each entry counts for beyond its name and value: roughly its share of the two trees.
const ENTRY_OVERHEAD: usize = 256;

/// A [`KeyValueStore`] within one process. Clones share their values.
#[derive(Clone)]
pub struct MemoryKeyValueStore {
    table: Arc<Mutex<Table>>,
    max_bytes: usize,
}

#[derive(Default)]
struct Table {
    entries: BTreeMap<Name, Entry>,
    by_expiry: BTreeSet<(Instant, Name)>,
    bytes: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    namespace: Arc<str>,
    key: Arc<str>,
}

struct Entry {
    value: Bytes,
    expires_at: Instant,
}

impl MemoryKeyValueStore {
    /// Creates a store that holds up to 64 MiB.
    pub fn new() -> Self {
        Self::with_max_bytes(64 << 20)
    }

    /// Creates a store that holds up to `max_bytes`, counting names, values and 256 bytes for each
    /// entry. It evicts nothing: a write that does not fit is [`Error::OutOfSpace`].
    pub fn with_max_bytes(max_bytes: usize) -> Self {
        Self { table: Arc::default(), max_bytes }
    }

    /// Locks the table, and removes the entries that have expired.
    fn live_table(&self) -> MutexGuard<'_, Table> {
        let mut table = self.table.lock();
        table.remove_expired();
        table
    }
}

impl Default for MemoryKeyValueStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryKeyValueStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryKeyValueStore")
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl KeyValueStore for MemoryKeyValueStore {
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<Bytes>, Error> {
        let name = Name::new(namespace, key);
        Ok(self.live_table().entries.get(&name).map(|entry| entry.value.clone()))
    }

    async fn compare_and_swap(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
        ttl: Duration,
    ) -> Result<bool, Error> {
        let name = Name::new(namespace, key);
        let mut table = self.live_table();
        if table.entries.get(&name).map(|entry| &entry.value) != expected.as_ref() {
            return Ok(false);
        }
        let Some(value) = value else {
            table.remove(&name);
            return Ok(true);
        };
        let freed = expected.map_or(0, |old| entry_size(&name, &old));
        if table.bytes - freed + entry_size(&name, &value) > self.max_bytes {
            return Err(Error::OutOfSpace { max_bytes: self.max_bytes });
        }
        // The value is copied because it may be a slice that keeps a larger buffer alive.
        let value = Bytes::copy_from_slice(&value);
        table.insert(name, Entry { value, expires_at: Instant::now() + ttl.min(MAX_TTL) });
        Ok(true)
    }

    async fn keys(
        &self,
        namespace: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<String>, Error> {
        let start = match after {
            Some(key) => Bound::Excluded(Name::new(namespace, key)),
            None => Bound::Included(Name::new(namespace, "")),
        };
        let table = self.live_table();
        let names = table.entries.range((start, Bound::Unbounded)).map(|(name, _)| name);
        let page = names.take_while(|name| &*name.namespace == namespace).take(limit);
        Ok(page.map(|name| name.key.to_string()).collect())
    }
}

impl Table {
    fn insert(&mut self, name: Name, entry: Entry) {
        self.remove(&name);
        self.bytes += entry_size(&name, &entry.value);
        self.by_expiry.insert((entry.expires_at, name.clone()));
        self.entries.insert(name, entry);
    }

    fn remove(&mut self, name: &Name) {
        if let Some((name, entry)) = self.entries.remove_entry(name) {
            self.bytes -= entry_size(&name, &entry.value);
            self.by_expiry.remove(&(entry.expires_at, name));
        }
    }

    fn remove_expired(&mut self) {
        let now = Instant::now();
        while let Some((expires_at, name)) = self.by_expiry.first()
            && *expires_at <= now
        {
            let name = name.clone();
            self.remove(&name);
        }
    }
}

impl Name {
    fn new(namespace: &str, key: &str) -> Self {
        Self { namespace: namespace.into(), key: key.into() }
    }
}

fn entry_size(name: &Name, value: &[u8]) -> usize {
    name.namespace.len() + name.key.len() + value.len() + ENTRY_OVERHEAD
}
