use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use mcpcast_testkit::{built_program, eventually, free_port};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{RawClient, Site, SourceOfTruth, status_kib};

/// A `fault-node` or `mcpcast` process, which keeps its address through restarts.
pub struct Node {
    pub addr: SocketAddr,
    pub client: RawClient,
    command: Mutex<Command>,
    child: Mutex<Option<Child>>,
}

impl Node {
    /// Starts a `fault-node` and waits until it is ready.
    pub async fn start(redis: &str, truth: &SourceOfTruth, settings: &Value) -> Self {
        let node = Self::spawn(redis, truth, settings);
        node.ready().await;
        node
    }

    /// Starts a `fault-node` without waiting for it.
    pub fn spawn(redis: &str, truth: &SourceOfTruth, settings: &Value) -> Self {
        let addr = free_address();
        let mut settings = settings.clone();
        settings["listen"] = json!(addr);
        settings["redis"] = json!(redis);
        settings["versions"] = json!(truth.folder());
        let mut command = Command::new(built_program("fault-node"));
        command.arg(settings.to_string()).stdin(Stdio::piped());
        Self::from_command(addr, command)
    }

    /// Starts a build of `mcpcast` on `site`, and waits until it is ready. `limits` has keys of the
    /// table `[limits]`.
    pub async fn serve(program: &Path, redis: &str, site: &Site, limits: &Value) -> Self {
        let addr = free_address();
        let mut command = Command::new(program);
        command.args(["serve", "--listen", &addr.to_string(), "--redis", redis, "--config"]);
        command.arg(site.config_file()).env_clear();
        for (key, value) in limits.as_object().expect("a table of limits") {
            command.env(format!("MCPCAST_LIMITS_{}", key.to_uppercase()), value.to_string());
        }
        let node = Self::from_command(addr, command);
        node.ready().await;
        node
    }

    fn from_command(addr: SocketAddr, command: Command) -> Self {
        let client = RawClient::to([addr]);
        let node = Self { addr, client, command: command.into(), child: None.into() };
        node.launch();
        node
    }

    pub async fn is_ready(&self) -> bool {
        self.client.get("/readyz").await.is_ok()
    }

    /// Waits until it is ready and in touch with the hub.
    pub async fn ready(&self) {
        eventually("the node is ready", || async { self.hub().await == "connected" }).await;
    }

    /// Returns what `/readyz` says of the hub, or null unless the node is ready.
    pub async fn hub(&self) -> Value {
        let Ok(response) = self.client.get("/readyz").await else { return Value::Null };
        response.json::<Value>().await.unwrap_or_default()["hub"].take()
    }

    /// Sends `SIGKILL`.
    pub fn kill(&self) {
        if let Some(mut child) = self.child.lock().take() {
            // It may have exited already.
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Sends `SIGTERM`, and waits for it to exit with 0.
    pub async fn drain(&self) {
        let signal = format!("kill -TERM {}", self.pid());
        assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
        let exit = || async { self.child.lock().as_mut().unwrap().try_wait().unwrap() };
        let status = eventually("the node exits", exit).await;
        assert!(status.success(), "a drained node ended with {status}");
    }

    pub async fn drain_and_restart(&self) {
        self.drain().await;
        self.restart().await;
    }

    pub async fn restart(&self) {
        self.kill();
        self.launch();
        self.ready().await;
    }

    /// Returns its resident memory without the program's code. The kernel may evict code, which
    /// could hide a leak.
    pub fn memory_kib(&self) -> u64 {
        status_kib(self.pid(), "RssAnon:")
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().as_ref().expect("a running node").id()
    }

    fn launch(&self) {
        *self.child.lock() = Some(self.command.lock().spawn().unwrap());
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}

fn free_address() -> SocketAddr {
    SocketAddr::from(([127, 0, 0, 1], free_port()))
}
