//! What `search_resources` finds in a folder.

use std::io::Write;

use mcpcast::Client;
use mcpcast_testkit::within;
use serde_json::{Value, json};

use crate::harness::{Node, Workdir};

/// Settings under which a search waits for the index however slow the machine is.
pub const PATIENT: &str = "limits.resource_timeout_ms = 60000
    search.wait_ms = 60000\n";
pub const DOCS: &str = "[[folder]]\npath = 'docs'\n";

/// The text of a search's result.
#[derive(Debug)]
pub struct Found {
    pub text: String,
}

impl Found {
    pub async fn with(client: &Client, arguments: Value) -> Self {
        let result = within("a search", client.call_tool("search_resources", arguments)).await;
        let result = serde_json::to_value(result.unwrap()).unwrap();
        assert_ne!(result["isError"], true, "{result}");
        Self { text: result["content"][0]["text"].as_str().unwrap().to_owned() }
    }

    /// The paths of the hits, best first.
    pub fn paths(&self) -> Vec<&str> {
        let hits = self.text.lines().filter_map(|line| line.strip_prefix("file:///"));
        hits.filter_map(|hit| hit.split(' ').next()).collect()
    }

    #[track_caller]
    pub fn assert_has(&self, text: &str) {
        assert!(self.text.contains(text), "no {text:?} in {}", self.text);
    }
}

pub async fn search(node: &Node, query: &str) -> Found {
    Found::with(&node.client, json!({ "query": query })).await
}

pub async fn serve(workdir: &Workdir, settings: &str) -> Node {
    workdir.serve_config(&format!("{PATIENT}{settings}\n{DOCS}")).await
}

/// Returns the lines of a log, each with its own number.
pub fn log_lines(count: usize) -> String {
    (1..=count).map(|number| format!("request {number} was served{:60}\n", "")).collect()
}

#[tokio::test]
async fn a_question_finds_the_page_with_its_title_line_and_excerpt() {
    let workdir = Workdir::new();
    let page = "# Operations\n\nSome words.\n\nRotating a key takes a minute.\n";
    workdir.write("docs/a.md", page).write("docs/b.md", "How do I do it? I have a key.");
    workdir.write("docs/c.md", "How do I ask a question?");
    let found = search(&serve(&workdir, "").await, "How do I rotate keys?").await;
    assert_eq!(found.paths(), ["a.md", "b.md"]);
    found.assert_has("a.md — Operations\n  line 5: Rotating a key takes a minute.");
}

#[tokio::test]
async fn accents_identifiers_and_unspaced_scripts_are_found() {
    let workdir = Workdir::new();
    workdir
        .write("docs/french", "Un cafe\u{301} à Noël")
        .write("docs/japanese", "私は東京都に住む");
    workdir.write("docs/kyoto", "京の東").write("docs/korean", "서울에서 만나요");
    workdir.write("docs/python", "async with asyncio.TaskGroup() as all_tasks:");
    workdir.write("docs/prose", "In asyncio, a task is in a group. Task, group, asyncio.");
    workdir.write("docs/code", "readFileSync(max_retry_count)");
    let node = serve(&workdir, "").await;
    for (query, best) in [
        ("CAFÉ", "french"),
        ("noel", "french"),
        ("東京", "japanese"),
        ("서울", "korean"),
        ("asyncio.TaskGroup", "python"),
        ("taskgroup", "python"),
        ("sync", "code"),
        ("retry", "code"),
        ("maxRetryCount", "code"),
    ] {
        assert_eq!(search(&node, query).await.paths().first(), Some(&best), "{query}");
    }
}

#[tokio::test]
async fn a_path_a_title_or_a_heading_counts_for_more_than_the_text() {
    let workdir = Workdir::new();
    workdir.write("docs/a.md", "# One\n\n## Two\n\nquota three");
    workdir.write("docs/heading.md", "# One\n\n## Quota\n\ntwo three");
    workdir.write("docs/title.md", "# Quota\n\n## Two\n\none three");
    workdir.write("docs/quota.md", "# One\n\n## Two\n\nquota three");
    let found = search(&serve(&workdir, "").await, "quota").await;
    assert_eq!((found.paths().len(), found.paths()[3]), (4, "a.md"), "{found:?}");
}

#[tokio::test]
async fn a_path_finds_the_file_before_the_pages_that_mention_it() {
    let workdir = Workdir::new();
    workdir.write("docs/guide/setup.md", "Words.").write("docs/old/guide/setup.md", "Words.");
    workdir.write("docs/index.md", "See guide/setup.md, and guide/setup.md again.");
    let node = serve(&workdir, "").await;
    for query in ["guide/setup.md", "Guide/Setup"] {
        let found = search(&node, query).await;
        assert_eq!(found.paths(), ["guide/setup.md", "old/guide/setup.md", "index.md"], "{query}");
    }
}

#[tokio::test]
async fn no_query_is_a_syntax_error() {
    let workdir = Workdir::new();
    let node = serve(workdir.write("docs/a", "needle"), "").await;
    for query in ["\"needle", "(needle AND", "-needle", "title:needle^2*", "needle\0\\"] {
        assert_eq!(search(&node, query).await.paths(), ["a"], "{query}");
    }
    assert!(search(&node, "?! *").await.paths().is_empty());
    let found = search(&node, &format!("needle {}", "é ".repeat(600))).await;
    assert_eq!(found.paths(), ["a"]);
    found.assert_has("only its start");
}

#[tokio::test]
async fn text_is_decoded_as_a_read_decodes_it_and_other_files_are_found_by_name() {
    let workdir = Workdir::new();
    let text = log_lines(40) + "café\n";
    let utf16 = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    workdir
        .write("docs/utf16", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    workdir.write("docs/marked", format!("\u{FEFF}\0{text}")).write("docs/empty", "");
    workdir.write("docs/legacy", [log_lines(40).as_bytes(), b"caf\xE9\n"].concat());
    workdir.write("docs/budget.bin", b"\0\xFF cafe").write("docs/photo.jpg", b"\xFF\xD8 cafe");
    workdir.write("docs/page.html", "<script>cafe()</script>\n<p class='hidden'>caf&eacute;</p>");
    let node = workdir.serve_config(&format!("{PATIENT}{DOCS}encoding = 'windows-1252'")).await;

    let found = search(&node, "cafe").await;
    assert_eq!(found.paths().len(), 4, "{found:?}");
    assert_eq!(found.text.matches("line 41: café").count(), 3, "{found:?}");
    found.assert_has("page.html\n  line 2: café");
    assert!(search(&node, "hidden").await.paths().is_empty());
    for name in ["budget.bin", "photo.jpg", "empty"] {
        assert_eq!(search(&node, name).await.paths(), [name]);
    }
}

#[tokio::test]
async fn under_limits_a_search_to_a_directory_or_to_the_passages_of_one_file() {
    let workdir = Workdir::new();
    workdir.write("docs/a/log", format!("needle\n{}needle\n", log_lines(98)));
    let node = serve(workdir.write("docs/ab/other", "needle"), "").await;
    let under = |uri| Found::with(&node.client, json!({ "query": "needle", "under": uri }));
    assert_eq!(under("file:///a/").await.paths(), ["a/log"]);
    let found = under("file:///a/log").await;
    assert_eq!(found.paths(), ["a/log", "a/log"]);
    found.assert_has("line 1: needle");
    found.assert_has("line 100: needle");
}

#[tokio::test]
async fn the_excerpt_of_a_very_long_line_is_the_part_that_matches() {
    let workdir = Workdir::new();
    let items = "\"é\",".repeat(20_000);
    workdir.write("docs/data.json", format!("[\n{items}\"needle\",{items}]"));
    let found = search(&serve(&workdir, "").await, "needle").await;
    found.assert_has("line 2, after column ");
    found.assert_has("needle");
    assert!(found.text.len() < 600, "{found:?}");
}

#[tokio::test]
async fn a_search_after_a_notification_has_the_edit_the_move_or_the_removal() {
    let workdir = Workdir::new();
    let node = serve(workdir.write("docs/a", "word0"), "").await;
    for number in 1..=12 {
        let mut changes = node.listen(&["file:///a"]).await;
        workdir.write("next", format!("word{number}")).rename("next", "docs/a");
        changes.wait_for(&["file:///a"]).await;
        assert!(search(&node, &format!("word{}", number - 1)).await.paths().is_empty());
        assert_eq!(search(&node, &format!("word{number}")).await.paths(), ["a"]);
    }
    let mut changes = node.listen(&["file:///b"]).await;
    workdir.rename("docs/a", "docs/b");
    changes.wait_for(&["file:///b"]).await;
    assert_eq!(search(&node, "word12").await.paths(), ["b"]);
    let mut changes = node.listen(&["file:///b"]).await;
    workdir.write("docs/.gitignore", "b");
    changes.wait_for(&["file:///b"]).await;
    assert!(search(&node, "word12").await.paths().is_empty());
}

#[tokio::test]
async fn a_log_too_large_to_read_is_searched_and_then_only_its_new_lines_are_indexed() {
    let workdir = Workdir::new();
    let lines = log_lines(60_000);
    workdir.write("docs/log", format!("{lines}first nee"));
    let node = serve(&workdir, "limits.contents_bytes = 100000\nlog_level = 'debug'").await;
    search(&node, "request 59000").await.assert_has("line 59000: request 59000 was served");

    let mut changes = node.listen(&["file:///log"]).await;
    let mut log = std::fs::File::options().append(true).open(workdir.path("docs/log")).unwrap();
    log.write_all(b"dle\nsecond\n").unwrap();
    changes.wait_for(&["file:///log"]).await;
    search(&node, "needle").await.assert_has("line 60001: first needle");
    assert!(search(&node, "nee").await.paths().is_empty());
    node.process.stderr.wait_for("indexing only the end").await;

    // The start changes too, so the file has not merely grown.
    workdir.write("next", format!("rotated\n{}", log_lines(4000))).rename("next", "docs/log");
    let mut changes = node.listen(&["file:///last"]).await;
    workdir.write("docs/last", "");
    changes.wait_for(&["file:///last"]).await;
    search(&node, "rotated").await.assert_has("line 1: rotated");
    assert!(search(&node, "59000").await.paths().is_empty());
}

#[tokio::test]
async fn a_hit_can_be_read_in_a_coloured_log_a_long_line_and_text_with_a_late_bad_byte() {
    let workdir = Workdir::new();
    workdir
        .write("docs/colour.log", "\x1b[31mERROR\x1b[0m \x1b[1mmagpie\x1b[0m\n")
        .write("docs/long.json", format!("first\n{} echidna", "é, ".repeat(50_000)))
        .write("docs/late.log", [&b"quoll\n".repeat(10_000)[..], b"caf\xE9\n"].concat());
    let node = serve(&workdir, "").await;
    let read = async |arguments| {
        let result = node.client.call_tool("read_resource", arguments).await.unwrap();
        result.content[0].as_text().unwrap().to_owned()
    };
    search(&node, "magpie").await.assert_has("line 1: ERROR magpie");

    let found = search(&node, "echidna").await.text;
    let (_, place) = found.split_once("line 2, after column ").expect(&found);
    let column: u64 = place.split(':').next().unwrap().parse().unwrap();
    let window = read(json!({ "uri": "file:///long.json", "offset": 2, "column": column })).await;
    assert!(window.contains("echidna"), "{window:.200}");

    assert_eq!(search(&node, "quoll").await.paths(), ["late.log"]);
    let tail = read(json!({ "uri": "file:///late.log", "offset": -2 })).await;
    assert!(tail.starts_with("quoll\ncaf\u{fffd}\n"), "{tail}");
}
