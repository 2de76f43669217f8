//! What a folder serves, and what it must not.

use crate::harness::{Node, Workdir};

#[tokio::test]
async fn files_arrive_byte_for_byte_as_text_or_blobs() {
    let workdir = Workdir::new();
    let files: [(_, &[u8], _, _); 5] = [
        ("windows.md", b"a\r\nb", true, "text/markdown"),
        ("empty", b"", true, "text/plain"),
        ("app.ts", b"let a", true, "text/x-typescript"),
        ("latin1.txt", b"caf\xE9", false, "text/plain"),
        ("a/logo.png", b"\x89PNG\xFB\xFF", false, "image/png"),
    ];
    let node = workdir.serve(&["docs"]).await;
    for (name, bytes, is_text, mime_type) in files {
        workdir.write(&format!("docs/{name}"), bytes);
        let read = node.client.read(&format!("file:///{name}")).await.unwrap().remove(0);
        assert_eq!((read.as_bytes(), read.as_text().is_some()), (bytes, is_text), "{name}");
        assert_eq!(read.mime_type.unwrap(), mime_type);
    }
}

#[tokio::test]
async fn every_listed_uri_reads_back_whatever_the_name() {
    let workdir = Workdir::new();
    let names =
        ["a b+c.md", "café/ü.md", "100%25.md", "q?x#y", "v1..v2", "[a](b)&'c'", "a\\b", "a\nb"];
    for name in names {
        workdir.write(&format!("docs/{name}"), name);
    }
    let node = workdir.serve(&["docs"]).await;
    let listed = node.client.resources().await.unwrap();
    assert_eq!(listed.len(), names.len());
    for info in listed {
        assert_eq!(node.text(&info.uri).await, info.name);
    }
    assert_eq!(node.text("file:///café/ü.md").await, "café/ü.md");
    assert_eq!(node.text("file:///q%3Fx%23y").await, "q?x#y");
    assert_eq!(node.text("file:///a%20b%2Bc.md").await, "a b+c.md");
}

#[tokio::test]
async fn nothing_hidden_ignored_special_or_outside_is_listed_or_read() {
    let workdir = Workdir::new();
    workdir.write("docs/.gitignore", "\u{feff}*.key\r\nbuild/\r\n!.env\r\n");
    workdir.write("docs/sub/.gitignore", "!open.key\n/local");
    let secrets = [".env", ".git/config", "a.key", "build/x", "sub/b.key", "sub/local", "..x/y"];
    for name in secrets.iter().chain(&["../secret", "ok", "sub/open.key"]) {
        workdir.write(&format!("docs/{name}"), name);
    }
    let links = [
        ("to-outside", "../secret"),
        ("to-parent", ".."),
        ("to-hidden", ".env"),
        ("to-git", ".git"),
        ("to-dots", "..x/y"),
        ("to-ignored", "build/x"),
        ("to-itself", "to-itself"),
        ("sub/up", ".."),
        ("link.key", "ok"),
    ];
    for (name, target) in links.iter().chain(&[("alias", "ok")]) {
        workdir.link(&format!("docs/{name}"), target);
    }
    let mkfifo = std::process::Command::new("mkfifo")
        .args([workdir.path("docs/pipe"), workdir.path("docs/build/.gitignore")])
        .status();
    assert!(mkfifo.unwrap().success());

    let node = workdir.serve(&["docs"]).await;
    assert_eq!(node.names().await, ["alias", "ok", "sub/open.key"]);
    let completed = node.client.complete_template("file:///{+path}", "path", "", &[]).await;
    assert_eq!(completed.unwrap(), ["alias", "ok", "sub/open.key"]);
    assert_eq!(node.text("file:///alias").await, "ok");

    let outside = workdir.path("secret").display().to_string();
    let spellings = [
        "../secret",
        "..%2Fsecret",
        "%2e%2e/secret",
        "sub/../a.key",
        "./ok",
        "sub%2Fopen.key",
        "ok/",
        "sub//open.key",
        "ok%00",
        "to-parent/secret",
        "to-git/config",
        "sub/up/ok",
        "sub",
        "pipe",
        &outside,
        &"n".repeat(300),
    ];
    for path in secrets.into_iter().chain(links.map(|(name, _)| name)).chain(spellings) {
        assert!(node.is_not_found(&format!("file:///{path}")).await, "{path}");
    }
}

#[tokio::test]
async fn a_folder_keeps_back_the_configuration_that_names_it() {
    let workdir = Workdir::new();
    workdir.write("a", "").link("alias", "mcpcast.toml");
    let node = workdir.serve_config("publish_token = 's3cret'\n[[folder]]\npath = '.'").await;
    assert_eq!(node.names().await, ["a"]);
    assert!(
        node.is_not_found("file:///mcpcast.toml").await && node.is_not_found("file:///alias").await
    );
}

#[tokio::test]
async fn the_repository_around_a_folder_lends_its_ignore_rules() {
    let workdir = Workdir::new();
    workdir.write(".git/info/exclude", "mine").write(".gitignore", "/docs/drafts\n*.log");
    for name in ["mine", "drafts/a", "x.log", "ok"] {
        workdir.write(&format!("docs/{name}"), "");
    }
    let node = workdir.serve(&["docs"]).await;
    assert_eq!(node.names().await, ["ok"]);
    assert!(node.is_not_found("file:///drafts/a").await);

    let mut notifications = node.listen(&["file:///x.log"]).await;
    workdir.write(".gitignore", "/docs/drafts");
    notifications.wait_for(&["file:///x.log"]).await;
}

#[tokio::test]
async fn a_file_past_the_limit_is_refused_without_being_read() {
    let workdir = Workdir::new();
    std::fs::File::create(workdir.path("docs/huge")).unwrap().set_len(1 << 40).unwrap();
    let error = workdir.serve(&["docs"]).await.client.read("file:///huge").await.unwrap_err();
    assert!(error.to_string().contains("contents_bytes"), "{error}");
}

#[tokio::test]
async fn pages_cover_each_file_once_and_a_new_file_is_listed_at_once() {
    let workdir = Workdir::new();
    let node =
        Node::start(workdir.command(&["serve", "docs"]).env("MCPCAST_LIMITS_PAGE_SIZE", "7")).await;
    let polled = workdir.serve(&["docs", "--poll-ms", "3600000"]).await;
    let mut names: Vec<_> = (0..28).map(|n| format!("d{}/f{n}", n % 3)).collect();
    for name in &names {
        workdir.write(&format!("docs/{name}"), "");
    }
    names.sort();
    assert_eq!(polled.names().await, names);
    mcpcast_testkit::eventually("all are listed", || async { node.names().await == names }).await;
}

#[tokio::test]
async fn a_folder_is_never_served_from_the_cache() {
    let workdir = Workdir::new();
    let config = "[[folder]]\npath = 'docs'\nuri = 'wiki://pages'\npoll_ms = 3600000\n\
        cache_ttl_ms = 60000\ncache_scope = 'public'";
    let node = workdir.serve_config(config).await;
    for version in ["1", "2"] {
        workdir.write("docs/a", version);
        assert_eq!(node.text("wiki://pages/a").await, version);
    }
}

#[tokio::test]
async fn text_is_decoded_by_its_mark_or_else_by_the_configured_encoding() {
    let workdir = Workdir::new();
    workdir.write("docs/wide.csv", b"\xFF\xFEa\0,\0\xE9\0").write("docs/a.json", "\u{feff}[\"é\"]");
    workdir.write("docs/legacy.csv", b"caf\xE9 \x80");
    let blobs: [(_, &[u8]); 3] =
        [("cut.csv", b"\xFF\xFEa"), ("a.png", b"\x89PNG"), ("core", b"\xE9\0\x01")];
    let config = "[[folder]]\npath = 'docs'\nencoding = 'windows-1252'\n\
        [[resource]]\nuri = 'c://a'\nfile = 'docs/legacy.csv'\nencoding = 'latin1'";
    let node = workdir.serve_config(config).await;
    assert_eq!(node.text("file:///wide.csv").await, "a,é");
    assert_eq!(node.text("file:///a.json").await, "[\"é\"]");
    assert_eq!(node.text("file:///legacy.csv").await, "café €");
    assert_eq!(node.text("c://a").await, "café €");
    for (name, bytes) in blobs {
        workdir.write(&format!("docs/{name}"), bytes);
        let read = node.client.read(&format!("file:///{name}")).await.unwrap().remove(0);
        assert_eq!((read.as_bytes(), read.as_text()), (bytes, None), "{name}");
    }
}

#[tokio::test]
async fn large_reads_take_turns_where_there_is_no_room_for_all() {
    let workdir = Workdir::new();
    let text = "x".repeat(1_000_000);
    workdir.write("docs/large.txt", &text);
    let mut command = workdir.command(&["serve", "docs"]);
    let node = Node::start(command.env("MCPCAST_LIMITS_BUFFERED_BYTES", "2500000")).await;
    let reads = (0..12).map(|_| node.text("file:///large.txt"));
    assert!(futures_util::future::join_all(reads).await.iter().all(|read| *read == text));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_file_that_is_longer_than_its_size_says_is_read_whole() {
    let workdir = Workdir::new();
    let node =
        workdir.serve_config("resource = [{ uri = 'x://os', file = '/proc/version' }]").await;
    assert_eq!(node.text("x://os").await, std::fs::read_to_string("/proc/version").unwrap());
}
