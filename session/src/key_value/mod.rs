//! Shared state that belongs to no session.

mod memory;
#[cfg(feature = "redis")]
mod redis;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;

pub use self::memory::MemoryKeyValueStore;
#[cfg(feature = "redis")]
pub use self::redis::RedisKeyValueStore;
use crate::Error;

/// Expiring values that all nodes share, such as tasks and leases.
///
/// A value is named by a namespace and a key, each of which may be any text. An expired value is
/// the same as an absent one. Each call sees every call that returned before it began, on any node,
/// and a store that cannot tell what it holds returns an error.
///
/// ```
/// use std::time::Duration;
/// use mcpcast_session::{KeyValueStore, MemoryKeyValueStore};
///
/// # #[tokio::main] async fn main() -> Result<(), mcpcast_session::Error> {
/// let store = MemoryKeyValueStore::new();
/// let ttl = Duration::from_secs(15);
/// assert!(store.compare_and_swap("leases", "poll", None, Some("node-1".into()), ttl).await?);
/// assert!(!store.compare_and_swap("leases", "poll", None, Some("node-2".into()), ttl).await?);
/// assert_eq!(store.get("leases", "poll").await?, Some("node-1".into()));
/// assert_eq!(store.keys("leases", None, 100).await?, ["poll"]);
/// # Ok(()) }
/// ```
#[async_trait]
pub trait KeyValueStore: Send + Sync + 'static {
    /// Reads a value, without extending its life.
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<Bytes>, Error>;

    /// Atomically replaces a value if it equals `expected`, and returns whether it did.
    ///
    /// `None` stands for an absent value, so it creates as `expected` and removes as `value`. The
    /// new value expires `ttl` from now: to renew a value, swap it for itself. After an error the
    /// swap may or may not have happened.
    async fn compare_and_swap(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
        ttl: Duration,
    ) -> Result<bool, Error>;

    /// Lists up to `limit` live keys that sort after `after`, in the order of their bytes.
    ///
    /// Pass a page's last key to get the next page. Only the last page has fewer than `limit` keys.
    /// A key that is added or removed during the listing may or may not appear.
    async fn keys(
        &self,
        namespace: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<String>, Error>;
}

#[async_trait]
impl<S: KeyValueStore + ?Sized> KeyValueStore for Arc<S> {
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<Bytes>, Error> {
        S::get(self, namespace, key).await
    }

    async fn compare_and_swap(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
        ttl: Duration,
    ) -> Result<bool, Error> {
        S::compare_and_swap(self, namespace, key, expected, value, ttl).await
    }

    async fn keys(
        &self,
        namespace: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<String>, Error> {
        S::keys(self, namespace, after, limit).await
    }
}
