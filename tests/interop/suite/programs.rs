//! Starts the servers under test, and the third-party programs that test them.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;

use mcpcast::Revision;
use mcpcast_testkit::{Redis, RoundRobin, built_program, eventually, free_port};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

pub const SETUP_HINT: &str = "`tests/run` builds and installs all that these tests need";

/// A command that runs in this package's folder, and ends with the test.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(env!("CARGO_MANIFEST_DIR")).kill_on_drop(true);
    command
}

/// A command for a server that Cargo built, with none of the developer's own settings.
pub fn server(name: &str) -> Command {
    let mut server = command(built_program(name));
    server.env_clear().stderr(Stdio::piped());
    server
}

/// Starts a script in `clients/`. `target` is a transport, followed by its arguments.
pub fn start_client(interpreter: &str, path: &str, revision: Revision, target: &[&str]) -> Child {
    let mut script = command(interpreter);
    script.args([path, revision.as_str()]).args(target).env("PYTHONUTF8", "1");
    script.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    script.spawn().expect(SETUP_HINT)
}

/// Adds a process's standard error to the test's captured output, and returns all of it at the end.
pub fn follow_log(process: &mut Child) -> JoinHandle<String> {
    let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
    tokio::spawn(async move {
        let mut log = String::new();
        while let Ok(Some(line)) = lines.next_line().await {
            eprintln!("{line}");
            log += &line;
        }
        log
    })
}

/// One server process.
pub struct Node {
    addr: SocketAddr,
    metrics_addr: SocketAddr,
    _process: Child,
}

impl Node {
    /// Starts a [`server`], and waits until it is ready.
    pub async fn start(server: &mut Command) -> Self {
        let addr = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
        let metrics_addr = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
        server.env("MCPCAST_METRICS_LISTEN", metrics_addr.to_string());
        let mut process = server.env("MCPCAST_LISTEN", addr.to_string()).spawn().unwrap();
        follow_log(&mut process);
        let node = Self { addr, metrics_addr, _process: process };
        let probe = || async { reqwest::get(node.url("/readyz")).await?.error_for_status() };
        eventually("the node is ready", probe).await;
        node
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.addr)
    }

    /// Counts the URIs that clients subscribe to or wait for. Only `mcpcast` itself reports this.
    pub async fn subscriptions(&self) -> u64 {
        let url = format!("http://{}/metrics", self.metrics_addr);
        let metrics = reqwest::get(url).await.unwrap().text().await.unwrap();
        let gauge = metrics.lines().find(|line| line.starts_with("mcpcast_subscriptions")).unwrap();
        gauge.rsplit(' ').next().unwrap().parse().unwrap()
    }
}

/// Three nodes on one Redis, behind a proxy that sends each request to the next.
pub struct Cluster {
    pub nodes: Vec<Node>,
    proxy: RoundRobin,
    redis: Redis,
}

impl Cluster {
    /// Starts only the proxy and Redis. They come first, since the nodes' settings name them.
    pub async fn empty() -> Self {
        Self { nodes: Vec::new(), proxy: RoundRobin::start([]).await, redis: Redis::start().await }
    }

    pub async fn start_nodes(&mut self, server: &mut Command) {
        for _ in 0..3 {
            self.nodes.push(Node::start(server).await);
        }
        self.proxy.set_nodes(self.nodes.iter().map(|node| node.addr));
    }

    pub fn url(&self, path: &str) -> String {
        self.proxy.url() + path
    }

    pub fn redis_url(&self) -> String {
        self.redis.url()
    }
}
