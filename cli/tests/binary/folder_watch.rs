//! Changes on disk become notifications.

use std::fs;

use mcpcast_testkit::Redis;
use rustix::process::Signal;

use crate::harness::{LIST, Workdir};

const A: &str = "file:///a.md";
const B: &str = "file:///b.md";

/// A change to the files of a test.
type Step = fn(&Workdir) -> &Workdir;

#[tokio::test]
async fn edits_additions_and_removals_are_announced_by_events_and_by_polling() {
    for args in [&["docs"][..], &["docs", "--poll-ms", "20"]] {
        let workdir = Workdir::new();
        let node = workdir.write("docs/a.md", "1").serve(args).await;
        let mut notifications = node.listen(&[A, B]).await;
        workdir.write("docs/a.md", "2");
        assert_eq!(notifications.next().await, A);
        workdir.write("docs/b.md", "new");
        notifications.wait_for(&[B, LIST]).await;
        fs::remove_file(workdir.path("docs/a.md")).unwrap();
        notifications.wait_for(&[A, LIST]).await;
        assert_eq!(node.names().await, ["b.md"]);
    }
}

#[tokio::test]
async fn an_atomic_save_is_an_edit_and_leaves_the_list_alone() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/a.md", "1").write("docs/b.md", "1").serve(&["docs"]).await;
    let mut notifications = node.listen(&[A, B]).await;
    for (name, uri) in [("a.md", A), ("b.md", B), ("a.md", A)] {
        workdir.write("docs/.swap", "2").rename("docs/.swap", &format!("docs/{name}"));
        assert_eq!(notifications.next().await, uri);
    }
}

#[tokio::test]
async fn directories_stay_watched_as_they_are_added_moved_replaced_and_removed() {
    let workdir = Workdir::new();
    let node = workdir.serve(&["docs"]).await;
    let old = "file:///x/deep/f";
    let new = "file:///y/deep/f";
    workdir.write("staging/deep/f", "1");
    let steps: [(Step, &[&str]); 7] = [
        (|dir| dir.rename("staging", "docs/x"), &[old, LIST]),
        (|dir| dir.rename("docs/x", "docs/y"), &[old, new, LIST]),
        (|dir| dir.write("docs/y/deep/f", "2"), &[new]),
        (|dir| dir.rename("docs/y", "away").write("docs/y/deep/f", "3"), &[new]),
        (|dir| dir.write("docs/y/deep/f", "4"), &[new]),
        (|dir| dir.remove_dir("docs/y").write("docs/y/deep/f", "5"), &[new]),
        (|dir| dir.remove_dir("docs/y"), &[new, LIST]),
    ];
    for (change, expected) in steps {
        let mut notifications = node.listen(&[old, new]).await;
        change(&workdir);
        notifications.wait_for(expected).await;
    }
    assert!(node.names().await.is_empty());
}

#[tokio::test]
async fn a_change_of_ignore_rules_takes_effect_at_once_and_is_announced() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/sub/f", "1").serve(&["docs"]).await;
    let uri = "file:///sub/f";
    let mut notifications = node.listen(&[uri]).await;
    workdir.write("docs/.gitignore", "sub");
    assert!(node.is_not_found(uri).await);
    notifications.wait_for(&[uri, LIST]).await;
    workdir.write("docs/.gitignore", "bus");
    notifications.wait_for(&[uri, LIST]).await;
    workdir.write("docs/sub/f", "2");
    notifications.wait_for(&[uri]).await;
}

#[tokio::test]
async fn a_directory_is_closed_while_its_ignore_file_cannot_be_read() {
    let workdir = Workdir::new();
    workdir.write("docs/sub/f", "1").link("docs/sub/.gitignore", "../../loop").link("loop", "loop");
    let node = workdir.serve(&["docs"]).await;
    assert!(node.names().await.is_empty() && node.client.read("file:///sub/f").await.is_err());
    let mut notifications = node.listen(&[]).await;
    fs::remove_file(workdir.path("loop")).unwrap();
    notifications.wait_for(&[LIST]).await;
    assert_eq!(node.process.stderr.all().concat().matches("leaving out").count(), 1);
}

#[tokio::test]
async fn a_link_changes_with_its_target() {
    let workdir = Workdir::new();
    let node = workdir.link("docs/a.md", "sub/real").serve(&["docs"]).await;
    let mut notifications = node.listen(&[A]).await;
    workdir.write("docs/sub/real", "1");
    notifications.wait_for(&[A, LIST]).await;
    workdir.write("docs/sub/real", "2");
    notifications.wait_for(&[A]).await;
}

#[tokio::test]
async fn a_kubernetes_config_map_is_served_and_followed() {
    let workdir = Workdir::new();
    let release = |dir: &str| {
        workdir.write(&format!("docs/{dir}/a.md"), dir).write(&format!("docs/{dir}/sub/f"), dir);
        workdir.link("docs/..data", dir)
    };
    release("..2026_1").link("docs/a.md", "..data/a.md").link("docs/sub", "..data/sub");
    let node = workdir.serve_config("[[folder]]\npath = 'docs'\n[[resource]]\nuri = 'c://a'\nname = 'c'\nfile = 'docs/a.md'").await;
    assert_eq!(node.names().await, ["c", "a.md", "sub/f"]);
    assert!(node.is_not_found("file:///..data/a.md").await);

    let uris = [A, "file:///sub/f", "c://a"];
    let mut notifications = node.listen(&uris).await;
    for (old, new) in [("..2026_1", "..2026_2"), ("..2026_2", "..2026_3")] {
        release(new);
        fs::remove_dir_all(workdir.path(&format!("docs/{old}"))).unwrap();
        notifications.wait_for(&uris).await;
        for uri in uris {
            assert_eq!(node.text(uri).await, new);
        }
    }
}

#[tokio::test]
async fn the_folder_itself_may_be_relinked_or_made_anew() {
    let workdir = Workdir::new();
    workdir.write("v1/a.md", "1").write("v2/a.md", "2").link("current", "v1");
    let node = workdir.serve(&["current"]).await;
    let steps: [Step; 5] = [
        |dir| dir.link("current", "v2"),
        |dir| dir.remove_dir("v2").write("v2/a.md", "3"),
        |dir| dir.write("v2/a.md", "4"),
        |dir| dir.rename("v2", "old").rename("v1", "v2"),
        |dir| dir.write("v2/a.md", "5"),
    ];
    for change in steps {
        let mut notifications = node.listen(&[A]).await;
        change(&workdir);
        notifications.wait_for(&[A]).await;
    }
    assert_eq!(node.text(A).await, "5");
}

#[tokio::test]
async fn whoever_read_a_state_that_no_scan_saw_is_told_when_it_has_passed() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/sub/f", "1").serve(&["docs", "--poll-ms", "3600000"]).await;
    let mut notifications = node.listen(&[A, "file:///sub/f"]).await;
    workdir.write("docs/a.md", "brief").rename("docs/sub", "away");
    assert!(node.text(A).await == "brief" && node.is_not_found("file:///sub/f").await);
    workdir.rename("docs/a.md", "gone").rename("away", "docs/sub");
    assert_eq!(node.names().await, ["sub/f"]);
    notifications.wait_for(&[A, "file:///sub/f"]).await;
}

#[tokio::test]
async fn a_subscriber_that_rereads_when_told_ends_up_current_after_any_changes() {
    const PATHS: [&str; 8] = ["a", "b", "a/a", "a/b", "b/a", "b/b", "a/a/a", "b/b/a"];
    let workdir = Workdir::new();
    let mut random = fastrand::Rng::with_seed(7);
    let node = workdir.serve(&["docs"]).await;
    let uris = PATHS.map(|path| format!("file:///{path}"));
    let mut notifications = node.listen(&uris.each_ref().map(String::as_str)).await;
    let mut held: [Option<String>; 8] = Default::default();
    for round in 0..25 {
        for step in 0..random.usize(1..8) {
            let [path, other] =
                [(); 2].map(|()| workdir.path("docs").join(random.choice(PATHS).unwrap()));
            // Many of these fail, on a path that is missing or of the other kind.
            let _ = match random.u8(..8) {
                0 => fs::remove_dir_all(path),
                1 => fs::remove_file(path),
                2 | 3 => fs::rename(path, other),
                _ => fs::create_dir_all(path.parent().unwrap())
                    .and_then(|()| fs::write(path, format!("{round}.{step}"))),
            };
        }
        let on_disk = PATHS.map(|path| fs::read_to_string(workdir.path("docs").join(path)).ok());
        while held != on_disk {
            let told = notifications.next().await;
            if let Some(at) = uris.iter().position(|uri| *uri == told) {
                held[at] = if node.is_not_found(&told).await {
                    None
                } else {
                    Some(node.text(&told).await)
                };
            }
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_edit_is_found_although_the_event_queue_overflowed() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/a.md", "1").serve(&["docs"]).await;
    let mut notifications = node.listen(&[A]).await;
    let room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    node.process.signal(Signal::STOP);
    workdir.write("docs/.x", "");
    for _ in 0..room.trim().parse::<usize>().unwrap() / 2 {
        workdir.rename("docs/.x", "docs/.y").rename("docs/.y", "docs/.x");
    }
    workdir.write("docs/a.md", "2");
    node.process.signal(Signal::CONT);
    notifications.wait_for(&[A]).await;
}

#[tokio::test]
async fn nodes_that_share_a_volume_announce_an_edit_once() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    workdir.write("docs/a.md", "0").write("docs/b.md", "0");
    let args = ["docs", "--redis", &redis.url()];
    let first = workdir.serve(&args).await;
    let second = workdir.serve(&args).await;
    let mut notifications = first.listen(&[A, B]).await;
    for (name, uri) in [("a.md", A), ("b.md", B), ("a.md", A), ("b.md", B)] {
        workdir.write("next", "1").rename("next", &format!("docs/{name}"));
        // A list makes the second node see this version, rather than skip to a later one.
        second.names().await;
        assert_eq!(notifications.next().await, uri);
    }
}

#[tokio::test]
async fn an_edit_made_while_the_hub_is_away_is_announced_when_it_is_back() {
    let workdir = Workdir::new();
    let redis = Redis::start().await;
    let link = redis.link().await;
    workdir.write("docs/a.md", "1").write("other/a.md", "1");
    let mut editor = workdir.command(&["serve", "docs", "--redis", &link.url()]);
    let editor = crate::harness::Node::start(editor.env("MCPCAST_LOG_LEVEL", "debug")).await;
    let listener = workdir.serve(&["other", "--redis", &redis.url()]).await;
    let mut notifications = listener.listen(&[A]).await;

    link.cut();
    workdir.write("docs/a.md", "2");
    editor.process.stderr.wait_for("will announce changes later").await;
    link.restore();
    notifications.wait_for(&[A]).await;
}

#[tokio::test]
async fn another_tenant_does_not_hear_that_a_folder_gained_a_file() {
    let workdir = Workdir::new();
    workdir.write("open/a", "1").write("acme/a", "1");
    let config = "anonymous = true
        token = [{ secret = 'ada', subject = 'ada', tenant = 'acme' }]
        folder = [
            { path = 'open', uri = 'file:///open/' },
            { path = 'acme', uri = 'file:///acme/', tenants = ['acme'] },
        ]";
    let mut node = workdir.serve_config(config).await;
    let mut outsider = node.listen(&["file:///open/a"]).await;
    node.client = node.client.clone().with_token("ada").unwrap();
    let mut ada = node.listen(&[]).await;

    workdir.write("acme/b", "1");
    ada.wait_for(&[LIST]).await;
    workdir.write("open/a", "2");
    assert_eq!(outsider.next().await, "file:///open/a");
}

#[tokio::test]
async fn the_readiness_probe_says_that_a_folder_is_away_but_not_which() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/f", "1").serve(&["docs"]).await;
    let wait_until_probe_has = async |expected: serde_json::Value| loop {
        let response = reqwest::get(format!("{}/readyz", node.url)).await.unwrap();
        assert_eq!(response.status(), 200);
        let body: serde_json::Value =
            serde_json::from_str(&response.text().await.unwrap()).unwrap();
        if body["problems"] == expected {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    };
    workdir.rename("docs", "away");
    let problem = serde_json::json!({ "sources": "the folder is missing" });
    mcpcast_testkit::within("the problem", wait_until_probe_has(problem)).await;
    workdir.rename("away", "docs");
    mcpcast_testkit::within("its end", wait_until_probe_has(serde_json::Value::Null)).await;
}
