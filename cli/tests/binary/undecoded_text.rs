//! What a person or a model is told about text that does not decode.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use serde_json::json;

use crate::harness::{Node, Workdir, mock};

async fn node_with_blobs(workdir: &Workdir) -> Node {
    let api = mock(Router::new().fallback(([(CONTENT_TYPE, "text/csv")], &b"caf\xE9"[..]))).await;
    workdir
        .write("docs/latin.csv", b"caf\xE9")
        .write("docs/cut.csv", b"\xFF\xFEa")
        .write("docs/archive.zip", b"PK\x03\x04\0\xE9");
    let config = format!(
        "folder = [{{ path = 'docs' }}]
        upstream = [{{ uri = 'api://latin', url = '{api}' }}]"
    );
    workdir.serve_config(&config).await
}

#[tokio::test]
async fn a_model_is_told_why_text_is_a_blob_and_which_setting_helps() {
    let workdir = Workdir::new();
    let node = node_with_blobs(&workdir).await;
    let told = async |uri| {
        let result = node.client.call_tool("read_resource", json!({ "uri": uri })).await.unwrap();
        result.content.iter().filter_map(|content| content.as_text()).collect::<String>()
    };
    for (uri, why, help) in [
        ("file:///latin.csv", "not valid UTF-8", "`encoding`"),
        ("file:///cut.csv", "not valid UTF-16LE", "byte-order mark"),
        ("api://latin", "not valid UTF-8", "`mime_type`"),
    ] {
        let text = told(uri).await;
        assert!(text.contains(why) && text.contains(help), "{uri}: {text}");
    }
    let archive = told("file:///archive.zip").await;
    assert!(archive.contains("application/zip") && !archive.contains("encoding"), "{archive}");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_person_at_a_terminal_is_told_too() {
    use std::fs::File;
    use std::process::Stdio;

    use mcpcast_testkit::within;

    let workdir = Workdir::new();
    let node = node_with_blobs(&workdir).await;
    let terminal = File::options().write(true).open("/dev/ptmx").unwrap();
    let mut command = workdir.command(&["read", &node.url, "file:///latin.csv"]);
    let child = command.stdout(terminal).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let output = within("the command to end", child.wait_with_output()).await.unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(message.contains("not valid UTF-8") && message.contains("`encoding`"), "{message}");
}
