//! The files in `deploy/`, run by real HAProxy and nginx. Only their addresses are changed.
#![allow(clippy::doc_markdown, reason = "HAProxy is a name")]

use axum::Router;
use mcpcast::Client;
use mcpcast::client::{Change, Event, Interest};
use mcpcast_testkit::{Certificates, eventually, free_port, within};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};

use crate::harness::{Node, Process, Workdir, mock};

const HAPROXY: &str = include_str!("../../../deploy/haproxy.cfg");
const NGINX: &str = include_str!("../../../deploy/nginx.conf");

/// A running balancer.
struct Balancer {
    url: String,
    _process: Process,
}

impl Balancer {
    async fn haproxy(workdir: &Workdir, node: &Node) -> Self {
        let port = free_port();
        let by_name = HAPROXY.lines().find(|line| line.contains("server-template")).unwrap();
        let config = edit(
            HAPROXY,
            &[
                ("bind :8080", format!("bind 127.0.0.1:{port}")),
                ("127.0.0.1:8404", format!("127.0.0.1:{}", free_port())),
                (by_name, format!("    server node {}", node.url.trim_start_matches("http://"))),
            ],
        );
        workdir.write("haproxy.cfg", config);
        let mut command = Command::new("haproxy");
        // The machine may not allow as many open files as the shipped `maxconn` needs.
        command.args(["-db", "-n", "100", "-f"]).arg(workdir.path("haproxy.cfg"));
        Self::start(&mut command, port).await
    }

    /// `tls` holds the lines that turn on TLS, starting with the rest of the `listen` line.
    async fn nginx(workdir: &Workdir, nodes: [u16; 3], tls: &str) -> Self {
        let port = free_port();
        let site = edit(
            NGINX,
            &[
                ("127.0.0.1:8080", format!("127.0.0.1:{port} {tls}")),
                ("127.0.0.1:8081", format!("127.0.0.1:{}", nodes[0])),
                ("127.0.0.1:8082", format!("127.0.0.1:{}", nodes[1])),
                ("127.0.0.1:8083", format!("127.0.0.1:{}", nodes[2])),
            ],
        );
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
            http {{ access_log off; {temp_paths}\n{site} }}"
        );
        workdir.write("nginx.conf", config);
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(workdir.path(""));
        Self::start(&mut command, port).await
    }

    async fn start(command: &mut Command, port: u16) -> Self {
        let process = Process::start(command);
        let connect = || async {
            TcpStream::connect(("127.0.0.1", port)).await.or(Err(process.stderr.all()))
        };
        eventually("the balancer listens", connect).await;
        Self { url: format!("http://127.0.0.1:{port}"), _process: process }
    }
}

fn edit(shipped: &str, replacements: &[(&str, String)]) -> String {
    let mut text = shipped.to_owned();
    for (old, new) in replacements {
        assert!(text.contains(old), "{old}");
        text = text.replace(old, new);
    }
    text
}

fn port_of(node: &Node) -> u16 {
    node.url.rsplit(':').next().unwrap().parse().unwrap()
}

/// Starts a node, and both balancers in front of it.
async fn behind_both(workdir: &Workdir, config: &str) -> (Node, [Balancer; 2]) {
    let node = workdir.serve_config(config).await;
    let haproxy = Balancer::haproxy(workdir, &node).await;
    let nginx = Balancer::nginx(workdir, [port_of(&node); 3], "").await;
    (node, [haproxy, nginx])
}

#[tokio::test]
async fn a_client_that_disconnects_cancels_its_handler() {
    // The API never answers. It hands out a channel that closes when the node hangs up.
    let (arrivals, mut arrived) = mpsc::unbounded_channel();
    let api = mock(Router::new().fallback(async move || {
        let (_open, closed) = oneshot::channel::<()>();
        arrivals.send(closed).unwrap();
        std::future::pending::<()>().await;
    }))
    .await;
    let config = format!(
        "limits.resource_timeout_ms = 600_000
        upstream = [{{ uri = 'a://b', url = '{api}', timeout_ms = 600_000 }}]"
    );
    let workdir = Workdir::new();
    let (_node, balancers) = behind_both(&workdir, &config).await;
    for balancer in &balancers {
        let client = Client::new(&format!("{}/mcp", balancer.url)).unwrap();
        let read = tokio::spawn(async move { client.read("a://b").await });
        let closed = within("the read to arrive", arrived.recv()).await.unwrap();
        read.abort();
        within("the read to be cancelled", closed).await.unwrap_err();
    }
}

#[tokio::test]
async fn a_notification_is_not_held_back() {
    // Without this option a notification still arrives, 200 ms late. A busy machine can be as slow,
    // so the test looks for the option rather than at a clock.
    assert!(HAPROXY.lines().any(|line| line.trim() == "option http-no-delay"));
    let workdir = Workdir::new();
    let config = "publish_token = 'p'\nresource = [{ uri = 'a://b', text = '' }]";
    let (_node, balancers) = behind_both(&workdir, config).await;
    for balancer in &balancers {
        let client = Client::new(&format!("{}/mcp", balancer.url)).unwrap();
        let mut listener = client.listen(Interest::resources(["a://b"])).await.unwrap();
        let publish = ["publish", "a://b", "--url", &balancer.url, "--token", "p"];
        assert_eq!(workdir.run(&publish).await.code, 0);
        let event = within("a notification", listener.next()).await.unwrap();
        assert!(matches!(event, Event::Changed(Change::Resource(_))), "{event:?}");
    }
}

#[tokio::test]
async fn the_metadata_behind_nginx_says_https_wherever_tls_ends() {
    let workdir = Workdir::new();
    // No token is sent, so the issuer is never needed.
    let config = format!("jwt = {{ issuer = '{}', audience = 'a' }}", mock(Router::new()).await);
    let node = workdir.serve_config(&config).await;
    let certificates = Certificates::generate();
    let [ca, cert, key] = ["ca.pem", "cert.pem", "key.pem"].map(|file| certificates.path(file));
    let ca = reqwest::Certificate::from_pem(&std::fs::read(ca).unwrap()).unwrap();
    let http = reqwest::Client::builder().tls_certs_only([ca]).build().unwrap();
    let resource = async |url: &str, forwarded: Option<&str>| {
        let mut request = http.get(format!("{url}/.well-known/oauth-protected-resource/mcp"));
        if let Some(scheme) = forwarded {
            request = request.header("X-Forwarded-Proto", scheme);
        }
        request.send().await.unwrap().json::<Value>().await.unwrap()["resource"].take()
    };

    let tls = format!("ssl; ssl_certificate {cert}; ssl_certificate_key {key}");
    let secure = Balancer::nginx(&workdir, [port_of(&node); 3], &tls).await;
    let url = secure.url.replace("http:", "https:");
    assert_eq!(resource(&url, None).await, format!("{url}/mcp"));

    let plain = Balancer::nginx(&workdir, [port_of(&node); 3], "").await;
    let url = plain.url.replace("http:", "https:");
    assert_eq!(resource(&plain.url, None).await, format!("{}/mcp", plain.url));
    assert_eq!(resource(&plain.url, Some("https")).await, format!("{url}/mcp"));
}

#[tokio::test]
async fn nginx_uses_a_restarted_node_as_soon_as_the_other_stops() {
    let workdir = Workdir::new();
    workdir.write("mcpcast.toml", "resource = [{ uri = 'a://b', text = '' }]");
    let ports = [free_port(), free_port(), free_port()];
    let serve = async |port| workdir.serve(&["--listen", &format!("127.0.0.1:{port}")]).await;
    let mut nodes = [serve(ports[0]).await, serve(ports[1]).await];
    let nginx = Balancer::nginx(&workdir, ports, "").await;
    let client = Client::new(&format!("{}/mcp", nginx.url)).unwrap();
    for (node, port) in nodes.iter_mut().zip(ports) {
        node.process.terminate().await;
        for _ in 0..6 {
            client.read("a://b").await.unwrap();
        }
        *node = serve(port).await;
    }
}
