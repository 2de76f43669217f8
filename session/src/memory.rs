use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::{
    Error, Session, SessionId, SessionStore, Snapshot, Subscription, UpdateError,
    budget::{Charge, DEFAULT_BUDGET, MemoryLedger, subscription_cost, value_cost},
    expiring_map::ExpiringMap,
};

/// Sessions within one process. Clones share them.
#[derive(Clone)]
pub struct MemorySessionStore {
    sessions: Arc<Mutex<ExpiringMap<SessionId, StoredSession>>>,
    secrets: Arc<Mutex<ExpiringMap<String, [u8; 32]>>>,
    ledger: Arc<Mutex<MemoryLedger>>,
    capacity: usize,
}

struct StoredSession {
    session: Session,
    stream: u64,
    subscriptions: HashMap<String, Subscription>,
    values: HashMap<String, Bytes>,
    charge: Charge,
}

impl MemorySessionStore {
    /// Creates a store for up to 100,000 live sessions.
    pub fn new() -> Self {
        Self::with_capacity(100_000)
    }

    /// Creates a store for up to `capacity` live sessions. Beyond that, `create` fails with
    /// [`Error::Full`].
    pub fn with_capacity(capacity: usize) -> Self {
        let ledger = MemoryLedger::new(DEFAULT_BUDGET);
        Self { sessions: Arc::default(), secrets: Arc::default(), ledger, capacity }
    }

    /// Sets what all sessions may hold together, which is 256 MiB by default.
    #[must_use]
    pub fn with_budget(self, bytes: usize) -> Self {
        Self { ledger: MemoryLedger::new(bytes), ..self }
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
        let stored = StoredSession {
            session: session.clone(),
            stream: 0,
            subscriptions: HashMap::new(),
            values: HashMap::new(),
            charge: Charge::new(self.ledger.clone(), session)?,
        };
        sessions.insert(id, stored, idle);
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
                stored.charge.replace(existing.uri.len(), subscription.uri.len())?;
                existing.uri = subscription.uri;
            } else if stored.subscriptions.len() >= limit {
                return Err(UpdateError::LimitReached);
            } else {
                let Subscription { key, uri, since } = &subscription;
                stored.charge.replace(0, subscription_cost(key, uri, since))?;
                stored.subscriptions.insert(subscription.key.clone(), subscription);
            }
            Ok(())
        })
    }

    async fn unsubscribe(&self, id: SessionId, key: &str) -> Result<(), UpdateError> {
        self.update(id, |stored| {
            if let Some(Subscription { uri, since, .. }) = stored.subscriptions.remove(key) {
                stored.charge.release(subscription_cost(key, &uri, &since));
            }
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
            stored.charge.replace(stored.session.capabilities.len(), capabilities.len())?;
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
            if expected.is_none() && value.is_some() && stored.values.len() >= limit {
                return Err(UpdateError::LimitReached);
            }
            let old_cost = value_cost(key, expected.as_deref());
            stored.charge.replace(old_cost, value_cost(key, value.as_deref()))?;
            match value {
                Some(value) => stored.values.insert(key.into(), value),
                None => stored.values.remove(key),
            };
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
