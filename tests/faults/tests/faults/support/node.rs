use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use mcpcast_testkit::{eventually, free_port};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{RawClient, SourceOfTruth};

/// A `fault-node` process, which keeps its address through restarts.
pub struct Node {
    pub addr: SocketAddr,
    pub client: RawClient,
    settings: Value,
    child: Mutex<Option<Child>>,
}

impl Node {
    /// Starts a node and waits until it is ready.
    pub async fn start(redis: &str, truth: &SourceOfTruth, settings: &Value) -> Self {
        let node = Self::spawn(redis, truth, settings);
        node.ready().await;
        node
    }

    /// Starts a node without waiting for it.
    pub fn spawn(redis: &str, truth: &SourceOfTruth, settings: &Value) -> Self {
        let addr = SocketAddr::from(([127, 0, 0, 1], free_port()));
        let mut settings = settings.clone();
        settings["listen"] = json!(addr);
        settings["redis"] = json!(redis);
        settings["versions"] = json!(truth.folder());
        let node = Self { addr, client: RawClient::to([addr]), settings, child: None.into() };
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

    pub async fn restart(&self) {
        self.kill();
        self.launch();
        self.ready().await;
    }

    /// Returns its resident memory without the program's code. The kernel may evict code, which
    /// could hide a leak.
    pub fn memory_kib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status
            .split_whitespace()
            .skip_while(|word| *word != "RssAnon:")
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    }

    fn pid(&self) -> u32 {
        self.child.lock().as_ref().expect("a running node").id()
    }

    fn launch(&self) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fault-node"));
        command.arg(self.settings.to_string()).stdin(Stdio::piped());
        *self.child.lock() = Some(command.spawn().unwrap());
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}
