//! A folder serves what Git does not ignore, with Git itself as the judge.

use std::process::Command;

use crate::harness::{LIST, Node, Workdir};

fn git(workdir: &Workdir, dir: &str, args: &str) -> String {
    let mut command = Command::new("git");
    command.env_clear().env("HOME", workdir.path("")).current_dir(workdir.path(dir));
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
    let output = command.args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Checks that `node` lists and reads those of `names` that Git reports in `dir`, and no others.
async fn assert_agrees_with_git(workdir: &Workdir, dir: &str, node: &Node, names: &[&str]) {
    let untracked = git(workdir, dir, "ls-files -z --others --exclude-standard");
    let expected: Vec<_> = untracked.split('\0').filter(|name| names.contains(name)).collect();
    assert!(!expected.is_empty() && expected.len() < names.len(), "{expected:?}");
    assert_eq!(node.names().await, expected);
    for name in names {
        let path = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        let uri = format!("file:///{path}").replace("%2F", "/");
        assert_eq!(node.is_not_found(&uri).await, !expected.contains(name), "{name}");
    }
}

#[tokio::test]
async fn patterns_mean_what_they_mean_to_git() {
    let workdir = Workdir::new();
    git(&workdir, "docs", "init");
    let patterns = "{{name}}/creds.json\n*.{a,b}\n[[:digit:]]*.log\n[open\n\\#x\n\\!y\nspace\\ \n\
        deep/**/z\n*.key\n!keep.key\nbuild/\n!build/in\n$HOME\n[^a]q\nx**y\n";
    workdir.write("docs/.gitignore", patterns);
    #[rustfmt::skip]
    let names = [
        "{{name}}/creds.json", "name/creds.json", "f.a", "f.{a,b}", "1.log", "a.log", "[open", "#x",
        "!y", "space ", "space", "deep/z", "deep/a/b/z", "a.key", "A.KEY", "keep.key", "build/in",
        "sub/build", "$HOME", "aq", "bq", "xay", "x/y",
    ];
    for name in names {
        workdir.write(&format!("docs/{name}"), "");
    }
    let node = workdir.serve(&["docs"]).await;
    assert_agrees_with_git(&workdir, "docs", &node, &names).await;
    git(&workdir, "docs", "config core.ignoreCase true");
    assert_agrees_with_git(&workdir, "docs", &node, &names).await;
}

#[tokio::test]
async fn a_worktree_has_the_exclusions_of_its_repository() {
    let workdir = Workdir::new();
    for args in ["init", "commit --allow-empty -m first", "worktree add ../tree"] {
        git(&workdir, "docs", args);
    }
    git(&workdir, "docs", "config core.excludesFile ~/mine");
    workdir.write("docs/.git/info/exclude", "*.key").write("mine", "*.pem");
    let names = ["a.key", "a.pem", "a.tmp", "ok"];
    for name in names {
        workdir.write(&format!("tree/sub/{name}"), "");
    }
    let node = workdir.serve(&["tree/sub"]).await;
    assert_agrees_with_git(&workdir, "tree/sub", &node, &names).await;

    let mut notifications = node.listen(&["file:///a.tmp"]).await;
    workdir.write("docs/.git/info/exclude", "*.key\n*.tmp");
    notifications.wait_for(&["file:///a.tmp", LIST]).await;
    assert_agrees_with_git(&workdir, "tree/sub", &node, &names).await;
}

#[tokio::test]
async fn a_repository_inside_the_folder_has_its_own_exclusions() {
    let workdir = Workdir::new();
    workdir.write("docs/app/a.key", "").write("docs/app/a.tmp", "").write("docs/b.key", "");
    git(&workdir, "docs/app", "init");
    let node = workdir.write("docs/app/.git/info/exclude", "*.key").serve(&["docs"]).await;
    assert_eq!(node.names().await, ["app/a.tmp", "b.key"]);
    let mut notifications = node.listen(&[]).await;
    workdir.write("docs/app/.git/info/exclude", "*.key\n*.tmp");
    notifications.wait_for(&[LIST]).await;
    assert_eq!(node.names().await, ["b.key"]);
}
