//! `mcpcast call` and `search`: calling a server's tools.

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use anyhow::Result;
use mcpcast::{Content, ToolResult};
use serde_json::json;

use super::connection::{connect, finish, with_client};
use crate::args::{Call, Search};
use crate::exit::Code;
use crate::output::{self, printable_document};

/// Calls a tool and writes its result.
pub async fn call(call: Call, json: bool) -> Result<()> {
    // A tool may run for long, as a wait does, so the client's default timeout does not apply.
    let timeout = call.timeout.map_or(Duration::MAX, Duration::from_secs);
    let client = connect(call.server)?.with_timeout(timeout);
    let answer = client.call_tool(&call.tool, call.arguments).await;
    write_result(&finish(&client, answer).await?, json)
}

/// Calls `search_resources` and writes its result.
pub async fn search(Search { server, query, under, limit }: Search, json: bool) -> Result<()> {
    let mut arguments = json!({ "query": query });
    if let Some(under) = under {
        arguments["under"] = under.into();
    }
    if let Some(limit) = limit {
        arguments["limit"] = limit.into();
    }
    let result =
        with_client(server, async |client| client.call_tool("search_resources", arguments).await);
    write_result(&result.await?, json)
}

fn write_result(result: &ToolResult, json: bool) -> Result<()> {
    if result.is_error {
        let texts: Vec<_> = result.content.iter().filter_map(Content::as_text).collect();
        let reason = if texts.is_empty() { "the tool failed".to_owned() } else { texts.join(" ") };
        // A failure is reported on one line.
        return Err(Code::Other.because(reason.trim().replace('\n', " ")));
    }
    if json {
        return output::lines([serde_json::to_string(result)?]);
    }
    if let ([], Some(data)) = (&result.content[..], &result.structured_content) {
        return write_text(&data.to_string());
    }
    for part in &result.content {
        match part.as_text() {
            Some(text) => write_text(text)?,
            None => write_text(&serde_json::to_string(part)?)?,
        }
    }
    Ok(())
}

/// Writes text that ends in a line break, with its control characters escaped for a terminal.
fn write_text(text: &str) -> Result<()> {
    let text = text.strip_suffix('\n').unwrap_or(text);
    output::lines([if stdout().is_terminal() { printable_document(text) } else { text.into() }])
}
