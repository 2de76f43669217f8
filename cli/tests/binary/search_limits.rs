//! The bounds on the search index, and on those who search it.

use std::path::PathBuf;

use mcpcast_testkit::{eventually, within};
use rustix::process::Signal;
use serde_json::json;
use tokio::task::JoinSet;

use crate::harness::Workdir;
use crate::search::{DOCS, Found, log_lines, search, serve};

#[tokio::test]
async fn a_file_past_the_cap_is_found_by_name_and_both_the_log_and_the_result_say_so() {
    let workdir = Workdir::new();
    workdir.write("docs/server.log", log_lines(20_000) + "needle").write("docs/note", "needle");
    // The writer has 64 MiB of this.
    let node = serve(&workdir, &format!("search.memory_bytes = {}", (64 << 20) + 60_000)).await;
    let found = search(&node, "needle").await;
    assert_eq!(found.paths(), ["note"]);
    found.assert_has("is full: 1 file can be found by name only");
    assert_eq!(search(&node, "server").await.paths(), ["server.log"]);
    node.process.stderr.wait_for("raise search.memory_bytes").await;
}

#[tokio::test]
async fn a_search_that_does_not_wait_says_what_is_missing_and_never_has_old_contents() {
    let workdir = Workdir::new();
    workdir.write("docs/a", "word0");
    let node = workdir.serve_config(&format!("search.wait_ms = 0\n{DOCS}")).await;
    let wait_until_found = async |word: String| {
        let is_found = || async {
            let found = search(&node, &word).await;
            if found.paths().is_empty() {
                found.assert_has("still incomplete");
            }
            found.paths() == ["a"]
        };
        eventually("the file is indexed", is_found).await;
    };
    wait_until_found("word0".into()).await;
    for number in 1..=10 {
        let mut changes = node.listen(&["file:///a"]).await;
        workdir.write("next", format!("word{number}")).rename("next", "docs/a");
        changes.wait_for(&["file:///a"]).await;
        assert!(search(&node, &format!("word{}", number - 1)).await.paths().is_empty());
        wait_until_found(format!("word{number}")).await;
    }
}

fn index_directories(workdir: &Workdir) -> Vec<PathBuf> {
    let entries = workdir.path("docs/cache").read_dir().unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

#[tokio::test]
async fn nodes_share_a_directory_on_disk_and_reuse_what_a_dead_one_left() {
    let workdir = Workdir::new();
    workdir.write("docs/a", "old").write("docs/cache/.keep", "");
    let mut first =
        serve(&workdir, "search.directory = 'docs/cache'\nsearch.memory_bytes = 1").await;
    let second = workdir.serve(&[]).await;
    for node in [&first, &second] {
        assert_eq!(search(node, "old").await.paths(), ["a"]);
        assert_eq!(node.names().await, ["a"]);
    }
    first.process.signal(Signal::KILL);
    first.process.wait().await;

    let third = workdir.write("docs/a", "new").serve(&[]).await;
    assert_eq!(search(&third, "new").await.paths(), ["a"]);
    assert!(search(&third, "old").await.paths().is_empty());
    assert_eq!(index_directories(&workdir).len(), 2);
}

#[tokio::test]
async fn without_the_tools_no_index_is_built() {
    let workdir = Workdir::new();
    workdir.write("docs/a", "text").write("docs/cache/.keep", "");
    let config = format!("resource_tools = false\nsearch.directory = 'docs/cache'\n{DOCS}");
    let _node = workdir.serve_config(&config).await;
    assert!(index_directories(&workdir).is_empty());
}

#[tokio::test]
async fn a_greedy_caller_does_not_lock_another_out() {
    let workdir = Workdir::new();
    workdir.write("docs/log", log_lines(2000));
    let settings = "search.max_queued = 4
        search.queue_timeout_ms = 60000
        token = [{ secret = 'ada', subject = 'ada' }, { secret = 'bob', subject = 'bob' }]";
    let node = serve(&workdir, settings).await;
    let [ada, bob] = ["ada", "bob"].map(|token| node.client.clone().with_token(token).unwrap());
    let mut flood = JoinSet::new();
    for _ in 0..100 {
        let ada = ada.clone();
        let arguments = json!({ "query": "request served", "under": "file:///log", "limit": 50 });
        flood.spawn(async move { ada.call_tool("search_resources", arguments).await });
    }
    for _ in 0..5 {
        Found::with(&bob, json!({ "query": "1234" })).await.assert_has("line 1234");
    }
    for result in within("her searches", flood.join_all()).await {
        let text = format!("{result:?}");
        assert!(text.contains("was served") || text.contains("max_queued"), "{text}");
    }
}
