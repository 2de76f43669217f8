//! Starting, configuring and stopping a node.

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use mcpcast::client::ClientError;
use mcpcast_testkit::{free_port, within};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use crate::harness::{Node, Process, Workdir, mock, run_to_end};

#[tokio::test]
async fn resources_come_from_text_json_and_files_relative_to_the_config() {
    let workdir = Workdir::new();
    workdir.write("etc/notes.md", "1").write(
        "etc/a.toml",
        r#"resource = [
            { uri = "a://text", text = "in ${REGION}", title = "Text", mime_type = "text/csv" },
            { uri = "a://json", json = { debug = false, sizes = [1, 2.5], region = "${REGION}" } },
            { uri = "a://file", file = "notes.md" },
        ]"#,
    );
    let node =
        Node::start(workdir.command(&["serve", "--config", "etc/a.toml"]).env("REGION", "eu"))
            .await;
    for (uri, text, mime_type) in [
        ("a://text", "in eu", "text/csv"),
        ("a://json", r#"{"debug":false,"region":"eu","sizes":[1,2.5]}"#, "application/json"),
        ("a://file", "1", "text/markdown"),
    ] {
        let read = node.client.read(uri).await.unwrap().remove(0);
        assert_eq!((read.as_text(), read.mime_type.as_deref()), (Some(text), Some(mime_type)));
    }
    let mut notifications = node.listen(&["a://file"]).await;
    workdir.write("etc/notes.md", "2");
    notifications.wait_for(&["a://file"]).await;
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_the_file() {
    let workdir = Workdir::new();
    let [file, env, flag] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    workdir.write("mcpcast.toml", format!("listen = '{file}'"));
    for (args, variable, expected) in [
        (&["serve", "--listen", &flag][..], &*env, &flag),
        (&["serve"], &env, &env),
        (&["serve"], "", &file),
    ] {
        let node = Node::start(workdir.command(args).env("MCPCAST_LISTEN", variable)).await;
        assert_eq!(node.url, format!("http://{expected}"));
        node.process.stderr.wait_for(&format!("{}/console", node.url)).await;
    }
}

#[tokio::test]
async fn a_node_that_cannot_start_says_why_and_exits_with_2() {
    let workdir = Workdir::new();
    workdir.write("typo.toml", "\nredsi = 'redis://:s3cret@h'");
    workdir.write(
        "twice.toml",
        "resource = [{ uri = 'a://b', text = '' }, { uri = 'a://b', text = '' }]",
    );
    for (args, expected) in [
        (&[][..], "nothing to serve"),
        (&["absent"], "absent"),
        (&["--config", "absent.toml"], "absent.toml"),
        (&["--config", "typo.toml"], "typo.toml, line 2, `redsi`"),
        (&["--config", "twice.toml"], "a://b"),
        (&["docs", "--listen", "0.0.0.0:0"], "--anonymous"),
        (&["docs", "--redis", "rdis://:s3cret@h"], "redis://"),
    ] {
        let output = run_to_end(workdir.command(&["serve"]).args(args)).await;
        assert!(output.code == 2 && output.stderr.contains(expected), "{output:?}");
        assert!(!output.stderr.contains("s3cret"), "{output:?}");
    }
}

#[tokio::test]
async fn scopes_and_tenants_on_a_source_decide_who_reads_it() {
    let workdir = Workdir::new();
    let config = "token = [
            { secret = 'ada', subject = 'ada', tenant = 'acme', scopes = ['docs'] },
            { secret = 'bob', subject = 'bob', tenant = 'acme' },
            { secret = 'eve', subject = 'eve', tenant = 'evil', scopes = ['docs'] },
        ]
        folder = [{ path = 'docs', scopes = ['docs'], tenants = ['acme'] }]";
    let node = workdir.write("docs/a", "1").serve_config(config).await;
    let caller = |token| node.client.clone().with_token(token).unwrap();
    assert!(matches!(node.client.read("file:///a").await, Err(ClientError::Unauthorized { .. })));
    assert!(caller("ada").read("file:///a").await.is_ok());
    assert!(matches!(caller("bob").read("file:///a").await, Err(ClientError::Forbidden { .. })));
    assert!(matches!(caller("eve").read("file:///a").await, Err(ClientError::NotFound { .. })));
    assert_eq!(caller("eve").resources().await.unwrap(), []);
}

#[tokio::test]
async fn a_jwt_issuer_from_the_environment_closes_the_node_and_is_advertised() {
    let workdir = Workdir::new();
    let issuer = mock(Router::new()).await;
    let mut command = workdir.command(&["serve", "docs"]);
    let node =
        Node::start(command.env("MCPCAST_JWT_ISSUER", &issuer).env("MCPCAST_JWT_AUDIENCE", "a"))
            .await;
    assert!(matches!(node.client.resources().await, Err(ClientError::Unauthorized { .. })));
    let metadata = reqwest::get(format!("{}/.well-known/oauth-protected-resource/mcp", node.url));
    let metadata: Value = metadata.await.unwrap().json().await.unwrap();
    assert_eq!(metadata["authorization_servers"], json!([issuer]));
}

#[tokio::test]
async fn scopes_are_advertised_as_the_jwt_table_spells_them() {
    let workdir = Workdir::new();
    let issuer = mock(Router::new()).await;
    let config = format!(
        "folder = [{{ path = 'docs', scopes = ['read'] }}]
        [jwt]
        issuer = '{issuer}'
        audience = 'a'
        audience_claim = 'client_id'
        scope_prefix = 'api://app/'
        advertise_scopes = ['offline_access']"
    );
    let node = workdir.serve_config(&config).await;
    let metadata = reqwest::get(format!("{}/.well-known/oauth-protected-resource/mcp", node.url));
    let metadata: Value = metadata.await.unwrap().json().await.unwrap();
    assert_eq!(metadata["scopes_supported"], json!(["api://app/read", "offline_access"]));
}

#[tokio::test]
async fn a_signal_lets_a_read_finish_and_exits_with_0() {
    for signal in [Signal::TERM, Signal::INT] {
        let (arrived, mut arrivals) = mpsc::unbounded_channel();
        let slow = async move || {
            arrived.send(()).unwrap();
            tokio::time::sleep(Duration::from_millis(300)).await;
            "late"
        };
        let workdir = Workdir::new();
        let api = mock(Router::new().route("/", get(slow))).await;
        let mut node =
            workdir.serve_config(&format!("[[upstream]]\nuri = 'a://b'\nurl = '{api}'")).await;
        let _stream = node.listen(&["a://b"]).await;
        let stop = async {
            within("the read to begin", arrivals.recv()).await;
            node.process.signal(signal);
        };
        let (text, ()) = tokio::join!(node.text("a://b"), stop);
        assert_eq!(text, "late");
        assert_eq!(node.process.wait().await.code(), Some(0));
    }
}

#[tokio::test]
async fn ctrl_c_during_a_drain_exits_at_once_with_130() {
    let workdir = Workdir::new();
    let mut serve = workdir.command(&["serve", "docs"]);
    serve.env("MCPCAST_LIMITS_DRAIN_DELAY_MS", "600000").env("MCPCAST_LIMITS_DRAIN_MS", "900000");
    let mut node = Node::start(&mut serve).await;
    node.process.signal(Signal::TERM);
    node.process.stderr.wait_for("stopping").await;
    node.process.signal(Signal::INT);
    assert_eq!(node.process.wait().await.code(), Some(130));
}

#[tokio::test]
async fn stdio_carries_only_protocol_and_ends_with_its_input() {
    let workdir = Workdir::new();
    workdir.write("docs/a", "1");
    let mut process = Process::start(&mut workdir.command(&["serve", "docs", "--stdio"]));
    let client = json!({ "name": "test", "version": "1" });
    let mut stdin = process.child.stdin.take().unwrap();
    for (id, method, params) in [
        (
            1,
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
        ),
        (2, "resources/subscribe", json!({ "uri": "file:///a" })),
    ] {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        stdin.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        process.stdout.wait_for(&format!("\"id\":{id},\"result\"")).await;
    }
    workdir.write("docs/a", "2");
    process.stdout.wait_for("notifications/resources/updated").await;
    drop(stdin);
    assert!(process.wait().await.success());
    for line in process.stdout.all() {
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["jsonrpc"], "2.0");
    }
}

#[tokio::test]
async fn with_json_logs_every_line_is_an_object() {
    let workdir = Workdir::new();
    let mut node = workdir.serve_config("log_format = 'json'").await;
    node.process.terminate().await;
    node.process.stderr.wait_for("stopping").await;
    for line in node.process.stderr.all() {
        assert!(serde_json::from_str::<Value>(&line).unwrap()["level"].is_string());
    }
}

#[tokio::test]
async fn a_configuration_that_is_not_in_use_is_still_withheld_with_its_backups() {
    let workdir = Workdir::new();
    for name in ["a.md", "mcpcast.toml", "mcpcast.toml~", "mcpcast.toml.bak"] {
        workdir.write(name, "publish_token = 'secret'");
    }
    let node = workdir.serve(&["."]).await;
    node.process.stderr.wait_for("mcpcast.toml is not in use").await;
    assert_eq!(node.names().await, ["a.md"]);
    assert!(
        node.is_not_found("file:///mcpcast.toml").await
            && node.is_not_found("file:///mcpcast.toml~").await
    );
}

#[tokio::test]
async fn loopback_names_stay_allowed_beside_the_configured_hosts() {
    let config = "allowed_hosts = ['mcp.example.com']\nresource = [{ uri = 'a://b', text = 'c' }]";
    assert_eq!(Workdir::new().serve_config(config).await.text("a://b").await, "c");
}
