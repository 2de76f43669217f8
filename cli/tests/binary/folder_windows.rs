//! What `read_resource` and `list_resources` give of a folder, with default settings.

use serde_json::{Value, json};

use crate::harness::{Node, Workdir};

async fn tool_text(node: &Node, tool: &str, arguments: Value) -> String {
    let result = node.client.call_tool(tool, arguments).await.unwrap();
    result.content.iter().filter_map(|content| content.as_text()).collect()
}

#[tokio::test]
async fn any_window_of_a_file_past_the_limit_is_read_in_any_encoding() {
    let text =
        (1..=150_000).map(|number| format!("café {number}\r\n")).collect::<Vec<_>>().concat();
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let workdir = Workdir::new();
    workdir
        .write("docs/utf8.log", &text)
        .write("docs/marked.log", format!("\u{feff}{text}"))
        .write("docs/utf16.log", utf16.collect::<Vec<_>>())
        .write("legacy/latin.log", encoding_rs::WINDOWS_1252.encode(&text).0);
    let config = "limits = { contents_bytes = 1_000_000 }
        folder = [{ path = 'docs' }, { path = 'legacy', uri = 'old://', encoding = 'windows-1252' }]
        resource = [{ uri = 'one://log', file = 'docs/utf8.log' }]";
    let node = workdir.serve_config(config).await;
    for uri in [
        "file:///utf8.log",
        "file:///marked.log",
        "file:///utf16.log",
        "old://latin.log",
        "one://log",
    ] {
        assert!(node.client.read(uri).await.is_err());
        for (offset, expected) in [
            (1, "café 1\r\n\n[Lines 1 to 1 of 150000. Go on with offset=2.]\n"),
            (-1, "café 150000\r\n\n[Lines 150000 to 150000 of 150000.]\n"),
        ] {
            let arguments = json!({ "uri": uri, "offset": offset, "limit": 1 });
            let window = tool_text(&node, "read_resource", arguments).await;
            assert!(window.starts_with(expected), "{uri}: {window:.200}");
        }
    }
}

#[tokio::test]
async fn a_large_binary_file_is_described() {
    let workdir = Workdir::new();
    workdir.write("docs/data.bin", [0xff, 0].repeat(1_000_000));
    let node = workdir.serve_config("folder = [{ path = 'docs' }]").await;
    let told = tool_text(&node, "read_resource", json!({ "uri": "file:///data.bin" })).await;
    assert!(
        told.starts_with("[Binary contents: application/octet-stream, 2000 KB."),
        "{told:.200}"
    );
}

#[tokio::test]
async fn a_directory_is_listed_in_any_spelling() {
    let workdir = Workdir::new();
    workdir.write("docs/a.txt", "").write("docs/my café/b.txt", "b").write("docs/z.txt", "");
    let node = workdir.serve_config("folder = [{ path = 'docs' }]").await;
    for under in ["file:///my%20caf%C3%A9/", "file:///my café", "my café/"] {
        let level = tool_text(&node, "list_resources", json!({ "under": under })).await;
        assert_eq!(level, "file:///my%20caf%C3%A9/b.txt (1 B)");
    }
}

#[tokio::test]
async fn a_path_a_link_and_a_directory_without_its_slash_are_taken_as_meant() {
    let workdir = Workdir::new();
    workdir.write("docs/guides/a.txt", "old");
    let node = workdir.serve_config("folder = [{ path = 'docs' }]").await;
    let read = tool_text(&node, "read_resource", json!({ "uri": "guides/a.txt#top" })).await;
    let since = read.strip_prefix("old\n\nsince: ").expect(&read);
    let told = tool_text(&node, "read_resource", json!({ "uri": "file:///guides" })).await;
    assert!(told.starts_with("That is a directory."), "{told}");

    workdir.write("docs/guides/a.txt", "new");
    for uri in ["file:///guides", "guides/a.txt", "guides/"] {
        let told =
            tool_text(&node, "wait_for_changes", json!({ "uris": [uri], "since": since })).await;
        assert!(told.starts_with("=== file:///guides/a.txt changed ===\nnew\n"), "{told}");
    }
    for pattern in ["file:///guides/*.txt", "file:///{+path}"] {
        let told = tool_text(&node, "wait_for_changes", json!({ "uris": [pattern] })).await;
        assert!(told.contains("is a pattern"), "{told}");
    }
}
