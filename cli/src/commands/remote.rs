//! `mcpcast list`, `read` and `watch`: a client of any MCP server.

use std::io::{IsTerminal, stdout};

use anyhow::Result;
use mcpcast::Contents;
use mcpcast::client::{Change, Event, Interest, Listener};
use serde_json::json;

use super::connection::{CLOSE_TIMEOUT, connect, with_client, with_exit_code};
use super::shutdown;
use crate::args::{Changes, Remote};
use crate::exit::Code;
use crate::output::{self, printable, printable_document};

/// When it starts, `watch` names up to this many URIs, and otherwise gives their number.
const MAX_URIS_NAMED: usize = 10;

/// Writes each resource, or each template, on a line.
pub async fn list(server: Remote, templates: bool, json: bool) -> Result<()> {
    macro_rules! write_all {
        ($method:ident, $uri:ident) => {{
            let entries = with_client(server, async |client| client.$method().await).await?;
            if json {
                let lines: Result<Vec<_>, _> = entries.iter().map(serde_json::to_string).collect();
                return output::lines(lines?);
            }
            output::lines(entries.iter().map(|entry| {
                let columns = [&entry.$uri, entry.mime_type.as_deref().unwrap_or("-"), &entry.name];
                columns.map(printable).join("\t")
            }))
        }};
    }
    if templates { write_all!(templates, uri_template) } else { write_all!(resources, uri) }
}

/// Writes a resource's contents. They are written byte for byte, unless they go to a terminal.
pub async fn read(server: Remote, uri: &str, json: bool) -> Result<()> {
    let contents = with_client(server, async |client| client.read(uri).await).await?;
    for part in &contents {
        if json {
            output::lines([serde_json::to_string(part)?])?;
        } else if stdout().is_terminal() {
            write_to_terminal(part)?;
        } else {
            output::bytes(part.as_bytes())?;
        }
    }
    Ok(())
}

fn write_to_terminal(contents: &Contents) -> Result<()> {
    let Some(text) = contents.as_text() else {
        let mut message = "the contents are binary: send them to a file or a pipe".to_owned();
        if let Some(reason) = contents.undecoded_reason() {
            message = format!("{message}. {}", printable(reason));
        }
        return Err(Code::Usage.because(message));
    };
    output::lines([printable_document(text.strip_suffix('\n').unwrap_or(text))])
}

/// Writes a line for each change, until a signal.
pub async fn watch(server: Remote, changes: Changes, json: bool) -> Result<()> {
    let mut interest = Interest::resources(&changes.uris);
    if changes.list_changed {
        interest = interest.resource_list();
    }
    let mut listener = connect(server)?.listen(interest).await.map_err(with_exit_code)?;
    let stop = shutdown::signal()?;
    let result = tokio::select! {
        result = write_changes(&mut listener, &changes, json) => result,
        () = stop => Ok(()),
    };
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, listener.close()).await;
    result
}

/// Writes each change to standard output, and the state of the connection to standard error.
async fn write_changes(listener: &mut Listener, changes: &Changes, json: bool) -> Result<()> {
    let refusal = |uri: &str| format!("cannot watch {uri}: no such resource, or not permitted");
    if let Some(uri) = listener.refused().first() {
        return Err(Code::NotFound.because(refusal(uri)));
    }
    let status = |text: &str| {
        if json {
            output::note(json!({ "status": text }));
        } else {
            output::note(format_args!("mcpcast: {}", printable(text)));
        }
    };
    let list = changes.list_changed.then_some("the list");
    let watched: Vec<_> = changes.uris.iter().map(String::as_str).chain(list).collect();
    match watched.len() {
        ..=MAX_URIS_NAMED => status(&format!("watching {}", watched.join(", "))),
        count => status(&format!("watching {count} resources")),
    }
    loop {
        match listener.next().await.map_err(with_exit_code)? {
            Event::Changed(change) => write_change(change, true, json)?,
            Event::MayHaveChanged(change) => write_change(change, false, json)?,
            Event::Disconnected(error) => status(&format!("reconnecting: {error}")),
            Event::Reconnected => status("reconnected"),
            Event::Refused(uri) => return Err(Code::NotFound.because(refusal(&uri))),
        }
    }
}

fn write_change(change: Change, certain: bool, json: bool) -> Result<()> {
    let line = match change {
        Change::Resource(uri) if json => {
            json!({ "event": "updated", "uri": uri, "certain": certain }).to_string()
        }
        Change::Resource(uri) => printable(&uri).into_owned(),
        Change::ResourceList if json => {
            json!({ "event": "list_changed", "certain": certain }).to_string()
        }
        Change::ResourceList => "list_changed".into(),
        _ => return Ok(()),
    };
    output::lines([line])
}
