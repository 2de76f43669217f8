//! The encoded contents of public resources, bounded in bytes. Nothing here does I/O.
//!
//! The cache is only as fresh as the notifications that were applied to it, so a reader passes the
//! hub's barrier first. A read in progress, called a fill, is an entry too. A change removes it
//! like any other, after which nobody can join it and its result is not stored.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lru::LruCache;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::protocol::Failure;

/// What each entry is counted as, on top of its bytes.
const OVERHEAD: usize = 256;

/// How many variants of one resource are kept.
const MOST_VARIANTS: usize = 4;

/// One encoding of a resource.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variant<'a> {
    /// Contents repeat the URI as the reader spelled it, so each spelling is encoded apart.
    pub(super) uri: &'a str,
    pub(super) with_meta: bool,
    /// Keeps a request that still uses an earlier catalog from filling the cache for a later one.
    pub(super) resources_version: u64,
}

/// The result of a fill, once there is one.
type Filled = Option<Result<Bytes, Failure>>;

#[derive(Debug)]
pub(super) enum Lookup {
    Hit(Bytes),
    /// Another read is running the handler. If it drops its [`Fill`] with no result, this one must
    /// run the handler itself.
    Join(watch::Receiver<Filled>),
    /// This read must run the handler, and then call [`ReadCache::finish`].
    Fill(Fill),
}

#[derive(Debug)]
pub(super) struct Fill {
    key: Arc<str>,
    result: watch::Sender<Filled>,
}

impl Fill {
    /// Gives the result to the readers who joined.
    pub(super) fn share(self, result: Result<Bytes, Failure>) {
        self.result.send_replace(Some(result));
    }

    fn is_joined_by(&self, receiver: &watch::Receiver<Filled>) -> bool {
        receiver.same_channel(&self.result.subscribe())
    }
}

#[derive(Debug)]
struct Entry {
    uri: Box<str>,
    with_meta: bool,
    resources_version: u64,
    state: State,
}

#[derive(Debug)]
enum State {
    Filling(watch::Receiver<Filled>),
    Ready { json: Bytes, since: Instant },
}

impl Entry {
    fn is(&self, variant: Variant) -> bool {
        *self.uri == *variant.uri
            && self.with_meta == variant.with_meta
            && self.resources_version == variant.resources_version
    }

    fn size(&self) -> usize {
        match &self.state {
            State::Filling(_) => 0,
            // The URI counts twice, since the key is about as long.
            State::Ready { json, .. } => json.len() + 2 * self.uri.len() + OVERHEAD,
        }
    }
}

/// Its keys are normalized URIs.
#[derive(Debug)]
pub(super) struct ReadCache {
    entries: LruCache<Arc<str>, Vec<Entry>>,
    /// The same keys in order, so that those under a prefix are one range.
    sorted_keys: BTreeSet<Arc<str>>,
    size: usize,
    capacity: usize,
}

impl ReadCache {
    pub(super) fn new(capacity: usize) -> Self {
        Self { entries: LruCache::unbounded(), sorted_keys: BTreeSet::new(), size: 0, capacity }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn lookup(&mut self, key: &str, variant: Variant, ttl: Duration) -> Lookup {
        let found = self.entries.get(key).into_iter().flatten().find(|entry| entry.is(variant));
        match found.map(|entry| &entry.state) {
            Some(State::Ready { json, since }) if since.elapsed() < ttl => {
                Lookup::Hit(json.clone())
            }
            Some(State::Filling(fill)) if fill.has_changed().is_ok() => Lookup::Join(fill.clone()),
            _ => Lookup::Fill(self.begin_fill(key.into(), variant)),
        }
    }

    fn begin_fill(&mut self, key: Arc<str>, variant: Variant) -> Fill {
        self.sorted_keys.insert(key.clone());
        let entries = self.entries.get_or_insert_mut(key.clone(), || Vec::with_capacity(1));
        let outdated = entries.iter().position(|entry| entry.is(variant));
        let oldest_if_full = (entries.len() == MOST_VARIANTS).then_some(0);
        if let Some(index) = outdated.or(oldest_if_full) {
            self.size -= entries.remove(index).size();
        }
        let (result, receiver) = watch::channel(None);
        entries.push(Entry {
            uri: variant.uri.into(),
            with_meta: variant.with_meta,
            resources_version: variant.resources_version,
            state: State::Filling(receiver),
        });
        Fill { key, result }
    }

    /// Ends a fill. Its `json` is stored if there is any, and no change has overtaken it.
    pub(super) fn finish(&mut self, fill: &Fill, json: Option<Bytes>) {
        let Some(entries) = self.entries.peek_mut(&fill.key) else { return };
        let is_this_fill = |entry: &Entry| matches!(&entry.state, State::Filling(receiver) if fill.is_joined_by(receiver));
        let Some(index) = entries.iter().position(is_this_fill) else { return };
        let mut entry = entries.remove(index);
        if let Some(json) = json {
            entry.state = State::Ready { json, since: Instant::now() };
            if entry.size() <= self.capacity {
                self.size += entry.size();
                entries.push(entry);
            }
        }
        if entries.is_empty() {
            self.invalidate(&fill.key);
        }
        while self.size > self.capacity
            && let Some((least_used, _)) = self.entries.peek_lru()
        {
            self.invalidate(&least_used.clone());
        }
    }

    pub(super) fn invalidate(&mut self, key: &str) {
        if let Some(entries) = self.entries.pop(key) {
            self.sorted_keys.remove(key);
            self.size -= entries.iter().map(Entry::size).sum::<usize>();
        }
    }

    pub(super) fn invalidate_prefix(&mut self, prefix: &str) {
        let from_prefix =
            self.sorted_keys.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let keys: Vec<_> = from_prefix.take_while(|key| key.starts_with(prefix)).cloned().collect();
        for key in keys {
            self.invalidate(&key);
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TTL: Duration = Duration::from_secs(3600);
    const KEYS: [&str; 3] = ["x://a/1", "x://a/2", "x://b/1"];

    struct RunningFill {
        version: u8,
        fill: Fill,
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        /// A step looks a resource up, finishes a fill, changes a resource or changes a prefix.
        #[test]
        fn no_read_gets_a_version_older_than_the_last_change(
            steps in prop::collection::vec((0..4_u8, 0..3_usize, 0..6_usize), 0..200),
        ) {
            let capacity = 4 * (OVERHEAD + 3);
            let mut cache = ReadCache::new(capacity);
            let mut versions = [0_u8; 3];
            let mut fills: Vec<RunningFill> = Vec::new();
            for (step, resource, choice) in steps {
                let uri = choice.to_string();
                let variant = Variant { uri: &uri, with_meta: true, resources_version: 0 };
                match step {
                    0 => match cache.lookup(KEYS[resource], variant, TTL) {
                        Lookup::Hit(json) => prop_assert_eq!(json[0], versions[resource]),
                        Lookup::Join(joined) => {
                            let running = fills.iter().find(|running| running.fill.is_joined_by(&joined));
                            prop_assert_eq!(running.map(|running| running.version), Some(versions[resource]));
                        }
                        Lookup::Fill(fill) => fills.push(RunningFill { version: versions[resource], fill }),
                    },
                    1 if !fills.is_empty() => {
                        let RunningFill { version, fill } = fills.remove(choice % fills.len());
                        cache.finish(&fill, Some(vec![version].into()));
                    }
                    2 if choice == 0 => {
                        versions[0] += 1;
                        versions[1] += 1;
                        cache.invalidate_prefix("x://a/");
                    }
                    2 => {}
                    _ => {
                        versions[resource] += 1;
                        cache.invalidate(KEYS[resource]);
                    }
                }
                let held: usize = cache.entries.iter().flat_map(|(_, all)| all).map(Entry::size).sum();
                prop_assert!(held == cache.size() && held <= capacity);
                prop_assert_eq!(cache.sorted_keys.len(), cache.entries.len());
            }
        }
    }
}
