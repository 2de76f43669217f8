//! The names that people and their systems give to files.

use crate::harness::Workdir;

#[tokio::test]
async fn a_name_is_read_completed_and_announced_in_either_unicode_form() {
    let workdir = Workdir::new();
    let on_disk = "docs/th\u{e9}/cafe\u{301}.md";
    let node = workdir.write(on_disk, "1").serve(&["docs"]).await;
    let uris = ["file:///th%C3%A9/caf%C3%A9.md", "file:///the%CC%81/cafe%CC%81.md"];
    for uri in uris {
        assert_eq!(node.text(uri).await, "1");
    }
    let values = node.client.complete_template("file:///{+path}", "path", "the\u{301}", &[]).await;
    assert_eq!(values.unwrap().len(), 1);
    let mut notifications = node.listen(&uris).await;
    workdir.write(on_disk, "2");
    notifications.wait_for(&uris).await;
}

#[tokio::test]
async fn a_spelling_that_would_never_be_announced_is_not_found() {
    let workdir = Workdir::new();
    let node = workdir.write("docs/é/é", "").serve(&["docs"]).await;
    assert!(node.is_not_found("file:///%C3%A9/e%CC%81").await);
}

#[tokio::test]
async fn each_spelling_of_a_local_file_is_read_subscribed_to_and_published() {
    let workdir = Workdir::new();
    workdir.write("docs/a.md", "1");
    let node = workdir.serve_config("publish_token = 'p'\nfolder = [{ path = 'docs' }]").await;
    for uri in ["file:///a.md", "file:/a.md", "file://localhost/a.md"] {
        assert_eq!(node.text(uri).await, "1");
        for published in ["file:///a.md", "file:/a.md", "file://localhost/a.md"] {
            let mut notifications = node.listen(&[uri]).await;
            let args = ["publish", published, "--url", &node.url, "--token", "p"];
            assert_eq!(workdir.run(&args).await.code, 0);
            notifications.wait_for(&[uri]).await;
        }
    }
    let mut notifications = node.listen(&["file:/a.md"]).await;
    workdir.write("docs/a.md", "2");
    notifications.wait_for(&["file:/a.md"]).await;
}

#[tokio::test]
async fn a_completion_can_be_put_into_the_template() {
    let workdir = Workdir::new();
    workdir.write("docs/C#.md", "sharp").write("docs/100%25?", "percent");
    let node = workdir.serve(&["docs"]).await;
    for (typed, text) in [("C#", "sharp"), ("C%23", "sharp"), ("100%", "percent")] {
        let values = node.client.complete_template("file:///{+path}", "path", typed, &[]).await;
        assert_eq!(node.text(&format!("file:///{}", values.unwrap()[0])).await, text);
    }
}

#[tokio::test]
async fn files_that_windows_hides_are_not_served() {
    let workdir = Workdir::new();
    let hidden = ["Thumbs.db", "Desktop.ini", "~$budget.xlsx"];
    for name in hidden {
        workdir.write(&format!("docs/{name}"), "");
    }
    let node = workdir.write("docs/budget.xlsx", "").serve(&["docs"]).await;
    assert_eq!(node.names().await, ["budget.xlsx"]);
    for name in hidden {
        assert!(node.is_not_found(&format!("file:///{name}")).await, "{name}");
    }
}

#[tokio::test]
async fn a_tilde_that_no_shell_expanded_means_the_home_directory() {
    let workdir = Workdir::new();
    let node = workdir.write("notes/a.md", "").serve(&["~/notes"]).await;
    assert_eq!(node.names().await, ["a.md"]);
}

#[tokio::test]
async fn a_tilde_in_the_configuration_means_the_home_directory_too() {
    let workdir = Workdir::new();
    let config = "folder = [{ path = '~/notes' }]
        resource = [{ uri = 'x://plan', file = '~/plan.md' }]";
    workdir.write("notes/a.md", "a").write("plan.md", "plan").write("etc/node.toml", config);
    let node = workdir.serve(&["--config", "etc/node.toml"]).await;
    assert_eq!(node.text("file:///a.md").await, "a");
    assert_eq!(node.text("x://plan").await, "plan");
}
