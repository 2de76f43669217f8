//! `list`, `read`, `watch`, `publish`, `health` and `completions`.

use std::process::Stdio;

use mcpcast_testkit::{Redis, free_port};
use serde_json::{Value, json};

use crate::harness::{Node, Process, Workdir, run_to_end};

#[tokio::test]
async fn list_and_read_work_in_both_eras_and_names_cannot_drive_the_terminal() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/a\x1b[2J\n.png", b"\xFB\xFF").serve(&["docs"]).await;
    let url = format!("{}/mcp", node.url);
    let uri = "file:///a%1B%5B2J%0A.png";
    for protocol in ["2026-07-28", "2025-11-25", "2024-11-05"] {
        let listed = workdir.run(&["list", &url, "--protocol", protocol]).await;
        assert_eq!(listed.stdout, format!("{uri}\timage/png\ta\\u{{1b}}[2J\\n.png\n"));
        assert_eq!(
            workdir.run(&["read", &url, uri, "--protocol", protocol]).await.bytes,
            b"\xFB\xFF"
        );
    }
    let json = async |args| serde_json::from_str::<Value>(&workdir.run(args).await.stdout).unwrap();
    assert_eq!(json(&["list", &url, "--json"]).await["size"], 2);
    assert!(
        workdir.run(&["list", &url, "--templates"]).await.stdout.starts_with("file:///{+path}\t")
    );
    let read = workdir.run(&["--json", "read", &url, uri]).await.stdout;
    assert_eq!(serde_json::from_str::<Value>(&read).unwrap()["blob"], "+/8=");
}

#[tokio::test]
async fn each_kind_of_failure_has_its_exit_code() {
    let workdir = Workdir::new();
    let node = workdir
        .serve_config("publish_token = 'p'\ntoken = [{ secret = 't', subject = 'ada' }]")
        .await;
    let url = &*node.url;
    let nobody = &*format!("127.0.0.1:{}", free_port());
    for (args, code) in [
        (&["health", url][..], 0),
        (&["completions", "bash"], 0),
        (&["list", url, "--token", "t"], 0),
        (&["list", &format!("{url}/"), "--token", "t"], 0),
        (&["list", url, "--header", "Authorization: Bearer t"], 0),
        (&["list", &format!("{url}/sse"), "--token", "t"], 1),
        (&["list", url, "--header", "s3cret"], 2),
        (&["list", "ftp://h"], 2),
        (&["publish", "a://b"], 2),
        (&["publish", "a.md", "--url", url, "--token", "p"], 2),
        (&["read", url, "a://b", "--token", "t"], 3),
        (&["watch", url, "a://b", "--token", "t"], 3),
        (&["list", url], 4),
        (&["publish", "a://b", "--url", url, "--token", "t"], 4),
        (&["list", nobody], 5),
        (&["health", nobody], 5),
        (&["publish", "a://b", "--redis", &format!("redis://:s3cret@{nobody}")], 5),
    ] {
        let output = workdir.run(args).await;
        assert_eq!(output.code, code, "{args:?}: {output:?}");
        assert!(code == 0 || (output.stdout.is_empty() && !output.stderr.is_empty()));
        assert!(!output.stderr.contains("s3cret"));
    }
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/a", "1").serve(&["docs"]).await;
    for args in
        [&["list", &node.url][..], &["read", &node.url, "file:///a"], &["completions", "zsh"]]
    {
        let (_, writer) = std::io::pipe().unwrap();
        let child = workdir.command(args).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let output = child.wait_with_output().await.unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
    }
}

#[tokio::test]
async fn a_publish_by_either_way_reaches_only_its_audience() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    let config = format!(
        "redis = '{}'\nprefix = 'own'\npublish_token = 'p'\nfolder = [{{ path = 'docs', uri = 'a://' }}]
        token = [{{ secret = 't', subject = 'ada', tenant = 'acme' }}]",
        redis.url()
    );
    let node = workdir.serve_config(&config).await;
    for way in [["--url", &node.url, "--token", "p"], ["--redis", &redis.url(), "--prefix", "own"]]
    {
        let args = ["watch", &node.url, "a://theirs", "a://hers", "--list-changed", "--token", "t"];
        let mut watch = Process::start(&mut workdir.command(&args));
        watch.stderr.wait_for("watching").await;
        for args in [
            &["a://theirs", "--tenant", "other"][..],
            &["a://theirs", "--tenant", "acme", "--subject", "bob"],
            &["a://hers", "--tenant", "acme", "--subject", "ada"],
            &["--list-changed"],
        ] {
            let output = run_to_end(workdir.command(&["publish"]).args(args).args(way)).await;
            assert_eq!((output.code, &*output.stdout, &*output.stderr), (0, "", ""));
        }
        watch.stdout.wait_for("list_changed").await;
        watch.stdout.wait_for("a://hers").await;
        assert_eq!(watch.stdout.all().len(), 2);
        assert!(watch.terminate().await.success());
    }
}

#[tokio::test]
async fn a_published_prefix_reaches_every_uri_that_starts_with_it() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    let redis = &*redis.url();
    let config = format!(
        "redis = '{redis}'\nprefix = 'app:prod'\npublish_token = 'p'
        folder = [{{ path = 'docs', uri = 'a://' }}]"
    );
    let node = workdir.serve_config(&config).await;
    for way in
        [["--url", &node.url, "--token", "p"], ["--redis", redis, "--redis-prefix", "app:prod"]]
    {
        let publish = async |args: &[&str]| {
            run_to_end(workdir.command(&["publish"]).args(args).args(way)).await.code
        };
        let mut changes = node.listen(&["a://x/1", "a://y/2", "a://z/3", "a://last"]).await;
        assert_eq!(publish(&["--prefix", "a://x/", "--prefix", "a://y"]).await, 0);
        let mut heard = [changes.next().await, changes.next().await];
        heard.sort();
        assert_eq!(heard, ["a://x/1", "a://y/2"]);
        assert_eq!(publish(&["--prefix", "docs/"]).await, 2);
        assert_eq!(publish(&["a://last"]).await, 0);
        assert_eq!(changes.next().await, "a://last");
    }
    let unclear =
        workdir.run(&["publish", "a://b", "--redis", redis, "--prefix", "app:prod"]).await;
    assert!(unclear.code == 2 && unclear.stderr.contains("--redis-prefix"), "{unclear:?}");
}

#[tokio::test]
async fn watch_outlives_its_node_and_reports_what_it_may_have_missed() {
    let workdir = Workdir::new();
    let listen = format!("127.0.0.1:{}", free_port());
    let mut serve = workdir.command(&["serve", "docs", "--listen", &listen]);
    let mut node = Node::start(&mut serve).await;
    let watch = Process::start(&mut workdir.command(&["watch", &node.url, "file:///a", "--json"]));
    watch.stderr.wait_for("watching").await;

    node.process.child.kill().await.unwrap();
    let _node = Node::start(&mut serve).await;
    let line: Value = serde_json::from_str(&watch.stdout.wait_for("file:///a").await).unwrap();
    assert_eq!(line, json!({ "event": "updated", "uri": "file:///a", "certain": false }));
    workdir.write("docs/a", "1");
    watch.stdout.wait_for("\"certain\":true").await;
}
