//! A folder's `include` and `exclude`.

use crate::harness::Workdir;
use crate::search::{DOCS, PATIENT, search};

#[tokio::test]
async fn reads_lists_completions_and_searches_agree_on_what_is_selected() {
    let all = ["a.md", "b.csv", "drafts/c.md", "guide/d.md", "guide/e.png", "guide/old/f.md"];
    let workdir = Workdir::new();
    for path in all {
        workdir.write(&format!("docs/{path}"), "needle");
    }
    for (keys, expected) in [
        ("include = ['**/*.csv', '/*.md']", &["a.md", "b.csv"][..]),
        ("include = ['guide/', '!*.png']", &["guide/d.md", "guide/old/f.md"]),
        ("include = ['*.md']\nexclude = ['drafts', 'guide/old/']", &["a.md", "guide/d.md"]),
        ("exclude = ['*.md', '!a.md']", &["a.md", "b.csv", "guide/e.png"]),
    ] {
        let node = workdir.serve_config(&format!("{PATIENT}{DOCS}{keys}")).await;
        assert_eq!(node.names().await, expected, "{keys}");
        let values = node.client.complete_template("file:///{+path}", "path", "", &[]).await;
        assert_eq!(values.unwrap(), expected, "{keys}");
        assert_eq!(search(&node, "needle").await.paths(), expected, "{keys}");
        for path in all {
            let is_read = !node.is_not_found(&format!("file:///{path}")).await;
            assert_eq!(is_read, expected.contains(&path), "{keys}: {path}");
        }
    }
}

#[tokio::test]
async fn a_link_gives_away_nothing_that_is_left_out_under_either_name() {
    let workdir = Workdir::new();
    workdir.write("docs/v2/a.md", "").write("docs/v2/b.md", "").write("docs/v2/key.pem", "");
    workdir.link("docs/current", "v2").link("docs/key.md", "v2/key.pem");
    workdir.link("docs/a.txt", "v2/a.md").write("docs/v2/c.md", "");
    let keys = "include = ['*.md']\nexclude = ['/v2/b.md', '/current/c.md']";
    let node = workdir.serve_config(&format!("{DOCS}{keys}")).await;
    assert_eq!(node.names().await, ["current/a.md", "v2/a.md", "v2/c.md"]);
}

#[tokio::test]
async fn a_change_to_a_file_that_is_left_out_is_not_announced() {
    let workdir = Workdir::new();
    workdir.write("docs/a.md", "1").write("docs/a.log", "1");
    let node = workdir.serve_config(&format!("{DOCS}exclude = ['*.log']")).await;
    let mut changes = node.listen(&["file:///"]).await;
    workdir.write("docs/a.log", "2").write("docs/b.log", "new");
    for text in ["2", "3"] {
        workdir.write("docs/a.md", text);
        assert_eq!(changes.next().await, "file:///a.md");
    }
}

#[tokio::test]
async fn a_pattern_that_would_silently_match_nothing_is_refused() {
    let workdir = Workdir::new();
    for keys in ["exclude = ['./a']", "exclude = ['*.{a,b}']", "exclude = ['#a#']", "include = []"]
    {
        let output = workdir.write("mcpcast.toml", format!("{DOCS}{keys}")).run(&["serve"]).await;
        assert_eq!(output.code, 2, "{keys}");
        assert!(output.stderr.contains("line 3"), "{output:?}");
    }
}
