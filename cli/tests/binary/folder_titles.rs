//! The titles of a folder's documents in `resources/list`.

use crate::harness::{LIST, Node, Workdir};

async fn titles(node: &Node) -> Vec<String> {
    let listed = node.client.resources().await.unwrap();
    listed.into_iter().map(|info| info.title.unwrap_or_default()).collect()
}

#[tokio::test]
async fn a_document_is_listed_with_its_title_whatever_its_size_and_encoding() {
    let workdir = Workdir::new();
    workdir.write("docs/a.md", "\u{FEFF}---\r\ntitle: Marked\r\n---\r\n");
    workdir.write("docs/b.rst", b"Caf\xE9\n====\n").write("docs/c.py", "# Not a title");
    workdir.write("docs/d.html", format!("<title>Large</title>{}", " ".repeat(5 << 20)));
    let node = workdir.serve_config("[[folder]]\npath = 'docs'\nencoding = 'windows-1252'").await;
    assert_eq!(titles(&node).await, ["Marked", "Café", "", "Large"]);
}

#[tokio::test]
async fn an_edit_announces_the_list_only_if_it_changes_a_title() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/a.md", "# One").write("docs/last", "").serve(&["docs"]).await;
    let mut changes = node.listen(&["file:///a.md", "file:///last"]).await;
    workdir.write("next", "# One\nMore.").rename("next", "docs/a.md");
    assert_eq!(changes.next().await, "file:///a.md");
    workdir.write("docs/last", "1");
    loop {
        match &*changes.next().await {
            "file:///last" => break,
            other => assert_ne!(other, LIST),
        }
    }
    for (text, title) in [("# Two", "Two"), ("No heading", "")] {
        workdir.write("next", text).rename("next", "docs/a.md");
        changes.wait_for(&[LIST]).await;
        assert_eq!(titles(&node).await, [title, ""]);
    }
}
