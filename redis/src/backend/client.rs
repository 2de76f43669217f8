//! Sends each command to the primary for its key, within a time limit.

use std::{sync::Arc, time::Duration};

use redis::{FromRedisValue, PushInfo, ToRedisArgs};
use tokio::time::{Instant, sleep, timeout_at};

use super::{Connection, Script, backoff};
use crate::{Error, Redis, endpoint::Endpoint, router::Router, settings::Topology};

/// The longest that any operation takes. It leaves a server time to answer 503 within 2 s.
const TIME_LIMIT: Duration = Duration::from_millis(1200);

/// The longest pause before a redirected operation is tried again.
const MAX_RETRY_DELAY: Duration = Duration::from_millis(150);

const NO_ARGUMENTS: &[&str] = &[];

/// Does nothing. A Cluster member redirects it unless it is the primary for the key.
static LOCATE: Script = Script::new("#!lua flags=allow-oom\nreturn 1");

/// Runs commands on a [`Redis`] deployment. Clones are cheap, and share their connections.
#[derive(Clone, Debug)]
pub struct Client {
    redis: Redis,
}

impl Client {
    /// Creates a client that uses the connections and the prefix of `redis`.
    pub fn new(redis: Redis) -> Self {
        Self { redis }
    }

    /// Returns the prefix of every key and channel.
    pub fn prefix(&self) -> &str {
        self.redis.prefix()
    }

    /// Returns the database number.
    pub fn database(&self) -> i64 {
        self.router().settings().login.db()
    }

    /// Returns whether keys are routed by hash slot, so that a command can use only one slot.
    ///
    /// A server behind a single address may have that limit even if this returns `false`.
    pub fn is_cluster(&self) -> bool {
        *self.router().topology() == Topology::Cluster
    }

    /// Returns whether to use sharded pub/sub. Only the URL decides, so that all nodes agree.
    pub fn shards_channels(&self) -> bool {
        self.router().settings().topology == Topology::Cluster
    }

    /// Returns whether a replica is known to exist, so that for a while there may be two primaries.
    pub fn has_replicas(&self) -> bool {
        self.router().has_replicas()
    }

    /// Runs `operation` on the primary for `key`, or fails within 1.2 s.
    ///
    /// The operation is repeated only after a redirection, which means that it was not executed.
    pub async fn run<T, F>(
        &self,
        key: &str,
        operation: impl Fn(Connection) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let router = self.router();
        let deadline = Instant::now() + TIME_LIMIT;
        let mut pauses = backoff(MAX_RETRY_DELAY);
        let mut ask_target: Option<Arc<Endpoint>> = None;
        let mut is_retry = false;
        loop {
            let asking = ask_target.is_some();
            let endpoint = match ask_target.take() {
                Some(endpoint) => endpoint,
                None => router.primary(key, deadline).await?,
            };
            let attempt = endpoint.run(deadline, |mut connection| {
                connection.asking = asking;
                operation(connection)
            });
            let error = match attempt.await {
                Err(error) if error.is_redirection() => error,
                result => return result,
            };
            if error.names_cluster_member() {
                router.follow_cluster();
            }
            if !asking && let Some((host, port)) = error.ask_target() {
                ask_target = Some(router.endpoint(&endpoint.address().resolve_peer(host, port)));
                continue;
            }
            // A single address that leads to a replica twice will not change within the time limit.
            if *router.topology() == Topology::Single && is_retry {
                return Err(error);
            }
            is_retry = true;
            let pause = pauses.next().unwrap_or(MAX_RETRY_DELAY);
            if Instant::now() + 2 * pause > deadline {
                return Err(error);
            }
            // The next attempt connects to a single address again, which checks where it leads.
            if *router.topology() != Topology::Single {
                router.refresh(deadline).await?;
            }
            if Arc::ptr_eq(&endpoint, &router.primary(key, deadline).await?) {
                sleep(pause.min(deadline.saturating_duration_since(Instant::now()))).await;
            }
        }
    }

    /// Runs a script on the primary for the first of `keys`, which must not be empty.
    pub async fn eval<T: FromRedisValue>(
        &self,
        script: &Script,
        keys: &[&str],
        arguments: impl ToRedisArgs,
    ) -> Result<T, Error> {
        let arguments = &arguments;
        let call = |mut connection: Connection| async move {
            connection.eval(script, keys, arguments).await
        };
        self.run(keys[0], call).await
    }

    /// Runs `lookup`. If it finds nothing, asks who the primary is now and runs it again.
    ///
    /// A replaced primary lacks the latest writes, so it may wrongly report a key as missing.
    pub async fn confirm_missing<T, F>(&self, lookup: impl Fn() -> F) -> Result<Option<T>, Error>
    where
        F: Future<Output = Result<Option<T>, Error>>,
    {
        let found = lookup().await?;
        if found.is_some() || !self.has_replicas() {
            return Ok(found);
        }
        Box::pin(self.router().refresh(Instant::now() + TIME_LIMIT)).await?;
        lookup().await
    }

    /// Opens an unshared connection to the primary for `key`, or fails within 1.2 s.
    ///
    /// `on_push` is called for each push in order, before any later reply is returned.
    pub async fn connect_dedicated(
        &self,
        key: &str,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<Connection, Error> {
        let deadline = Instant::now() + TIME_LIMIT;
        let on_push = Arc::new(on_push);
        let connect = || async {
            let on_push = on_push.clone();
            let primary = self.router().primary(key, deadline).await?;
            primary.connect_dedicated(deadline, move |push| on_push(push)).await
        };
        let mut connection = connect().await?;
        if connection.is_cluster_member && !self.is_cluster() {
            let located =
                timeout_at(deadline, connection.eval::<()>(&LOCATE, &[key], NO_ARGUMENTS)).await;
            match located.unwrap_or_else(|_| Err(connection.timeout_error())) {
                Err(error) if error.names_cluster_member() => {
                    self.router().follow_cluster();
                    return connect().await;
                }
                result => result?,
            }
        }
        Ok(connection)
    }

    /// Returns whether `connection` leads to the primary for `key`, as of the latest refresh.
    pub async fn is_primary(&self, key: &str, connection: &Connection) -> bool {
        let primary = self.router().primary(key, Instant::now() + TIME_LIMIT).await;
        primary.is_ok_and(|endpoint| endpoint.is_reached_by(connection))
    }

    fn router(&self) -> &Arc<Router> {
        &self.redis.router
    }
}
