//! Starts the servers under test, and the third-party programs that test them.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;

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
    _process: Child,
}

impl Node {
    /// Starts a [`server`], and waits until it is ready.
    pub async fn start(server: &mut Command) -> Self {
        let addr = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
        let mut process = server.env("MCPCAST_LISTEN", addr.to_string()).spawn().unwrap();
        follow_log(&mut process);
        let node = Self { addr, _process: process };
        let probe = || async { reqwest::get(node.url("/readyz")).await?.error_for_status() };
        eventually("the node is ready", probe).await;
        node
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.addr)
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
