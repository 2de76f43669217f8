//! How the client commands connect to a server, and what exit code each failure gets.

use std::time::Duration;

use anyhow::Result;
use mcpcast::Client;
use mcpcast::client::ClientError;

use crate::args::{Remote, from_env};
use crate::config::Secret;
use crate::exit::Code;

/// How long to wait for the server to end a session. If it does not, the session expires anyway.
pub const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Connects, makes a `request`, and ends the session if there is one.
pub async fn with_client<T>(
    server: Remote,
    request: impl AsyncFnOnce(&Client) -> Result<T, ClientError>,
) -> Result<T> {
    let client = connect(server)?;
    let answer = request(&client).await;
    finish(&client, answer).await
}

/// Ends the client's session if it has one, and returns `answer`.
pub async fn finish<T>(client: &Client, answer: Result<T, ClientError>) -> Result<T> {
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, client.close()).await;
    answer.map_err(with_exit_code)
}

/// Returns a client, which connects on its first request.
pub fn connect(server: Remote) -> Result<Client> {
    configure(server).map_err(with_exit_code)
}

fn configure(Remote { url, headers, token, protocol }: Remote) -> Result<Client, ClientError> {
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

/// Gives a client's error the exit code that fits it.
pub fn with_exit_code(error: ClientError) -> anyhow::Error {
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
