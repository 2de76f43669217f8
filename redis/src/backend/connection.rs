use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use redis::{
    AsyncConnectionConfig, Cmd, FromRedisValue, InfoDict, PushInfo, PushKind, RedisConnectionInfo,
    RedisError, ToRedisArgs, Value, aio::MultiplexedConnection,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinHandle,
    time::Instant,
};

use super::Script;
use crate::Error;

/// A multiplexed connection to one Redis process. It sets no time limits of its own, and closes
/// when its last clone is dropped.
#[derive(Clone, Debug)]
pub struct Connection {
    multiplexed: MultiplexedConnection,
    driver: Arc<Driver>,
    address: Arc<str>,
    run_id: Arc<str>,
    opened_at: Instant,
    /// Whether the server is in Cluster mode, where it may own only some of the keys.
    pub(crate) is_cluster_member: bool,
    /// Whether the server has or had a replica, or was one.
    pub(crate) is_replicated: bool,
    /// Whether each command is preceded by `ASKING`, as the new owner of a moving slot requires.
    pub(crate) asking: bool,
}

/// The task that reads and writes the socket. Dropping this ends the task.
#[derive(Debug)]
struct Driver {
    task: JoinHandle<()>,
    disconnected: Arc<AtomicBool>,
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Connection {
    /// Logs in on `stream`, and learns which Redis process is at the other end.
    pub(crate) async fn start(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        address: &Arc<str>,
        login: &RedisConnectionInfo,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let disconnected = Arc::new(AtomicBool::new(false));
        let config = AsyncConnectionConfig::new()
            .set_response_timeout(None)
            .set_pipeline_buffer_size(1024)
            .set_push_sender({
                let disconnected = disconnected.clone();
                move |push: PushInfo| {
                    if push.kind == PushKind::Disconnection {
                        disconnected.store(true, Ordering::Relaxed);
                    }
                    on_push(push);
                    Ok::<_, ()>(())
                }
            });
        let (multiplexed, io) = MultiplexedConnection::new_with_config(login, stream, config)
            .await
            .map_err(|error| Error::command(address, error))?;
        let mut connection = Self {
            multiplexed,
            driver: Arc::new(Driver { task: tokio::spawn(io), disconnected }),
            address: address.clone(),
            run_id: address.clone(),
            opened_at: Instant::now(),
            is_cluster_member: false,
            is_replicated: false,
            asking: false,
        };

        let info: InfoDict = connection.query(&redis::cmd("INFO")).await?;
        let major_version = |version: String| version.split('.').next()?.parse::<u32>().ok();
        if let Some(major @ ..7) = info.get("redis_version").and_then(major_version) {
            let reason = format!("the server is Redis {major}, but mcpcast needs 7 or later");
            return Err(Error::Setting(reason));
        }
        if let Some(run_id) = info.get::<String>("run_id") {
            connection.run_id = run_id.into();
        }
        let is_positive = |field| info.get::<u64>(field).is_some_and(|number| number > 0);
        connection.is_cluster_member = is_positive("cluster_enabled");
        connection.is_replicated =
            is_positive("connected_slaves") || is_positive("repl_backlog_active");
        Ok(connection)
    }

    /// Returns when the connection was made.
    pub fn opened_at(&self) -> Instant {
        self.opened_at
    }

    /// Returns the id of the Redis process, which differs after a restart or a failover. For a
    /// server that reports none, it is the address.
    pub fn run_id(&self) -> &Arc<str> {
        &self.run_id
    }

    /// Sends one command.
    pub async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Error> {
        let reply = self.send(command).await.and_then(Value::extract_error);
        let reply = reply.map_err(|error| Error::command(&self.address, error))?;
        T::from_redis_value(reply).map_err(|error| Error::command(&self.address, error))
    }

    /// Runs a script.
    pub async fn eval<T: FromRedisValue>(
        &mut self,
        script: &Script,
        keys: &[impl ToRedisArgs],
        arguments: impl ToRedisArgs,
    ) -> Result<T, Error> {
        let call = |name, script: &str| {
            let mut command = redis::cmd(name);
            command.arg(script).arg(keys.len()).arg(keys).arg(&arguments);
            command
        };
        match self.query(&call("EVALSHA", script.hash())).await {
            Err(error) if error.code() == Some("NOSCRIPT") => {
                self.query(&call("EVAL", script.source())).await
            }
            reply => reply,
        }
    }

    /// Subscribes a [dedicated](super::Client::connect_dedicated) connection to a channel.
    pub async fn subscribe(&mut self, channel: &str, sharded: bool) -> Result<(), Error> {
        let name = if sharded { "SSUBSCRIBE" } else { "SUBSCRIBE" };
        self.query::<Value>(redis::cmd(name).arg(channel)).await?;
        Ok(())
    }

    /// Returns the error for a caller whose time limit has passed.
    pub fn timeout_error(&self) -> Error {
        Error::Timeout { address: self.address.clone() }
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    /// Returns whether the server closed the connection, or the runtime that drove it shut down.
    pub(crate) fn is_closed(&self) -> bool {
        self.driver.disconnected.load(Ordering::Relaxed) || self.driver.task.is_finished()
    }

    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.driver, &other.driver)
    }

    async fn send(&mut self, command: &Cmd) -> Result<Value, RedisError> {
        if !self.asking {
            return self.multiplexed.send_packed_command(command).await;
        }
        let mut pipeline = redis::pipe();
        pipeline.cmd("ASKING").add_command(command.clone());
        let mut replies = self.multiplexed.send_packed_commands(&pipeline, 1, 1).await?;
        Ok(replies.pop().unwrap_or(Value::Nil))
    }
}
