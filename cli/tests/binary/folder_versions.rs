//! A folder announces the files whose contents changed, however that happened, and no others.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::harness::{LIST, Workdir};

const A: &str = "file:///a.md";
const LAST: &str = "file:///last";

#[tokio::test]
async fn a_folder_is_followed_when_its_parent_is_swapped() {
    let workdir = Workdir::new();
    workdir
        .write("site/public/a.md", "1")
        .write("next/public/a.md", "2")
        .write("next/public/b", "");
    let node = workdir.serve(&["site/public"]).await;
    let mut notifications = node.listen(&[A]).await;
    workdir.rename("site", "old").rename("next", "site");
    notifications.wait_for(&[A, LIST]).await;
    assert_eq!(node.names().await, ["a.md", "b"]);
    let mut notifications = node.listen(&[A]).await;
    workdir.write("site/public/a.md", "3");
    notifications.wait_for(&[A]).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_write_through_a_memory_map_is_announced_on_closing() {
    use tokio::io::AsyncWriteExt;

    // The second write is to a page that is dirty already, and so changes no timestamp.
    const SCRIPT: &str = "import mmap, sys
file = open(sys.argv[1], 'r+b')
mapped = mmap.mmap(file.fileno(), 0)
mapped[0] = ord('2')
print('written', flush=True)
input()
mapped[0] = ord('3')";
    for size in [1, 5 << 20] {
        let workdir = Workdir::new();
        workdir.write("docs/a.md", "1".repeat(size));
        let mut python = tokio::process::Command::new("python3");
        let mut writer = crate::harness::Process::start(
            python.args(["-c", SCRIPT]).arg(workdir.path("docs/a.md")),
        );
        writer.stdout.wait_for("written").await;
        let node = workdir.serve(&["docs"]).await;
        let mut notifications = node.listen(&[A]).await;
        writer.child.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
        assert_eq!(notifications.next().await, A);
        assert!(node.text(A).await.starts_with('3'));
    }
}

#[tokio::test]
async fn a_swap_announces_the_one_file_that_differs_and_chmod_announces_none() {
    let workdir = Workdir::new();
    let mut uris = vec![A.to_owned(), LAST.to_owned()];
    for n in 0..434 {
        workdir.write(&format!("v1/{n}"), "same").write(&format!("v2/{n}"), "same");
        uris.push(format!("file:///{n}"));
    }
    workdir.write("v1/a.md", "1").write("v2/a.md", "2").write("v1/last", "").write("v2/last", "");
    let node = workdir.link("current", "v1").serve(&["current"]).await;
    let mut notifications = node.listen(&uris.iter().map(String::as_str).collect::<Vec<_>>()).await;
    workdir.link("current", "v2");
    assert_eq!(notifications.next().await, A);

    for file in fs::read_dir(workdir.path("v2")).unwrap() {
        fs::set_permissions(file.unwrap().path(), Permissions::from_mode(0o600)).unwrap();
    }
    // A list waits for the scan, so whatever that announces comes before the last edit.
    node.names().await;
    workdir.write("v2/last", "2");
    assert_eq!(notifications.next().await, LAST);
}

#[tokio::test]
async fn a_link_changes_with_each_link_and_directory_on_its_way() {
    let workdir = Workdir::new();
    workdir.write("docs/one/f", "1").write("docs/two/f", "2").write("docs/other/keep", "");
    workdir.link("docs/other/hop", "../one").link("docs/a.md", "other/hop/f");
    let node = workdir.serve(&["docs"]).await;
    let uris = [A, "file:///other/hop/f"];
    let steps: [fn(&Workdir) -> &Workdir; 4] = [
        |dir| dir.link("docs/other/hop", "../two"),
        |dir| dir.write("docs/two/f", "3"),
        |dir| dir.rename("docs/two", "away"),
        |dir| dir.rename("away", "docs/two"),
    ];
    for change in steps {
        let mut notifications = node.listen(&uris).await;
        change(&workdir);
        notifications.wait_for(&uris).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_append_does_not_rescan_unrelated_links() {
    let workdir = Workdir::new();
    workdir.write("docs/a.md", "").write("docs/target", "");
    for n in 0..20_000 {
        std::os::unix::fs::symlink("target", workdir.path(&format!("docs/link-{n}"))).unwrap();
    }
    // The first build of the search index would be counted with the appends.
    let node = workdir.serve_config("resource_tools = false\n[[folder]]\npath = 'docs'").await;
    let cpu_ticks = || -> u64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", node.process.child.id().unwrap()));
        stat.unwrap().split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    };
    let first_scan = cpu_ticks();
    let mut notifications = node.listen(&[A]).await;
    for length in 1..=20 {
        workdir.write("docs/a.md", "x".repeat(length));
        notifications.wait_for(&[A]).await;
    }
    let appends = cpu_ticks() - first_scan;
    assert!(appends < first_scan, "20 appends took {appends} ticks, and one scan {first_scan}");
}
