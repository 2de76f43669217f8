//! A folder that holds another source.

use axum::Router;

use crate::harness::{Workdir, mock};

#[tokio::test]
async fn an_open_folder_gives_away_nothing_of_a_restricted_one_inside_it() {
    for inner_uri in ["file:///private/", "secret://"] {
        let workdir = Workdir::new();
        workdir.write("docs/open", "").write("docs/private/plan", "").write("docs/salaries", "");
        workdir.link("docs/shortcut", "private/plan");
        let config = format!(
            "token = [
                {{ secret = 'ada', subject = 'ada', tenant = 'a' }},
                {{ secret = 'bob', subject = 'bob', tenant = 'b' }},
            ]
            folder = [
                {{ path = 'docs' }},
                {{ path = 'docs/private', uri = '{inner_uri}', tenants = ['a'] }},
            ]
            resource = [{{ uri = 'hr://pay', name = 'pay', file = 'docs/salaries', tenants = ['a'] }}]"
        );
        let mut node = workdir.serve_config(&config).await;
        node.client = node.client.clone().with_token("bob").unwrap();
        assert_eq!(node.names().await, ["open"]);
        for (typed, expected) in [("", &["open"][..]), ("private/", &[])] {
            let values = node.client.complete_template("file:///{+path}", "path", typed, &[]).await;
            assert_eq!(values.unwrap(), expected);
        }
        for path in ["private/plan", "shortcut", "salaries"] {
            assert!(node.is_not_found(&format!("file:///{path}")).await, "{path}");
        }

        node.client = node.client.clone().with_token("ada").unwrap();
        let mut names = node.names().await;
        names.sort();
        assert_eq!(names, ["open", "pay", "plan"]);
    }
}

#[tokio::test]
async fn a_uri_that_another_source_answers_is_listed_once() {
    let workdir = Workdir::new();
    workdir.write("docs/sub/f", "").write("docs/a", "");
    let config = "folder = [{ path = 'docs' }, { path = 'docs/sub', uri = 'file:///sub/' }]
        resource = [{ uri = 'file:///a', text = 'fixed' }]";
    let listed = workdir.serve_config(config).await.client.resources().await.unwrap();
    let uris: Vec<_> = listed.into_iter().map(|info| info.uri).collect();
    assert_eq!(uris, ["file:///a", "file:///sub/f"]);
}

#[tokio::test]
async fn a_uri_that_an_upstream_answers_is_neither_listed_nor_completed() {
    let api = mock(Router::new().fallback("upstream")).await;
    let workdir = Workdir::new();
    workdir.write("docs/orders/1", "disk").write("docs/orders/old/2", "disk");
    let config = format!(
        "folder = [{{ path = 'docs' }}]
        upstream = [{{ uri = 'file:///orders/{{id}}', url = '{api}/{{id}}' }}]"
    );
    let node = workdir.serve_config(&config).await;
    assert_eq!(node.text("file:///orders/1").await, "upstream");
    assert_eq!(node.text("file:///orders/old/2").await, "disk");
    assert_eq!(node.names().await, ["orders/old/2"]);
    let values = node.client.complete_template("file:///{+path}", "path", "orders/1", &[]).await;
    assert_eq!(values.unwrap(), [""; 0]);
}
