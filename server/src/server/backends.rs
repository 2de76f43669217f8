//! Choosing the hub and the stores.

use std::sync::Arc;

use mcpcast_hub::{Hub, MemoryHub};
use mcpcast_session::{KeyValueStore, MemoryKeyValueStore, MemorySessionStore, SessionStore};

use crate::admission::Limits;
use crate::catalog::BuildError;

/// What the builder was told about backends.
#[derive(Default)]
pub(super) struct BackendSettings {
    pub(super) hub: Option<Arc<dyn Hub>>,
    pub(super) session_store: Option<Arc<dyn SessionStore>>,
    pub(super) key_value_store: Option<Arc<dyn KeyValueStore>>,
    #[cfg(feature = "redis")]
    pub(super) redis_url: Option<String>,
    #[cfg(feature = "redis")]
    pub(super) redis_prefix: Option<String>,
}

pub(super) struct Backends {
    pub(super) hub: Arc<dyn Hub>,
    pub(super) session_store: Arc<dyn SessionStore>,
    pub(super) key_value_store: Arc<dyn KeyValueStore>,
}

impl BackendSettings {
    /// A backend that was not given is made on Redis if there is a URL, and in memory otherwise.
    pub(super) fn open(self, limits: &Limits) -> Result<Backends, BuildError> {
        let hub_limits =
            mcpcast_hub::Limits { message_bytes: limits.hub_message_bytes, ..Default::default() };
        let defaults = match self.on_redis(hub_limits, limits.session_bytes)? {
            Some(on_redis) => on_redis,
            None if self.hub.is_some() && self.session_store.is_none() => {
                let reason = "nodes that share a hub must share sessions too: also give a \
                              `session_store`, which for a single node can be a `MemorySessionStore`";
                return Err(BuildError::invalid("hub", reason));
            }
            None => Backends {
                hub: Arc::new(MemoryHub::new().with_limits(hub_limits)),
                session_store: Arc::new(memory_sessions(limits)),
                key_value_store: Arc::new(MemoryKeyValueStore::new()),
            },
        };
        Ok(Backends {
            hub: self.hub.unwrap_or(defaults.hub),
            session_store: self.session_store.unwrap_or(defaults.session_store),
            key_value_store: self.key_value_store.unwrap_or(defaults.key_value_store),
        })
    }

    #[cfg(feature = "redis")]
    fn on_redis(
        &self,
        hub_limits: mcpcast_hub::Limits,
        session_bytes: Option<usize>,
    ) -> Result<Option<Backends>, BuildError> {
        use mcpcast_hub::{Redis, RedisHub};
        use mcpcast_session::{RedisKeyValueStore, RedisSessionStore};

        let Some(url) = &self.redis_url else {
            return match self.redis_prefix {
                Some(_) => {
                    Err(BuildError::invalid("redis_prefix", "it has no effect without `redis`"))
                }
                None => Ok(None),
            };
        };
        let mut redis = Redis::new(url)?;
        if let Some(prefix) = &self.redis_prefix {
            redis = redis.with_prefix(prefix)?;
        }
        let mut sessions = RedisSessionStore::new(redis.clone());
        if let Some(bytes) = session_bytes {
            sessions = sessions.with_budget(bytes);
        }
        Ok(Some(Backends {
            hub: Arc::new(RedisHub::new(redis.clone()).with_limits(hub_limits)),
            session_store: Arc::new(sessions),
            key_value_store: Arc::new(RedisKeyValueStore::new(redis)),
        }))
    }

    #[cfg(not(feature = "redis"))]
    #[expect(clippy::unused_self, reason = "without the feature there is no URL to look at")]
    fn on_redis(
        &self,
        _: mcpcast_hub::Limits,
        _: Option<usize>,
    ) -> Result<Option<Backends>, BuildError> {
        Ok(None)
    }
}

fn memory_sessions(limits: &Limits) -> MemorySessionStore {
    let store = MemorySessionStore::with_capacity(limits.memory_sessions);
    match limits.session_bytes {
        Some(bytes) => store.with_budget(bytes),
        None => store,
    }
}
