//! Sessions on Redis: one hash each, changed only by scripts.
//!
//! Every script is declared as one that may write, so a replica refuses it rather than answering
//! from old data.

mod ledger;
mod loader;
pub(crate) mod record;
mod rollback;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use mcpcast_redis::{
    Redis,
    backend::{Batcher, Client, Connection, Script, escape},
};
use redis::{FromRedisValue, ToRedisArgs};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

use self::{
    ledger::{BYTES_FIELD, Ledger},
    loader::{LoadRequest, Loader},
    rollback::{RollbackWatch, VERIFY_TIME, changes_field},
};
use crate::{
    Error, Session, SessionId, SessionStore, Snapshot, Subscription, UpdateError,
    budget::{FIELD_BYTES, Owner, session_cost, subscription_cost, value_cost},
    redis_support::{optional_argument, ttl_millis},
};

static CREATE: Script = Script::new(include_str!("lua/create.lua"));
static SECRET: Script = Script::new(include_str!("lua/secret.lua"));

/// For actions that make a session grow. Redis refuses it while it is out of memory.
static ACTION: Script = Script::new(concat!("#!lua\n", include_str!("lua/session.lua")));

/// The same script for all other actions, which must work while Redis is out of memory.
static ACTION_ALLOW_OOM: Script =
    Script::new(concat!("#!lua flags=allow-oom\n", include_str!("lua/session.lua")));

// These are the results with which `session.lua` declines an update.
const CONFLICT: i64 = -1;
const LIMIT_REACHED: i64 = -2;

/// Sessions shared by every node that uses the same Redis and prefix. Clones are cheap.
#[derive(Clone, Debug)]
pub struct RedisSessionStore {
    client: Client,
    loader: Batcher<Loader>,
    rollback_watch: Arc<RollbackWatch>,
    ledger: Arc<Ledger>,
}

/// What the `snapshot` action returns: the stream's number, the subscriptions, the keys of the
/// values, and whether the session may have come from another Redis process.
type StoredSnapshot = (u64, Vec<(String, String, String)>, Vec<String>, bool);

/// The answer of `session.lua` about a session that exists.
struct ActionReply<T> {
    version: u64,
    result: Option<T>,
    /// By how many bytes the session has grown. It is negative if it has shrunk.
    growth: isize,
    connected_at: Instant,
}

fn session_key(client: &Client, id: SessionId) -> String {
    [client.prefix(), ":session:", id.encode(&mut [0; 36])].concat()
}

impl RedisSessionStore {
    /// Creates a store that connects when it is first used.
    pub fn new(redis: Redis) -> Self {
        let client = Client::new(redis);
        Self {
            loader: Batcher::new(Loader::new(client.clone())),
            rollback_watch: Arc::new(RollbackWatch::new(client.clone())),
            ledger: Ledger::new(client.clone(), None),
            client,
        }
    }

    /// Sets what all sessions may hold together. The default is two fifths of Redis's `maxmemory`,
    /// or 256 MiB where it reports none.
    #[must_use]
    pub fn with_budget(self, bytes: usize) -> Self {
        Self { ledger: Ledger::new(self.client.clone(), Some(bytes)), ..self }
    }

    fn key(&self, id: SessionId) -> String {
        session_key(&self.client, id)
    }

    /// Runs an action of `session.lua`. Returns `None` if there is no such session, or if the
    /// action's own result is nil.
    async fn run_action<T: FromRedisValue>(
        &self,
        script: &Script,
        id: SessionId,
        action: impl ToRedisArgs,
    ) -> Result<Option<T>, Error> {
        Ok(self.action_reply(script, id, action).await?.and_then(|reply| reply.result))
    }

    /// Runs an action of `session.lua`, unless this node knows that the session has lost changes.
    async fn action_reply<T: FromRedisValue>(
        &self,
        script: &Script,
        id: SessionId,
        action: impl ToRedisArgs,
    ) -> Result<Option<ActionReply<T>>, Error> {
        let key = &self.key(id);
        let action = &action;
        let call = |mut connection: Connection| async move {
            self.rollback_watch.verify(&mut connection, id).await?;
            let arguments = (changes_field(connection.run_id()), action);
            let Some((version, result, changes, growth)) =
                connection.eval(script, &[key], arguments).await?
            else {
                return Ok(None);
            };
            self.rollback_watch.record(id, connection.run_id(), changes);
            Ok(Some(ActionReply { version, result, growth, connected_at: connection.opened_at() }))
        };
        match self.client.confirm_missing(|| self.client.run(key, call)).await? {
            Some(reply) if reply.version != record::VERSION => Err(Error::Version(reply.version)),
            reply => Ok(reply),
        }
    }

    /// Reads a snapshot. Just after a restart or a failover, it first lets the other nodes verify
    /// the session, since a stream that begins without a subscription would stay silent.
    async fn verified_snapshot(&self, id: SessionId) -> Result<Option<StoredSnapshot>, Error> {
        let reply = self.action_reply(&ACTION_ALLOW_OOM, id, "snapshot").await?;
        let Some(ActionReply { result, connected_at, .. }) = reply else { return Ok(None) };
        let is_inherited = matches!(result, Some((_, _, _, true)));
        if !is_inherited || connected_at.elapsed() >= VERIFY_TIME {
            return Ok(result);
        }
        sleep_until(connected_at + VERIFY_TIME).await;
        self.run_action(&ACTION_ALLOW_OOM, id, "snapshot").await
    }

    /// Runs an action that changes the session, and returns its result. The session's owner is
    /// first charged `most_growth`, and then refunded whatever the action did not use or has freed.
    async fn update(
        &self,
        id: SessionId,
        most_growth: usize,
        action: impl ToRedisArgs,
    ) -> Result<i64, UpdateError> {
        let mut script = &ACTION_ALLOW_OOM;
        if most_growth > 0 {
            script = &ACTION;
            self.charge(id, most_growth).await?;
        }
        let Some(ActionReply { result: Some(result), growth, .. }) =
            self.action_reply(script, id, action).await?
        else {
            self.ledger.remove(id).await;
            return Err(UpdateError::SessionGone);
        };
        self.ledger.refund(id, most_growth.saturating_sub_signed(growth)).await;
        if result == LIMIT_REACHED { Err(UpdateError::LimitReached) } else { Ok(result) }
    }

    async fn charge(&self, id: SessionId, bytes: usize) -> Result<(), UpdateError> {
        if !self.ledger.charge(id, bytes, None).await? {
            // The session began on a 0.1 node, or Redis has lost the ledger.
            let session = self.load(id, None).await?.ok_or(UpdateError::SessionGone)?;
            let bytes = session_cost(&session) + bytes;
            self.ledger.charge(id, bytes, Some(&Owner::of(&session))).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl SessionStore for RedisSessionStore {
    async fn create(&self, id: SessionId, session: &Session, idle: Duration) -> Result<(), Error> {
        let key = &self.key(id);
        let record = &record::encode(session)?;
        let bytes = session_cost(session);
        self.ledger.charge(id, bytes, Some(&Owner::of(session))).await?;
        let create = |mut connection: Connection| async move {
            let changes = changes_field(connection.run_id());
            let arguments = (record, ttl_millis(idle), changes, BYTES_FIELD, bytes);
            connection.eval(&CREATE, &[key], arguments).await
        };
        Ok(self.client.run(key, create).await?)
    }

    async fn load(&self, id: SessionId, renew: Option<Duration>) -> Result<Option<Session>, Error> {
        let idle_millis = renew.map_or(0, ttl_millis);
        let lookup = || async {
            let (reply, record) = oneshot::channel();
            self.loader.submit(LoadRequest { key: self.key(id), idle_millis, reply });
            record.await.unwrap_or(Err(mcpcast_redis::Error::Abandoned))
        };
        self.client.confirm_missing(lookup).await?.as_deref().map(record::decode).transpose()
    }

    async fn snapshot(&self, id: SessionId) -> Result<Option<Snapshot>, Error> {
        let Some((stream, rows, value_keys, _)) = self.verified_snapshot(id).await? else {
            return Ok(None);
        };
        let subscriptions =
            rows.into_iter().map(|(key, uri, since)| Subscription { key, uri, since }).collect();
        Ok(Some(Snapshot { stream, subscriptions, value_keys }))
    }

    async fn subscribe(
        &self,
        id: SessionId,
        subscription: Subscription,
        limit: usize,
    ) -> Result<(), UpdateError> {
        let Subscription { key, uri, since } = subscription;
        let cost = subscription_cost(&key, &uri, &since);
        self.update(id, cost, ("subscribe", key, uri, since, limit)).await?;
        Ok(())
    }

    async fn unsubscribe(&self, id: SessionId, key: &str) -> Result<(), UpdateError> {
        self.update(id, 0, ("unsubscribe", key)).await?;
        Ok(())
    }

    async fn set_protocol(
        &self,
        id: SessionId,
        revision: &str,
        capabilities: &str,
    ) -> Result<(), UpdateError> {
        let action = ("set_fields", "revision", revision, "capabilities", capabilities);
        self.update(id, FIELD_BYTES + capabilities.len(), action).await?;
        Ok(())
    }

    async fn set_log_level(&self, id: SessionId, level: &str) -> Result<(), UpdateError> {
        self.update(id, FIELD_BYTES, ("set_fields", "log_level", level)).await?;
        Ok(())
    }

    async fn open_stream(&self, id: SessionId) -> Result<u64, UpdateError> {
        Ok(self.update(id, 0, "open_stream").await?.unsigned_abs())
    }

    async fn value(&self, id: SessionId, key: &str) -> Result<Option<Bytes>, Error> {
        self.run_action(&ACTION_ALLOW_OOM, id, ("value", key)).await
    }

    async fn swap_value(
        &self,
        id: SessionId,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
        limit: usize,
    ) -> Result<bool, UpdateError> {
        let growth =
            value_cost(key, value.as_deref()).saturating_sub(value_cost(key, expected.as_deref()));
        let action =
            ("swap_value", key, optional_argument(&expected), optional_argument(&value), limit);
        Ok(self.update(id, growth, action).await? != CONFLICT)
    }

    async fn delete(&self, id: SessionId) -> Result<(), Error> {
        self.run_action::<()>(&ACTION_ALLOW_OOM, id, "delete").await?;
        self.rollback_watch.forget(id);
        self.ledger.remove(id).await;
        Ok(())
    }

    async fn secret(
        &self,
        name: &str,
        candidate: [u8; 32],
        ttl: Duration,
    ) -> Result<[u8; 32], Error> {
        let key = format!("{}:secret:{}", self.client.prefix(), escape(name));
        Ok(self.client.eval(&SECRET, &[&key], (&candidate[..], ttl_millis(ttl))).await?)
    }
}
