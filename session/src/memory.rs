use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::{
    Error, Session, SessionId, SessionStore, Snapshot, Subscription, UpdateError,
    expiring_map::ExpiringMap,
};

/// Sessions within one process. Clones share them.
#[derive(Clone)]
pub struct MemorySessionStore {
    sessions: Arc<Mutex<ExpiringMap<SessionId, StoredSession>>>,
    secrets: Arc<Mutex<ExpiringMap<String, [u8; 32]>>>,
    capacity: usize,
}

#[derive(Default)]
struct StoredSession {
    session: Session,
    stream: u64,
    subscriptions: HashMap<String, Subscription>,
    values: HashMap<String, Bytes>,
}

impl MemorySessionStore {
    /// Creates a store for up to 100,000 live sessions.
    pub fn new() -> Self {
        Self::with_capacity(100_000)
    }

    /// Creates a store for up to `capacity` live sessions. Beyond that, `create` fails with
    /// [`Error::Full`].
    pub fn with_capacity(capacity: usize) -> Self {
        Self { sessions: Arc::default(), secrets: Arc::default(), capacity }
    }

    fn update<T>(
        &self,
        id: SessionId,
        apply: impl FnOnce(&mut StoredSession) -> Result<T, UpdateError>,
    ) -> Result<T, UpdateError> {
        let mut sessions = self.sessions.lock();
        apply(sessions.get(&id, None).ok_or(UpdateError::SessionGone)?)
    }
}

impl Default for MemorySessionStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemorySessionStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemorySessionStore").field("capacity", &self.capacity).finish()
    }
}

#[async_trait]
impl SessionStore for MemorySessionStore {
    async fn create(&self, id: SessionId, session: &Session, idle: Duration) -> Result<(), Error> {
        let mut sessions = self.sessions.lock();
        if sessions.count() >= self.capacity {
            return Err(Error::Full { capacity: self.capacity });
        }
        sessions.insert(
            id,
            StoredSession { session: session.clone(), ..StoredSession::default() },
            idle,
        );
        Ok(())
    }

    async fn load(&self, id: SessionId, renew: Option<Duration>) -> Result<Option<Session>, Error> {
        Ok(self.sessions.lock().get(&id, renew).map(|stored| stored.session.clone()))
    }

    async fn snapshot(&self, id: SessionId) -> Result<Option<Snapshot>, Error> {
        Ok(self.sessions.lock().get(&id, None).map(|stored| Snapshot {
            stream: stored.stream,
            subscriptions: stored.subscriptions.values().cloned().collect(),
            value_keys: stored.values.keys().cloned().collect(),
        }))
    }

    async fn subscribe(
        &self,
        id: SessionId,
        subscription: Subscription,
        limit: usize,
    ) -> Result<(), UpdateError> {
        self.update(id, |stored| {
            if let Some(existing) = stored.subscriptions.get_mut(&subscription.key) {
                existing.uri = subscription.uri;
            } else if stored.subscriptions.len() >= limit {
                return Err(UpdateError::LimitReached);
            } else {
                stored.subscriptions.insert(subscription.key.clone(), subscription);
            }
            Ok(())
        })
    }

    async fn unsubscribe(&self, id: SessionId, key: &str) -> Result<(), UpdateError> {
        self.update(id, |stored| {
            stored.subscriptions.remove(key);
            Ok(())
        })
    }

    async fn set_protocol(
        &self,
        id: SessionId,
        revision: &str,
        capabilities: &str,
    ) -> Result<(), UpdateError> {
        self.update(id, |stored| {
            stored.session.revision = revision.into();
            stored.session.capabilities = capabilities.into();
            Ok(())
        })
    }

    async fn set_log_level(&self, id: SessionId, level: &str) -> Result<(), UpdateError> {
        self.update(id, |stored| {
            stored.session.log_level = Some(level.into());
            Ok(())
        })
    }

    async fn open_stream(&self, id: SessionId) -> Result<u64, UpdateError> {
        self.update(id, |stored| {
            stored.stream += 1;
            Ok(stored.stream)
        })
    }

    async fn swap_value(
        &self,
        id: SessionId,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
        limit: usize,
    ) -> Result<bool, UpdateError> {
        self.update(id, |stored| {
            if stored.values.get(key) != expected.as_ref() {
                return Ok(false);
            }
            let Some(value) = value else {
                stored.values.remove(key);
                return Ok(true);
            };
            if expected.is_none() && stored.values.len() >= limit {
                return Err(UpdateError::LimitReached);
            }
            stored.values.insert(key.into(), value);
            Ok(true)
        })
    }

    async fn value(&self, id: SessionId, key: &str) -> Result<Option<Bytes>, Error> {
        Ok(self.sessions.lock().get(&id, None).and_then(|stored| stored.values.get(key).cloned()))
    }

    async fn delete(&self, id: SessionId) -> Result<(), Error> {
        self.sessions.lock().remove(&id);
        Ok(())
    }

    async fn secret(
        &self,
        name: &str,
        candidate: [u8; 32],
        ttl: Duration,
    ) -> Result<[u8; 32], Error> {
        let name = name.to_owned();
        let mut secrets = self.secrets.lock();
        let secret = secrets.get(&name, None).map_or(candidate, |secret| *secret);
        secrets.insert(name, secret, ttl);
        Ok(secret)
    }
}
