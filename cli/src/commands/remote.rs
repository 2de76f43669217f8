//! `mcpcast list`, `read` and `watch`: a client of any MCP server.

use std::io::{IsTerminal, stdout};
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use mcpcast::client::{Change, ClientError, Event, Interest, Listener};
use mcpcast::{Client, Contents};
use serde_json::json;

use super::shutdown;
use crate::args::{Changes, Remote, from_env};
use crate::config::Secret;
use crate::exit::Code;
use crate::output::{self, printable, printable_document};

/// How many URIs `watch` names when it starts.
const MOST_NAMED: usize = 10;

/// Ending a session is a courtesy to the server, not worth a long wait.
const FAREWELL: Duration = Duration::from_secs(2);

/// Writes each resource, or each template, on a line.
pub async fn list(server: Remote, templates: bool, json: bool) -> Result<()> {
    macro_rules! write_all {
        ($method:ident, $uri:ident) => {{
            let entries = once(server, async |client| client.$method().await).await?;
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

/// Writes the contents: exactly, unless they go to a terminal.
pub async fn read(server: Remote, uri: &str, json: bool) -> Result<()> {
    let contents = once(server, async |client| client.read(uri).await).await?;
    contents.iter().try_for_each(|part| match (json, stdout().is_terminal()) {
        (true, _) => output::lines([serde_json::to_string(part)?]),
        (false, true) => show(part),
        (false, false) => output::bytes(part.as_bytes()),
    })
}

fn show(contents: &Contents) -> Result<()> {
    let Some(text) = contents.as_text() else {
        return Err(Code::Usage.because("the contents are binary: send them to a file or a pipe"));
    };
    output::lines([printable_document(text.strip_suffix('\n').unwrap_or(text))])
}

/// Writes a line for each change, until a signal.
pub async fn watch(server: Remote, changes: Changes, json: bool) -> Result<()> {
    let mut interest = Interest::resources(&changes.uris);
    if changes.list_changed {
        interest = interest.resource_list();
    }
    let mut listener = connect(server).map_err(coded)?.listen(interest).await.map_err(coded)?;
    let mut stop = pin!(shutdown::signal()?);
    let outcome = tokio::select! {
        outcome = follow(&mut listener, &changes, json) => outcome,
        () = &mut stop => Ok(()),
    };
    let _ = tokio::time::timeout(FAREWELL, listener.close()).await;
    outcome
}

/// Standard output gets changes alone. What happens to the connection goes to standard error.
async fn follow(listener: &mut Listener, changes: &Changes, json: bool) -> Result<()> {
    let refusal = |uri: &str| format!("cannot watch {uri}: no such resource, or not permitted");
    if let Some(uri) = listener.refused().first() {
        return Err(Code::NotFound.because(refusal(uri)));
    }
    let status = |text: &str| match json {
        true => output::note(json!({ "status": text })),
        false => output::note(format_args!("mcpcast: {}", printable(text))),
    };
    let list = changes.list_changed.then_some("the list");
    let watched: Vec<_> = changes.uris.iter().map(String::as_str).chain(list).collect();
    match watched.len() {
        ..=MOST_NAMED => status(&format!("watching {}", watched.join(", "))),
        count => status(&format!("watching {count} resources")),
    }
    loop {
        match listener.next().await.map_err(coded)? {
            Event::Changed(change) => report(change, true, json)?,
            Event::MayHaveChanged(change) => report(change, false, json)?,
            Event::Disconnected(error) => status(&format!("reconnecting: {error}")),
            Event::Reconnected => status("reconnected"),
            Event::Refused(uri) => return Err(Code::NotFound.because(refusal(&uri))),
        }
    }
}

fn report(change: Change, certain: bool, json: bool) -> Result<()> {
    output::lines(match (change, json) {
        (Change::Resource(uri), true) => {
            Some(json!({ "event": "updated", "uri": uri, "certain": certain }).to_string())
        }
        (Change::Resource(uri), false) => Some(printable(&uri).into_owned()),
        (Change::ResourceList, true) => {
            Some(json!({ "event": "list_changed", "certain": certain }).to_string())
        }
        (Change::ResourceList, false) => Some("list_changed".into()),
        (Change::ToolList | Change::PromptList, _) => None,
    })
}

/// Connects, asks, and leaves no session behind.
async fn once<T>(
    server: Remote,
    ask: impl AsyncFnOnce(&Client) -> Result<T, ClientError>,
) -> Result<T> {
    let client = connect(server).map_err(coded)?;
    let answer = ask(&client).await;
    let _ = tokio::time::timeout(FAREWELL, client.close()).await;
    answer.map_err(coded)
}

fn connect(Remote { url, token, protocol }: Remote) -> Result<Client, ClientError> {
    let client = protocol.into_iter().fold(Client::new(url.as_str())?, Client::with_revision);
    match token.or_else(|| from_env("MCPCAST_TOKEN")) {
        Some(Secret(token)) => client.with_token(token),
        None => Ok(client),
    }
}

fn coded(error: ClientError) -> anyhow::Error {
    let code = match &error {
        ClientError::NotFound { .. } => Code::NotFound,
        ClientError::Unauthorized { .. } | ClientError::Forbidden { .. } => Code::Denied,
        ClientError::InvalidSetting(_) => Code::Usage,
        // The server answered, and may well answer the same again.
        ClientError::Rpc { .. } => Code::Other,
        other if other.is_transient() => Code::Unavailable,
        _ => Code::Other,
    };
    code.caused_by(error)
}
