//! Runs the binary in a directory of the test's own.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use axum::Router;
use mcpcast::Client;
use mcpcast::client::{Change, ClientError, Event, Interest, Listener};
use mcpcast_testkit::{eventually, within};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

/// A working directory, with an empty `docs` in it.
pub struct Workdir {
    root: TempDir,
}

impl Workdir {
    pub fn new() -> Self {
        let workdir = Self { root: TempDir::new().unwrap() };
        fs::create_dir(workdir.path("docs")).unwrap();
        workdir
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
        self
    }

    pub fn rename(&self, from: &str, to: &str) -> &Self {
        fs::rename(self.path(from), self.path(to)).unwrap();
        self
    }

    pub fn remove_dir(&self, path: &str) -> &Self {
        fs::remove_dir_all(self.path(path)).unwrap();
        self
    }

    /// Makes `path` a link to `target`, replacing it in one step.
    pub fn link(&self, path: &str, target: &str) -> &Self {
        std::os::unix::fs::symlink(target, self.path("new-link")).unwrap();
        self.rename("new-link", path)
    }

    /// A command that runs the binary, with none of the developer's own environment.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpcast"));
        command.args(args).current_dir(&self.root).env_clear().env("HOME", self.root.path());
        command.env("MCPCAST_LISTEN", "127.0.0.1:0").env("MCPCAST_LIMITS_DRAIN_DELAY_MS", "0");
        command
    }

    pub async fn run(&self, args: &[&str]) -> CommandOutput {
        run_to_end(&mut self.command(args)).await
    }

    pub async fn serve(&self, args: &[&str]) -> Node {
        Node::start(self.command(&["serve"]).args(args)).await
    }

    pub async fn serve_config(&self, config: &str) -> Node {
        self.write("mcpcast.toml", config).serve(&[]).await
    }
}

/// What a finished command wrote, and its exit code.
#[derive(Debug)]
pub struct CommandOutput {
    pub code: i32,
    /// Standard output, exactly as it was written.
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

pub async fn run_to_end(command: &mut Command) -> CommandOutput {
    let output = within("the command to end", command.kill_on_drop(true).output()).await.unwrap();
    CommandOutput {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
        bytes: output.stdout,
    }
}

/// What a process has written to one stream so far.
#[derive(Clone, Default)]
pub struct Lines {
    lines: Arc<Mutex<Vec<String>>>,
}

impl Lines {
    fn follow(stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let all = Self::default();
        let mut lines = BufReader::new(stream).lines();
        let shared = all.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                shared.lines.lock().push(line);
            }
        });
        all
    }

    pub fn all(&self) -> Vec<String> {
        self.lines.lock().clone()
    }

    /// Waits for the first line that holds `text`.
    pub async fn wait_for(&self, text: &str) -> String {
        let find =
            || async { self.all().into_iter().find(|line| line.contains(text)).ok_or(self.all()) };
        eventually(&format!("a line holds {text}"), find).await
    }
}

/// A process that is killed when dropped.
pub struct Process {
    pub child: Child,
    pub stdout: Lines,
    pub stderr: Lines,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let stdout = Lines::follow(child.stdout.take().unwrap());
        let stderr = Lines::follow(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().unwrap() as i32).unwrap(), signal).unwrap();
    }

    pub async fn wait(&mut self) -> ExitStatus {
        within("the process to end", self.child.wait()).await.unwrap()
    }

    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait().await
    }
}

/// A running `mcpcast serve`.
pub struct Node {
    pub process: Process,
    /// The node's base URL, with no path.
    pub url: String,
    pub client: Client,
}

impl Node {
    pub async fn start(command: &mut Command) -> Self {
        let process = Process::start(command);
        let url = banner_url(&process.stderr, "/mcp").await;
        let ready = || async { reqwest::get(format!("{url}/readyz")).await?.error_for_status() };
        eventually("the node is ready", ready).await;
        Self { process, client: Client::new(&url).unwrap(), url }
    }

    pub async fn text(&self, uri: &str) -> String {
        self.client.read(uri).await.unwrap()[0].as_text().unwrap().to_owned()
    }

    pub async fn is_not_found(&self, uri: &str) -> bool {
        matches!(self.client.read(uri).await, Err(ClientError::NotFound { .. }))
    }

    pub async fn names(&self) -> Vec<String> {
        self.client.resources().await.unwrap().into_iter().map(|info| info.name).collect()
    }

    /// Listens to `uris` and to the list.
    pub async fn listen(&self, uris: &[&str]) -> Notifications {
        let interest = Interest::resources(uris.iter().copied()).resource_list();
        Notifications { listener: self.client.listen(interest).await.unwrap() }
    }
}

/// Returns the base of the URL that the start-up message gives for `route`.
pub async fn banner_url(stderr: &Lines, route: &str) -> String {
    let line = stderr.wait_for(route).await;
    let before = &line[..line.find(route).unwrap()];
    before[before.rfind("http://").unwrap()..].to_owned()
}

/// Stands for the list of resources in [`Notifications`].
pub const LIST: &str = "list";

/// The notifications that a subscriber receives.
pub struct Notifications {
    listener: Listener,
}

impl Notifications {
    pub async fn next(&mut self) -> String {
        match within("a notification", self.listener.next()).await.unwrap() {
            Event::Changed(Change::Resource(uri)) => uri,
            Event::Changed(Change::ResourceList) => LIST.into(),
            other => panic!("unexpected {other:?}"),
        }
    }

    /// Waits until each of `expected` has been announced.
    pub async fn wait_for(&mut self, expected: &[&str]) {
        let mut expected: HashSet<_> = expected.iter().copied().collect();
        while !expected.is_empty() {
            expected.remove(&*self.next().await);
        }
    }
}

/// Serves `app` on loopback until the test ends, and returns its URL.
pub async fn mock(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}
