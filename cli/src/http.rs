//! What every outgoing HTTP request starts from.

/// A client that loads the system's certificates only if it `needs_tls`.
///
/// Loading them takes longer than the rest of a command, and fails in an image that has none.
pub fn client(needs_tls: bool) -> Result<reqwest::ClientBuilder, mcpcast_tls::Error> {
    let client = mcpcast_tls::http_client(needs_tls)?;
    Ok(client.user_agent(concat!("mcpcast/", env!("CARGO_PKG_VERSION"))))
}
