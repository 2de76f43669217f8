//! Values on Redis: a string for each, and two sorted sets that index a namespace's keys.
//!
//! Every script is declared as one that may write, so a replica refuses it rather than answering
//! from old data.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use mcpcast_redis::{
    Redis,
    backend::{Client, Script, escape},
};

use crate::{
    Error, KeyValueStore,
    redis_support::{optional_argument, ttl_millis},
};

static GET: Script = Script::new("#!lua flags=allow-oom\nreturn redis.call('GET', KEYS[1])");

/// Redis refuses this script while it is out of memory.
static SWAP: Script =
    Script::new(concat!("#!lua\n", include_str!("lua/index.lua"), include_str!("lua/swap.lua")));

/// The same script for a removal, which must work while Redis is out of memory.
static SWAP_ALLOW_OOM: Script = Script::new(concat!(
    "#!lua flags=allow-oom\n",
    include_str!("lua/index.lua"),
    include_str!("lua/swap.lua")
));

static LIST: Script = Script::new(concat!(
    "#!lua flags=allow-oom\n",
    include_str!("lua/index.lua"),
    include_str!("lua/list.lua")
));

/// The format of a stored value, which starts with this number and a space. `swap.lua` writes it.
const VERSION: u64 = 1;

/// The most index entries that one call of `list.lua` examines, so that none blocks Redis for long.
const MAX_KEYS_PER_CALL: usize = 256;

/// A [`KeyValueStore`] shared by every node that uses the same Redis and prefix. Clones are cheap.
///
/// Its ACL user needs `+zadd +zrem +zrange +zscore`, beyond what sessions and the hub need. In a
/// Cluster, each namespace is kept in one hash slot.
#[derive(Clone, Debug)]
pub struct RedisKeyValueStore {
    client: Client,
}

/// The names of one namespace's keys in Redis.
struct NamespaceKeys {
    base: String,
    by_name: String,
    by_expiry: String,
}

impl RedisKeyValueStore {
    /// Creates a store that connects when it is first used.
    pub fn new(redis: Redis) -> Self {
        Self { client: Client::new(redis) }
    }

    fn namespace_keys(&self, namespace: &str) -> NamespaceKeys {
        let base = format!("{}:kv:{{{}}}", self.client.prefix(), escape(namespace));
        NamespaceKeys { by_name: format!("{base}:keys"), by_expiry: format!("{base}:expiry"), base }
    }
}

impl NamespaceKeys {
    fn value(&self, key: &str) -> String {
        format!("{}:value:{}", self.base, escape(key))
    }
}

#[async_trait]
impl KeyValueStore for RedisKeyValueStore {
    async fn get(&self, namespace: &str, key: &str) -> Result<Option<Bytes>, Error> {
        let value_key = self.namespace_keys(namespace).value(key);
        let keys = [value_key.as_str()];
        let no_arguments: &[&str] = &[];
        let lookup = || self.client.eval(&GET, &keys, no_arguments);
        self.client.confirm_missing(lookup).await?.map(decode).transpose()
    }

    async fn compare_and_swap(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
        ttl: Duration,
    ) -> Result<bool, Error> {
        let namespace = self.namespace_keys(namespace);
        let value_key = namespace.value(key);
        let keys = [&*namespace.by_name, &namespace.by_expiry, &value_key];
        let script = if value.is_some() { &SWAP } else { &SWAP_ALLOW_OOM };
        let arguments =
            (key, optional_argument(&expected), optional_argument(&value), ttl_millis(ttl));
        match self.client.eval(script, &keys, arguments).await? {
            (VERSION, swapped) => Ok(swapped),
            (version, _) => Err(Error::Version(version)),
        }
    }

    async fn keys(
        &self,
        namespace: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<String>, Error> {
        let namespace = self.namespace_keys(namespace);
        let keys = [&*namespace.by_name, &namespace.by_expiry];
        let mut after = after.map(String::from);
        let mut page = Vec::new();
        while page.len() < limit {
            // This is `ZRANGE`'s syntax for an exclusive bound, and for no bound.
            let start = after.map_or_else(|| "-".into(), |key| format!("({key}"));
            let arguments = (start, limit - page.len(), MAX_KEYS_PER_CALL);
            let (live, resume_after): (Vec<String>, Option<String>) =
                self.client.eval(&LIST, &keys, arguments).await?;
            page.extend(live);
            after = resume_after;
            if after.is_none() {
                break;
            }
        }
        Ok(page)
    }
}

/// Strips the version from a stored value.
fn decode(stored: Bytes) -> Result<Bytes, Error> {
    let Some(space) = stored.iter().position(|byte| *byte == b' ') else {
        return Err(Error::Version(0));
    };
    let version = str::from_utf8(&stored[..space]).ok().and_then(|text| text.parse().ok());
    match version.unwrap_or(0) {
        VERSION => Ok(stored.slice(space + 1..)),
        other => Err(Error::Version(other)),
    }
}
