//! `call` and `search`.

use mcpcast::{Content, Server, ToolResult, tool};
use mcpcast_testkit::free_port;
use serde_json::{Value, json};

use crate::harness::{Process, Workdir, mock};

#[tool]
async fn picture() -> Vec<Content> {
    vec![Content::text("one\ntwo\n"), Content::image(vec![0xFB, 0xFF], "image/png")]
}

#[tool]
async fn only_data() -> ToolResult {
    ToolResult { structured_content: Some(json!({ "count": 2 })), ..ToolResult::default() }
}

#[tool]
async fn fail() -> ToolResult {
    ToolResult::error("No luck.\nTry \x1b[2Jlater.\n")
}

#[tool]
async fn hang() -> String {
    std::future::pending().await
}

/// Starts a server with the tools above, and returns its URL.
async fn serve_tools() -> String {
    let builder = Server::builder("tools", "1").tool(picture).tool(only_data).tool(fail).tool(hang);
    mock(builder.build().await.unwrap().router()).await
}

#[tokio::test]
async fn call_writes_text_as_it_is_and_anything_else_as_json() {
    let (workdir, url) = (Workdir::new(), serve_tools().await);
    let image = json!({ "type": "image", "data": "+/8=", "mimeType": "image/png" });
    for protocol in ["2026-07-28", "2025-11-25"] {
        let output = workdir.run(&["call", &url, "picture", "--protocol", protocol]).await;
        let rest = output.stdout.strip_prefix("one\ntwo\n").unwrap();
        assert_eq!(serde_json::from_str::<Value>(rest).unwrap(), image);
    }
    assert_eq!(workdir.run(&["call", &url, "only_data"]).await.stdout, "{\"count\":2}\n");

    let whole = workdir.run(&["call", &url, "picture", "--json"]).await.stdout;
    assert_eq!(whole.lines().count(), 1);
    assert_eq!(serde_json::from_str::<Value>(&whole).unwrap()["content"][1], image);
}

#[tokio::test]
async fn a_tools_error_is_a_failure_on_one_line() {
    let (workdir, url) = (Workdir::new(), serve_tools().await);
    let output = workdir.run(&["call", &url, "fail"]).await;
    assert_eq!((output.code, &*output.stdout), (1, ""));
    assert_eq!(output.stderr, "mcpcast: No luck. Try \\u{1b}[2Jlater.\n");
}

#[tokio::test]
async fn call_gives_up_after_the_timeout_that_it_is_given() {
    let (workdir, url) = (Workdir::new(), serve_tools().await);
    let output = workdir.run(&["call", &url, "hang", "--timeout", "1"]).await;
    assert_eq!(output.code, 5, "{output:?}");
}

#[tokio::test]
async fn each_failure_of_call_and_search_has_its_exit_code() {
    let workdir = Workdir::new();
    let config = "folder = [{ path = 'docs' }]\ntoken = [{ secret = 't', subject = 'ada' }]";
    let node = workdir.serve_config(config).await;
    let url = &*node.url;
    let nobody = &*format!("127.0.0.1:{}", free_port());
    for (args, code) in [
        (&["call", url, "list_resources", "--token", "t"][..], 0),
        (&["search", url, "unheard of", "-H", "Authorization: Bearer t"], 0),
        (&["call", url, "no_such_tool", "--token", "t"], 1),
        (&["call", url, "read_resource", "--token", "t"], 1),
        (&["call", url, "read_resource", "{uri"], 2),
        (&["call", url, "read_resource", "[]"], 2),
        (&["call", url, "list_resources", "--header", "no colon"], 2),
        (&["search", url, "a", "--limit", "0"], 2),
        (&["call", url, "list_resources"], 4),
        (&["search", url, "a"], 4),
        (&["call", nobody, "list_resources"], 5),
    ] {
        let output = workdir.run(args).await;
        assert_eq!(output.code, code, "{args:?}: {output:?}");
        assert!(code == 0 || (output.stdout.is_empty() && !output.stderr.is_empty()));
    }
}

#[tokio::test]
async fn search_keeps_to_its_prefix_and_its_limit() {
    let workdir = Workdir::new();
    workdir.write("docs/new/deploy.md", "Ship it.").write("docs/old/deploy.md", "Copy it.");
    let node = workdir.serve(&["docs"]).await;
    let hits = async |flags: &[&str]| {
        let found = workdir.run(&[&["search", &node.url, "deploy"], flags].concat()).await.stdout;
        found
            .lines()
            .filter(|line| line.starts_with("file:///"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert_eq!(hits(&[]).await.len(), 2);
    assert_eq!(hits(&["--limit", "1"]).await.len(), 1);
    let old = hits(&["--under", "file:///old/"]).await;
    assert!(matches!(&old[..], [hit] if hit.starts_with("file:///old/deploy.md")), "{old:?}");
}

#[tokio::test]
async fn a_script_waits_for_an_edit_with_the_token_of_its_read() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/a.md", "before").serve(&["docs"]).await;
    let read =
        workdir.run(&["call", &node.url, "read_resource", r#"{"uri":"file:///a.md"}"#]).await;
    let since = read.stdout.lines().last().unwrap().strip_prefix("since: ").unwrap();

    let arguments = json!({ "uris": ["file:///a.md"], "since": since }).to_string();
    let mut wait =
        Process::start(&mut workdir.command(&["call", &node.url, "wait_for_changes", &arguments]));
    workdir.write("draft", "after the edit").rename("draft", "docs/a.md");
    wait.stdout.wait_for("after the edit").await;
    assert!(wait.wait().await.success());
}
