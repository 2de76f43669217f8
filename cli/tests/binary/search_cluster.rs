//! Search on several nodes, and for several tenants.

use mcpcast_testkit::{Redis, eventually};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Node, Workdir};
use crate::search::{DOCS, Found, PATIENT, search};

/// A node with this flag sees no change unless something makes it look.
const NO_EVENTS: [&str; 2] = ["--poll-ms", "3600000"];

async fn two_nodes(workdir: &Workdir, redis: &Redis, first: &[&str]) -> [Node; 2] {
    let config = format!("{PATIENT}redis = '{}'\npublish_token = 'p'\n{DOCS}", redis.url());
    workdir.write("mcpcast.toml", config);
    [workdir.serve(first).await, workdir.serve(&NO_EVENTS).await]
}

#[tokio::test]
async fn a_node_without_events_searches_what_another_has_announced() {
    let (workdir, redis) = (Workdir::new(), Redis::start().await);
    let [_watching, blind] = two_nodes(workdir.write("docs/a", "old"), &redis, &[]).await;
    assert_eq!(search(&blind, "old").await.paths(), ["a"]);
    let mut changes = blind.listen(&["file:///a"]).await;
    workdir.write("next", "new").rename("next", "docs/a");
    changes.wait_for(&["file:///a"]).await;
    assert_eq!(search(&blind, "new").await.paths(), ["a"]);
    assert!(search(&blind, "old").await.paths().is_empty());
}

#[tokio::test]
async fn a_search_after_a_publish_is_fresh_on_every_node() {
    let (workdir, redis) = (Workdir::new(), Redis::start().await);
    let nodes = two_nodes(&workdir, &redis, &NO_EVENTS).await;
    let uri = "file:///sub/caf%C3%A9%201";
    let announcements = [vec![uri], vec!["--prefix", "file:///su"], vec!["file:///sub/café%201?x"]];
    for (number, announcement) in announcements.iter().cycle().take(6).enumerate() {
        workdir.write("docs/sub/café 1", format!("word{number}"));
        let publish = ["publish", "--url", &nodes[0].url, "--token", "p"];
        assert_eq!(workdir.run(&[&publish, &announcement[..]].concat()).await.code, 0);
        for node in &nodes {
            search(node, &format!("word{number}")).await.assert_has(uri);
        }
    }
}

#[tokio::test]
async fn searches_go_on_when_a_node_dies_and_when_the_hub_does() {
    let (workdir, redis) = (Workdir::new(), Redis::start().await);
    let [mut first, second] = two_nodes(workdir.write("docs/a", "old"), &redis, &[]).await;
    assert_eq!(search(&first, "old").await.paths(), ["a"]);
    first.process.signal(Signal::KILL);
    first.process.wait().await;
    assert_eq!(search(&second, "old").await.paths(), ["a"]);

    let replacement = workdir.write("docs/a", "new").serve(&[]).await;
    assert_eq!(search(&replacement, "new").await.paths(), ["a"]);
    let has_edit = || async { search(&second, "new").await.paths() == ["a"] };
    eventually("the replacement has announced the edit", has_edit).await;
    redis.kill();
    workdir.write("docs/a", "newest");
    let has_edit = || async { search(&replacement, "newest").await.paths() == ["a"] };
    eventually("the edit is found with no hub", has_edit).await;
}

#[tokio::test]
async fn a_tenant_finds_nothing_of_another_not_even_a_note() {
    let workdir = Workdir::new();
    workdir.write("docs/open", "merger rumours").write("docs/private/plan", "merger with Initech");
    workdir.write("docs/.hidden", "Initech").link("docs/shortcut", "private/plan");
    let config = format!(
        "{PATIENT}token = [
            {{ secret = 'ada', subject = 'ada', tenant = 'a' }},
            {{ secret = 'bob', subject = 'bob', tenant = 'b' }},
        ]
        folder = [
            {{ path = 'docs' }},
            {{ path = 'docs/private', uri = 'file:///private/', tenants = ['a'] }},
        ]"
    );
    workdir.write("mcpcast.toml", config);
    for memory_bytes in ["1", "268435456"] {
        let mut command = workdir.command(&["serve"]);
        let node = Node::start(command.env("MCPCAST_SEARCH_MEMORY_BYTES", memory_bytes)).await;
        let as_caller = async |token: &str| {
            let client = node.client.clone().with_token(token).unwrap();
            Found::with(&client, json!({ "query": "open plan merger Initech" })).await
        };
        assert!(as_caller("ada").await.paths().contains(&"private/plan"));
        let found = as_caller("bob").await;
        assert_eq!(found.paths(), ["open"]);
        assert!(!found.text.contains("private") && !found.text.contains("Initech"), "{found:?}");
    }
}
