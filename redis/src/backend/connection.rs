use std::sync::{Arc, OnceLock};

use redis::{
    Cmd, FromRedisValue, InfoDict, RedisError, ToRedisArgs, Value, aio::MultiplexedConnection,
};

use crate::Error;

/// A Lua script, sent in full only when the server does not have it.
#[derive(Debug)]
pub struct Script {
    source: &'static str,
    hash: OnceLock<String>,
}

impl Script {
    /// Wraps the script's text.
    pub const fn new(source: &'static str) -> Self {
        Self { source, hash: OnceLock::new() }
    }

    fn hash(&self) -> &str {
        self.hash.get_or_init(|| redis::Script::new(self.source).get_hash().into())
    }
}

/// A multiplexed connection to one Redis process. It sets no time limits of its own.
#[derive(Clone, Debug)]
pub struct Connection {
    link: MultiplexedConnection,
    address: Arc<str>,
    process: Arc<str>,
    /// Commands follow an `ASK` redirection, to the new owner of a slot that is still moving.
    pub(crate) asking: bool,
}

impl Connection {
    /// Learns which process is at the other end of `link`.
    pub(crate) async fn identify(
        link: MultiplexedConnection,
        address: Arc<str>,
    ) -> Result<Self, Error> {
        let mut connection = Self { link, process: address.clone(), address, asking: false };
        let info: InfoDict = connection.query(redis::cmd("INFO").arg("server")).await?;
        let major = |version: String| version.split('.').next()?.parse::<u32>().ok();
        if let Some(major @ ..7) = info.get("redis_version").and_then(major) {
            let reason = format!("the server is Redis {major}, but mcpcast needs 7 or later");
            return Err(Error::Setting(reason));
        }
        if let Some(process) = info.get::<String>("run_id") {
            connection.process = process.into();
        }
        Ok(connection)
    }

    /// Names the Redis process: it differs after a restart or a failover.
    pub fn process(&self) -> &Arc<str> {
        &self.process
    }

    /// Sends one command.
    pub async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Error> {
        let reply = self.send(command).await.and_then(Value::extract_error);
        let reply = reply.and_then(|reply| Ok(T::from_redis_value(reply)?));
        reply.map_err(|source| Error::command(&self.address, source))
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
                self.query(&call("EVAL", script.source)).await
            }
            reply => reply,
        }
    }

    /// Subscribes a [dedicated](super::Client::connect_dedicated) connection to a channel.
    pub async fn subscribe(&mut self, channel: &str, sharded: bool) -> Result<(), Error> {
        let name = if sharded { "SSUBSCRIBE" } else { "SUBSCRIBE" };
        self.query::<Value>(redis::cmd(name).arg(channel)).await.map(drop)
    }

    /// The error for a caller whose own time limit has passed.
    pub fn timed_out(&self) -> Error {
        Error::Timeout { address: self.address.clone() }
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    /// Whether both are clones of one connection.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.process, &other.process)
    }

    async fn send(&mut self, command: &Cmd) -> Result<Value, RedisError> {
        if !self.asking {
            return self.link.send_packed_command(command).await;
        }
        let mut pair = redis::pipe();
        pair.cmd("ASKING").add_command(command.clone());
        let mut replies = self.link.send_packed_commands(&pair, 1, 1).await?;
        Ok(replies.pop().unwrap_or(Value::Nil))
    }
}
