//! MCP's requests, as a conforming client sends them, and what their answers must be.

use anyhow::{Context, Result, ensure};
use bench_common::{PUBLISH_TOKEN, fixtures};
use bytes::Bytes;
use serde_json::{Value, json};

use crate::http::{Connection, Request};

const SESSIONLESS: &str = "2026-07-28";
const WITH_SESSIONS: &str = "2025-11-25";

/// A JSON-RPC request of revision 2026-07-28.
pub fn message(id: usize, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": SESSIONLESS,
        "io.modelcontextprotocol/clientInfo": { "name": "bench", "version": "1.0" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

/// A request of revision 2026-07-28, with the headers that repeat its body.
pub fn request(method: &str, params: Value) -> Request {
    let name = params["uri"].as_str().or(params["name"].as_str()).map(str::to_owned);
    let mut request = post(message(1, method, params))
        .header("mcp-protocol-version", SESSIONLESS)
        .header("mcp-method", method);
    request.headers.extend(name.map(|name| ("mcp-name", name)));
    request
}

pub fn read(uri: &str) -> Request {
    request("resources/read", json!({ "uri": uri }))
}

pub fn listen(uris: &[String]) -> Request {
    request("subscriptions/listen", json!({ "notifications": { "resourceSubscriptions": uris } }))
}

pub fn publish(uris: &[String]) -> Request {
    Request::post("/publish", json!({ "uris": uris })).bearer(PUBLISH_TOKEN)
}

pub fn entries(ids: impl IntoIterator<Item = usize>) -> Vec<String> {
    ids.into_iter().map(fixtures::entry_uri).collect()
}

fn post(message: Value) -> Request {
    Request::post("/mcp", message).header("accept", "application/json, text/event-stream")
}

/// The JSON in a response's body, which may be the last event of a stream.
pub fn payload(body: &Bytes) -> &[u8] {
    if body.starts_with(b"{") {
        return body;
    }
    let lines = body.rsplit(|&byte| byte == b'\n');
    lines.into_iter().find_map(|line| line.strip_prefix(b"data:")).unwrap_or(body)
}

/// Sends a request, and gives its result.
pub async fn call(connection: &mut Connection, request: &Request) -> Result<Value> {
    result(&connection.exchange(&request.encode()).await?.success()?.body)
}

fn result(body: &Bytes) -> Result<Value> {
    let mut message: Value = serde_json::from_slice(payload(body))?;
    ensure!(message["result"].is_object(), "no result: {:.300}", message.to_string());
    Ok(message["result"].take())
}

/// Reads every page of `resources/list`, and counts the distinct URIs.
pub async fn count_resources(connection: &mut Connection) -> Result<usize> {
    let (mut uris, mut params) = (std::collections::HashSet::new(), json!({}));
    loop {
        let mut page = call(connection, &request("resources/list", params)).await?;
        let resources = page["resources"].as_array().context("no resources")?;
        uris.extend(resources.iter().filter_map(|entry| entry["uri"].as_str().map(str::to_owned)));
        match page["nextCursor"].take() {
            Value::Null => return Ok(uris.len()),
            cursor => params = json!({ "cursor": cursor }),
        }
    }
}

/// A session of revision 2025-11-25.
pub struct Session(String);

impl Session {
    pub async fn begin(connection: &mut Connection) -> Result<Self> {
        let params = json!({
            "protocolVersion": WITH_SESSIONS,
            "capabilities": { "roots": { "listChanged": true } },
            "clientInfo": { "name": "bench", "version": "1.0" },
        });
        let hello = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
        let answer = connection.exchange(&post(hello).encode()).await?.success()?;
        ensure!(result(&answer.body)?["protocolVersion"] == WITH_SESSIONS, "another revision");
        let session = Self(answer.session.context("no session id")?);
        let done = post(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        connection.exchange(&session.mark(done).encode()).await?.success()?;
        Ok(session)
    }

    /// A request about one URI.
    pub fn request(&self, method: &str, uri: &str) -> Request {
        let params = json!({ "uri": uri });
        self.mark(post(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })))
    }

    pub async fn subscribe(&self, connection: &mut Connection, uris: &[String]) -> Result<()> {
        for uri in uris {
            call(connection, &self.request("resources/subscribe", uri)).await?;
        }
        Ok(())
    }

    /// The request that opens the session's stream.
    pub fn stream(&self, last_event_id: Option<String>) -> Request {
        let mut request = self.mark(Request::get("/mcp").header("accept", "text/event-stream"));
        request.headers.extend(last_event_id.map(|id| ("last-event-id", id)));
        request
    }

    fn mark(&self, request: Request) -> Request {
        request.header("mcp-protocol-version", WITH_SESSIONS).header("mcp-session-id", &self.0)
    }
}
