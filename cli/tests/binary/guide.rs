//! `docs/rest-api.md`, step by step, with the example that it describes.

use mcpcast_testkit::{eventually, free_port};
use tokio::process::Command;

use crate::harness::{Node, Process, Workdir};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders");

#[tokio::test]
async fn a_python_api_becomes_live_cached_resources() {
    let workdir = Workdir::new();
    let port = free_port().to_string();
    let env = [("PUBLISH_TOKEN", "secret"), ("ORDERS_PORT", &port)];
    let config = format!("{EXAMPLE}/mcpcast.toml");
    let node = Node::start(workdir.command(&["serve", "--config", &config]).envs(env)).await;
    let mut python = Command::new("python3");
    python.arg(format!("{EXAMPLE}/service.py")).envs(env).env("MCPCAST_URL", &node.url);
    let service = Process::start(&mut python);
    eventually("the API is up", || node.is_not_found("orders://7")).await;

    let watch = Process::start(&mut workdir.command(&["watch", &node.url, "orders://42"]));
    watch.stderr.wait_for("watching").await;
    let read = async || workdir.run(&["read", &node.url, "orders://42"]).await.stdout;
    for _ in 0..3 {
        assert_eq!(read().await, r#"{"id": 42, "status": "placed"}"#);
    }
    let ship = reqwest::Client::new().post(format!("http://127.0.0.1:{port}/orders/42/ship"));
    ship.send().await.unwrap().error_for_status().unwrap();
    service.stderr.wait_for("POST /orders/42/ship").await;
    let fetches = service.stderr.all().concat().matches("GET /orders/42").count();
    assert_eq!(fetches, 1, "the cache answers all but the first read");

    watch.stdout.wait_for("orders://42").await;
    assert_eq!(read().await, r#"{"id": 42, "status": "shipped"}"#);
}

#[test]
fn the_guide_quotes_the_example_as_it_is() {
    let read = |path: &str| std::fs::read_to_string(format!("{EXAMPLE}/{path}")).unwrap();
    let guide = read("../../../docs/rest-api.md");
    for (language, file) in [("toml", "mcpcast.toml"), ("python", "service.py")] {
        let block = guide.split(&format!("```{language}\n")).nth(1).unwrap();
        assert!(read(file).contains(block.split("```").next().unwrap()), "{file}");
    }
}
