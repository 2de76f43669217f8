//! The binary's tools for agents.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_common::fixtures;
use serde_json::{Value, json};

use super::binary::{self, FOLDERS};
use crate::case::{Case, Form};
use crate::http::{Connection, Request};
use crate::mcp;
use crate::process::Node;
use crate::trial::Trial;

const LOG_LINES: usize = 1_000_000;
const WAITERS: usize = 10_000;

pub fn cases() -> Vec<Case> {
    let cases = [
        Case::new("agent-tools", "Searches, lists and reads in a large folder", tools),
        Case::new("agent-log", "Reads windows of a log of 50 MB", log),
        Case::new("agent-waits", "One publish to 10,000 waiting calls, and their memory", waits),
    ];
    cases.map(|case| case.form(Form::Binary)).into()
}

fn call(tool: &str, arguments: &Value) -> Request {
    mcp::request("tools/call", json!({ "name": tool, "arguments": arguments }))
}

async fn text_of(connection: &mut Connection, request: &Request) -> Result<String> {
    let result = mcp::call(connection, request).await?;
    Ok(result["content"][0]["text"].as_str().unwrap_or_default().to_owned())
}

/// Repeats `request`, whose result must hold `expected`, and records the time as `name`.
async fn time(
    trial: &Trial,
    node: &Node,
    name: &str,
    request: Request,
    expected: &str,
) -> Result<()> {
    let mut connection = Connection::open(node.address).await?;
    let step = async || {
        let text = text_of(&mut connection, &request).await?;
        ensure!(text.contains(expected), "{name} gave {text:.300}");
        Ok(())
    };
    let usage = trial.repeat(&node.process, step).await?;
    trial.record(&format!("ms for {name}"), usage.millis_each());
    Ok(())
}

/// Waits until the index is built, so that nothing else is timed while that takes the core.
pub async fn wait_for_index(node: &Node) -> Result<()> {
    let mut connection = Connection::open(node.address).await?;
    let search = call("search_resources", &json!({ "query": "entry" }));
    while text_of(&mut connection, &search).await?.contains("incomplete") {}
    Ok(())
}

async fn tools(trial: Trial) -> Result<()> {
    for (variant, count) in FOLDERS {
        let (trial, folder) = (trial.variant(variant), binary::notes(&trial, count)?);
        let node = Node::start(&mut binary::serve_folder(&trial, &folder)?).await?;
        wait_for_index(&node).await?;
        let (note, entry) = (binary::note(4242), fixtures::entry(4242));
        for (name, tool, arguments, expected) in [
            ("a search", "search_resources", json!({ "query": entry }), note.as_str()),
            ("the top level", "list_resources", json!({}), "(100 resources)"),
            ("a directory", "list_resources", json!({ "under": "file:///42/" }), &note),
            ("a read", "read_resource", json!({ "uri": format!("file:///{note}") }), &entry),
            ("a hint", "read_resource", json!({ "uri": "file:///4242.md" }), &note),
        ] {
            time(&trial, &node, name, call(tool, &arguments), expected).await?;
        }
    }
    Ok(())
}

async fn log(trial: Trial) -> Result<()> {
    let lines: Vec<_> = (1..=LOG_LINES).map(|number| format!("{number:049}\n")).collect();
    std::fs::write(trial.lab.scratch.path().join("service.log"), lines.concat())?;
    let toml = "[[resource]]\nuri = 'logs://service'\nfile = 'service.log'";
    let node = Node::start(&mut binary::serve(&trial, toml)?).await?;
    for (name, offset, line) in
        [("its start", 1, 1), ("its middle", 500_000, 500_000), ("its tail", -100, LOG_LINES)]
    {
        let read = call("read_resource", &json!({ "uri": "logs://service", "offset": offset }));
        time(&trial, &node, name, read, &lines[line - 1]).await?;
    }
    trial.record("MiB afterwards", node.process.memory()? / 1024.0);
    Ok(())
}

async fn waits(trial: Trial) -> Result<()> {
    let node = Node::start(&mut binary::serve(&trial, binary::CONFIG)?).await?;
    let uris = ["config://app".to_owned()];
    let mut publisher = Connection::open(node.address).await?;
    let read = text_of(&mut publisher, &call("read_resource", &json!({ "uri": uris[0] }))).await?;
    let since = read.rsplit(' ').next();
    let wait = call("wait_for_changes", &json!({ "uris": uris, "since": since })).encode();

    let idle = node.process.memory()?;
    let mut waiters = Vec::new();
    for _ in 0..WAITERS {
        let mut connection = Connection::open(node.address).await?;
        connection.send(&wait).await?;
        waiters.push(connection);
    }
    // A waiting call sends nothing, so there is no sign that the last one has begun.
    tokio::time::sleep(Duration::from_secs(1)).await;
    trial.record("KiB for a waiting call", (node.process.memory()? - idle) / WAITERS as f64);

    let started = Instant::now();
    publisher.exchange(&mcp::publish(&uris).encode()).await?.success()?;
    for connection in &mut waiters {
        let head = connection.head().await?;
        let body = connection.finish(head).await?.success()?.body;
        ensure!(String::from_utf8_lossy(&body).contains("config://app changed"), "it missed it");
    }
    trial.record("ms until all have the new contents", started.elapsed().as_secs_f64() * 1000.0);
    Ok(())
}
