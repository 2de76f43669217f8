//! A folder that cannot be read says why, to its callers and once in the log.

use crate::harness::{LIST, Node, Workdir};

const A: &str = "file:///a.md";

async fn assert_fails_with(node: &Node, cause: &str) {
    for _ in 0..3 {
        let errors = [
            node.client.resources().await.unwrap_err(),
            node.client.read(A).await.unwrap_err(),
            node.client.complete_template("file:///{+path}", "path", "", &[]).await.unwrap_err(),
        ];
        for error in errors {
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}

async fn assert_recovered_after_one_warning(node: &Node, cause: &str) {
    node.process.stderr.wait_for("serving a source again").await;
    let log = node.process.stderr.all().join("\n");
    assert_eq!(log.matches(cause).count(), 1, "{log}");
    assert_eq!(node.names().await, ["a.md"]);
}

#[tokio::test]
async fn a_folder_that_disappears_fails_until_it_is_back() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/a.md", "1").serve(&["docs"]).await;
    let mut notifications = node.listen(&[A]).await;
    workdir.rename("docs", "away");
    notifications.wait_for(&[A, LIST]).await;
    assert_fails_with(&node, "the folder is missing").await;
    workdir.rename("away", "docs");
    notifications.wait_for(&[A, LIST]).await;
    assert_recovered_after_one_warning(&node, "the folder is missing").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_lack_of_file_descriptors_is_an_error_and_loses_no_edit() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let workdir = Workdir::new();
    let node = workdir.write("docs/a.md", "1").write("docs/.gitignore", "x").serve(&["docs"]).await;
    let mut notifications = node.listen(&[A]).await;
    // This opens the connection that the failing requests will use.
    node.names().await;
    let pid = Pid::from_raw(node.process.child.id().unwrap() as i32);
    let none = Rlimit { current: Some(3), ..getrlimit(Resource::Nofile) };
    let before = prlimit(pid, Resource::Nofile, none).unwrap();
    workdir.write("docs/a.md", "2");
    assert_fails_with(&node, "Too many open files").await;
    prlimit(pid, Resource::Nofile, before).unwrap();
    assert_eq!(notifications.next().await, A);
    assert_recovered_after_one_warning(&node, "Too many open files").await;
}
