use std::{
    fs,
    net::SocketAddr,
    process::{Child, Command, Stdio},
};

use parking_lot::Mutex;
use redis::{
    AsyncConnectionConfig, Cmd, FromRedisValue, RedisResult, Value, aio::MultiplexedConnection,
};
use tempfile::TempDir;

use crate::{Link, eventually, free_port};

/// A `redis-server` process of the test's own.
#[derive(Debug)]
pub struct Redis {
    program: String,
    arguments: Vec<String>,
    port: u16,
    folder: TempDir,
    child: Mutex<Option<Child>>,
}

impl Redis {
    /// Starts a server on a free port, with no persistence.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// Starts a server with more arguments, such as `["--requirepass", "secret"]`.
    pub async fn start_with(arguments: &[&str]) -> Self {
        Self::launch("redis-server", "", arguments).await
    }

    /// Starts a Cluster of one server with every slot, which stands in for a sharded Redis behind
    /// one address.
    pub async fn start_sharded(arguments: &[&str]) -> Self {
        let bus_port = free_port().to_string();
        let cluster = ["--cluster-enabled", "yes", "--cluster-port", &bus_port];
        let redis = Self::start_with(&[&cluster, arguments].concat()).await;
        redis.command(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]).await;
        eventually("the Cluster forms", || async {
            redis.command(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")
        })
        .await;
        redis
    }

    /// Starts a replica of this server, and waits until it has copied it.
    pub async fn start_replica(&self) -> Self {
        let replica = Self::start().await;
        replica.command(&["REPLICAOF", "127.0.0.1", &self.port.to_string()]).await;
        eventually("the replica follows", || replica.is_synced_replica()).await;
        replica
    }

    /// Makes `replica` a primary once it has every write so far. This server is not told.
    pub async fn promote(&self, replica: &Self) {
        self.wait_for_replica(replica).await;
        replica.command(&["REPLICAOF", "NO", "ONE"]).await;
    }

    /// Starts a `valkey-server`.
    pub async fn start_valkey() -> Self {
        Self::launch("valkey-server", "", &[]).await
    }

    pub(crate) async fn launch(program: &str, config: &str, arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        fs::write(folder.path().join("redis.conf"), config).expect("a config file");
        let arguments = arguments.iter().copied().map(String::from).collect();
        let redis = Self {
            program: program.into(),
            arguments,
            port: free_port(),
            folder,
            child: None.into(),
        };
        redis.spawn().await;
        redis
    }

    /// Returns `redis://127.0.0.1:PORT`, with no password.
    pub fn url(&self) -> String {
        format!("redis://{}", self.addr())
    }

    /// Returns the server's address, which stays the same after a restart.
    pub fn addr(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    /// Returns the id of the process, if it is running.
    pub fn pid(&self) -> Option<u32> {
        self.child.lock().as_ref().map(Child::id)
    }

    /// Starts a fault proxy in front of the server.
    pub async fn link(&self) -> Link {
        Link::to(self.addr()).await
    }

    /// Kills the server with `SIGKILL`. Its data is lost, except what [`stop`](Self::stop) saved.
    pub fn kill(&self) {
        if let Some(mut child) = self.child.lock().take() {
            // These calls fail only if the process has already exited.
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Saves the server's data, and then kills it.
    pub async fn stop(&self) {
        self.command(&["SAVE"]).await;
        self.kill();
    }

    /// Starts the server again on the same port, empty. A running server is killed first.
    pub async fn restart(&self) {
        self.kill();
        // There is no such file unless the server has saved.
        let _ = fs::remove_file(self.folder.path().join("dump.rdb"));
        self.spawn().await;
    }

    /// Starts the server again with what it last saved. A running server is
    /// [stopped](Self::stop) first.
    pub async fn restart_with_data(&self) {
        if self.pid().is_some() {
            self.stop().await;
        }
        self.spawn().await;
    }

    /// Runs a command, and returns its reply as text: an array has a line per item.
    pub async fn command(&self, words: &[&str]) -> String {
        self.try_command(words).await.unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }

    /// Like [`command`](Self::command), but a failure is an error rather than a panic.
    pub async fn try_command(&self, words: &[&str]) -> RedisResult<String> {
        self.query(Cmd::new().arg(words)).await.map(|reply| reply_to_text(&reply))
    }

    /// Runs a command with typed arguments and reply.
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        command.query_async(&mut self.connection().await?).await
    }

    /// Returns one field of `INFO`. Note that `connected_clients` counts the asking connection too.
    pub async fn info(&self, field: &str) -> Option<String> {
        let info: redis::InfoDict = self.query(redis::cmd("INFO").arg("everything")).await.ok()?;
        info.get(field)
    }

    /// Opens a connection, logged in with the `--requirepass` argument if there was one.
    pub async fn connection(&self) -> RedisResult<MultiplexedConnection> {
        let password = self.arguments.iter().skip_while(|word| *word != "--requirepass").nth(1);
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(crate::DEADLINE))
            .set_response_timeout(Some(crate::DEADLINE));
        let client = redis::Client::open(self.url())?;
        let mut connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        if let Some(password) = password {
            redis::cmd("AUTH").arg(password).exec_async(&mut connection).await?;
        }
        Ok(connection)
    }

    /// Runs the `ACL SETUSER` command that a page of documentation gives, up to its code fence.
    pub async fn add_documented_user(&self, page: &str) {
        let command = &page[page.find("ACL SETUSER").expect("an ACL command")..];
        let words: Vec<_> = command.split_whitespace().take_while(|word| *word != "```").collect();
        self.command(&words).await;
    }

    /// Returns whether the server is running as a primary.
    pub(crate) async fn is_primary(&self) -> bool {
        self.info("role").await.is_some_and(|role| role == "master")
    }

    /// Returns whether the server is a replica that has finished copying its primary.
    pub(crate) async fn is_synced_replica(&self) -> bool {
        self.info("master_link_status").await.is_some_and(|status| status == "up")
    }

    /// Waits until `replica` has every write so far.
    pub(crate) async fn wait_for_replica(&self, replica: &Self) {
        let offset =
            async |server: &Self| server.info("master_repl_offset").await?.parse::<u64>().ok();
        let written = offset(self).await;
        eventually("the replica catches up", || async { offset(replica).await >= written }).await;
    }

    async fn spawn(&self) {
        let child = Command::new(&self.program)
            .current_dir(self.folder.path())
            .arg("redis.conf")
            .args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--logfile", "log"])
            .args(["--save", "", "--repl-diskless-sync-delay", "0"])
            .args(&self.arguments)
            .stdin(Stdio::null())
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("install {}: {error}", self.program));
        let pid = child.id().to_string();
        *self.child.lock() = Some(child);
        eventually("Redis answers", || async {
            self.assert_running();
            self.try_command(&["PING"]).await.is_ok()
                && self.info("process_id").await.as_ref() == Some(&pid)
        })
        .await;
    }

    fn assert_running(&self) {
        let status = self.child.lock().as_mut().and_then(|child| child.try_wait().ok().flatten());
        if let Some(status) = status {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            panic!("{} ended with {status}:\n{log}", self.program);
        }
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}

fn reply_to_text(reply: &Value) -> String {
    match reply {
        Value::Nil => String::new(),
        Value::Array(items) => items.iter().map(reply_to_text).collect::<Vec<_>>().join("\n"),
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into(),
        other => String::from_redis_value_ref(other).unwrap_or_else(|_| format!("{other:?}")),
    }
}
