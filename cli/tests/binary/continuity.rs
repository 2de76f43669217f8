//! Changes that no watcher saw are announced, and a restart without any announces nothing.

use mcpcast_testkit::{Redis, within};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{LIST, Node, Workdir};

const A: &str = "file:///a.md";
const LIST_CHANGED: &str = "notifications/resources/list_changed";

/// A session that can be resumed on any node.
struct Session {
    id: String,
}

impl Session {
    async fn subscribe(node: &Node, uris: &[&str]) -> Self {
        let client = json!({ "name": "test", "version": "1" });
        let params =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        let response = post(node, "initialize", params).send().await.unwrap();
        let id = response.headers()["mcp-session-id"].to_str().unwrap().to_owned();
        for uri in uris {
            let request = post(node, "resources/subscribe", json!({ "uri": uri }));
            let response = request.header("mcp-session-id", &id).send().await.unwrap();
            assert!(response.text().await.unwrap().contains("result"));
        }
        Self { id }
    }

    /// Opens the stream, and returns what it sent by the time that it held all of `expected`.
    async fn resume(&self, node: &Node, expected: &[&str]) -> String {
        let request = reqwest::Client::new().get(format!("{}/mcp", node.url));
        let request =
            request.header("accept", "text/event-stream").header("mcp-session-id", &self.id);
        let mut stream = request.send().await.unwrap().error_for_status().unwrap();
        let mut sent = String::new();
        within("the notifications", async {
            while !expected.iter().all(|text| sent.contains(text)) {
                sent += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
            }
        })
        .await;
        sent
    }
}

fn post(node: &Node, method: &str, params: Value) -> reqwest::RequestBuilder {
    let request = reqwest::Client::new().post(format!("{}/mcp", node.url));
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    request.header("accept", "application/json, text/event-stream").json(&body)
}

/// A configuration with the folder `docs`, and a resource for each URI and text.
fn config(redis_url: &str, texts: &[(&str, &str)]) -> String {
    let mut config = format!("redis = '{redis_url}'\n[[folder]]\npath = 'docs'\n");
    for (uri, text) in texts {
        config += &format!("[[resource]]\nuri = '{uri}'\ntext = '{text}'\n");
    }
    config
}

#[tokio::test]
async fn files_edited_while_no_node_ran_are_announced_with_or_without_the_store() {
    let redis = Redis::start().await;
    redis.add_documented_user(include_str!("../../../docs/redis.md")).await;
    redis.command(&["ACL", "SETUSER", "mcpcast", "-zadd", "-zrem", "-zrange", "-zscore"]).await;
    for url in [redis.url(), format!("redis://mcpcast:PASSWORD@{}", redis.addr())] {
        let workdir = Workdir::new();
        workdir.write("docs/a.md", "1").write("single", "1");
        let config = config(&url, &[]) + "[[resource]]\nuri = 'c://single'\nfile = 'single'";
        let mut node = workdir.serve_config(&config).await;
        let session = Session::subscribe(&node, &[A, "c://single"]).await;
        node.process.terminate().await;

        workdir.write("docs/a.md", "2").write("docs/b.md", "new").write("single", "2");
        session.resume(&workdir.serve(&[]).await, &[A, "c://single", LIST_CHANGED]).await;
    }
}

#[tokio::test]
async fn a_title_edited_while_no_node_ran_announces_the_list() {
    let (workdir, redis) = (Workdir::new(), Redis::start().await);
    let mut node =
        workdir.write("docs/a.md", "# Old").serve_config(&config(&redis.url(), &[])).await;
    let session = Session::subscribe(&node, &[A]).await;
    node.process.terminate().await;
    session.resume(&workdir.write("docs/a.md", "# New").serve(&[]).await, &[A, LIST_CHANGED]).await;
}

#[tokio::test]
async fn a_deploy_announces_the_texts_that_it_changed_and_the_list() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    let old = [("c://alike", "1"), ("c://edited", "1"), ("c://removed", "1")];
    let mut node = workdir.serve_config(&config(&redis.url(), &old)).await;
    let session = Session::subscribe(&node, &old.map(|(uri, _)| uri)).await;
    node.process.terminate().await;

    let new = [("c://alike", "1"), ("c://edited", "2"), ("c://added", "1")];
    let node = workdir.serve_config(&config(&redis.url(), &new)).await;
    let sent = session.resume(&node, &["c://edited", "c://removed", LIST_CHANGED]).await;
    assert!(!sent.contains("c://alike"), "{sent}");
}

#[tokio::test]
async fn a_deploy_announces_an_upstream_whose_url_it_changed() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    let with_api = |version: &str| {
        let url = format!("http://127.0.0.1:1/{version}/{{id}}");
        config(&redis.url(), &[]) + &format!("[[upstream]]\nuri = 'api://{{id}}'\nurl = '{url}'\n")
    };
    let mut node = workdir.serve_config(&with_api("v1")).await;
    let session = Session::subscribe(&node, &["api://7"]).await;
    node.process.terminate().await;

    let node = workdir.serve_config(&with_api("v2")).await;
    let sent = session.resume(&node, &["api://7"]).await;
    assert!(sent.contains("notifications/resources/updated"), "{sent}");
}

#[tokio::test]
async fn a_difference_is_announced_again_when_the_old_node_has_left() {
    for signal in [Signal::TERM, Signal::KILL] {
        let workdir = Workdir::new();
        let redis = Redis::start().await;
        let old = workdir.serve_config(&config(&redis.url(), &[("c://text", "1")])).await;
        let mut during = old.listen(&["c://text"]).await;
        let new = workdir.serve_config(&config(&redis.url(), &[("c://text", "2")])).await;
        during.wait_for(&["c://text", LIST]).await;
        assert_eq!(old.text("c://text").await, "1");

        drop(during);
        let mut after = new.listen(&["c://text"]).await;
        old.process.signal(signal);
        after.wait_for(&["c://text", LIST]).await;
    }
}

#[tokio::test]
async fn a_node_with_a_copy_of_the_same_sources_announces_nothing() {
    let redis = Redis::start().await;
    let config = config(&redis.url(), &[("c://text", "1")]);
    let [first, second] = [Workdir::new(), Workdir::new()];
    for workdir in [&first, &second] {
        workdir.write("docs/a.md", "1").write("docs/last", "1");
    }
    let node = first.serve_config(&config).await;
    let mut notifications = node.listen(&[A, "c://text", "file:///last"]).await;
    second.serve_config(&config).await.process.terminate().await;
    let _restarted = second.serve(&[]).await;
    first.write("docs/last", "2");
    assert_eq!(notifications.next().await, "file:///last");
}

#[tokio::test]
async fn a_restart_after_a_deploy_does_not_announce_the_deploy_again() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    let mut old = workdir.serve_config(&config(&redis.url(), &[("c://text", "1")])).await;
    old.process.terminate().await;
    let mut new = workdir.serve_config(&config(&redis.url(), &[("c://text", "2")])).await;
    let session = Session::subscribe(&new, &[A, "c://text"]).await;
    new.process.terminate().await;

    let restarted = workdir.serve(&[]).await;
    workdir.write("docs/a.md", "1");
    let sent = session.resume(&restarted, &[A]).await;
    assert!(!sent.contains("c://text"), "{sent}");
}
