//! `mcpcast list`, `read` and `watch`: a client of any MCP server.

use std::io::{IsTerminal, stdout};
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

/// When it starts, `watch` names up to this many URIs, and otherwise gives their number.
const MAX_URIS_NAMED: usize = 10;

/// How long to wait for the server to end a session. If it does not, the session expires anyway.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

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
    let mut listener =
        connect(server).map_err(with_exit_code)?.listen(interest).await.map_err(with_exit_code)?;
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

/// Connects, makes a `request`, and ends the session if there is one.
async fn with_client<T>(
    server: Remote,
    request: impl AsyncFnOnce(&Client) -> Result<T, ClientError>,
) -> Result<T> {
    let client = connect(server).map_err(with_exit_code)?;
    let answer = request(&client).await;
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, client.close()).await;
    answer.map_err(with_exit_code)
}

fn connect(Remote { url, headers, token, protocol }: Remote) -> Result<Client, ClientError> {
    let mut client = Client::new(&url)?;
    if let Some(revision) = protocol {
        client = client.with_revision(revision);
    }
    if let Some(Secret(token)) = token.or_else(|| from_env("MCPCAST_TOKEN")) {
        client = client.with_token(token)?;
    }
    for Secret(header) in headers {
        let Some((name, value)) = header.split_once(':') else {
            return Err(ClientError::InvalidSetting(
                "--header must be like 'X-API-Key: value'".to_owned(),
            ));
        };
        client = client.with_header(name, value)?;
    }
    Ok(client)
}

fn with_exit_code(error: ClientError) -> anyhow::Error {
    let code = match &error {
        ClientError::NotFound { .. } => Code::NotFound,
        ClientError::Unauthorized { .. } | ClientError::Forbidden { .. } => Code::Denied,
        ClientError::InvalidSetting(_) => Code::Usage,
        // The server answered, so trying again is unlikely to help.
        ClientError::Rpc { .. } => Code::Other,
        other if other.is_transient() => Code::Unavailable,
        _ => Code::Other,
    };
    code.caused_by(error)
}
