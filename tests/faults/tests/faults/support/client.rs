use std::net::SocketAddr;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

const SESSIONLESS: &str = "2026-07-28";
const WITH_SESSIONS: &str = "2025-11-25";

#[derive(Debug, PartialEq)]
pub enum RequestError {
    /// There was no answer, or an incomplete one.
    Connection(String),
    /// The node answered 503, with `Retry-After`.
    Unavailable,
    /// The node answered 404.
    NoSession,
    /// An answer that no fault excuses.
    Unexpected(String),
}

impl From<reqwest::Error> for RequestError {
    fn from(error: reqwest::Error) -> Self {
        Self::Connection(format!("{error:?}"))
    }
}

/// Speaks MCP with plain HTTP requests, and sends each to one of its nodes at random. It never
/// retries.
#[derive(Clone)]
pub struct RawClient {
    http: Client,
    nodes: Vec<SocketAddr>,
}

impl RawClient {
    pub fn to(nodes: impl IntoIterator<Item = SocketAddr>) -> Self {
        Self { http: Self::http_client(Client::builder()), nodes: nodes.into_iter().collect() }
    }

    /// Uses HTTP/2, so that all requests to a node share one connection.
    pub fn over_http2(self) -> Self {
        Self { http: Self::http_client(Client::builder().http2_prior_knowledge()), ..self }
    }

    pub async fn get(&self, path: &str) -> Result<Response, RequestError> {
        send(self.request(Method::GET, path)).await
    }

    pub async fn publish(&self, uris: &[String]) -> Result<(), RequestError> {
        let request = self.request(Method::POST, "/publish").bearer_auth("publisher");
        send(request.json(&json!({ "uris": uris }))).await?.bytes().await?;
        Ok(())
    }

    /// Reads the number that the resource holds.
    pub async fn read(&self, session: Option<&str>, uri: &str) -> Result<u64, RequestError> {
        let params = json!({ "uri": uri });
        let request = match session {
            Some(session) => self.call(session, "resources/read", params),
            None => self
                .sessionless(&sessionless_message("resources/read", params))
                .header("mcp-name", uri),
        };
        let result = result(send(request).await?).await?;
        let number = result["contents"][0]["text"].as_str().and_then(|text| text.parse().ok());
        number.ok_or_else(|| RequestError::Unexpected(result.to_string()))
    }

    /// Opens a sessionless stream, and waits for its acknowledgement.
    pub async fn listen(&self, uris: &[String]) -> Result<EventStream, RequestError> {
        let mut events = EventStream::of(send(self.sessionless(&listen_request(uris))).await?);
        match events.message().await {
            Some(ack) if ack["params"]["notifications"]["resourceSubscriptions"] == json!(uris) => {
                Ok(events)
            }
            Some(other) => Err(RequestError::Unexpected(other.to_string())),
            None => Err(RequestError::Connection("no acknowledgement".into())),
        }
    }

    pub async fn begin_session(&self) -> Result<String, RequestError> {
        let client = json!({ "name": "faults", "version": "1" });
        let params =
            json!({ "protocolVersion": WITH_SESSIONS, "capabilities": {}, "clientInfo": client });
        let request = self.request(Method::POST, "/mcp").json(&rpc("initialize", params));
        let response = send(request).await?;
        let session = response.headers().get("mcp-session-id").cloned();
        let result = result(response).await?;
        Ok(session.ok_or(RequestError::Unexpected(result.to_string()))?.to_str().unwrap().into())
    }

    pub async fn subscribe(&self, session: &str, uri: &str) -> Result<(), RequestError> {
        let request = self.call(session, "resources/subscribe", json!({ "uri": uri }));
        result(send(request).await?).await.map(drop)
    }

    pub async fn open_stream(
        &self,
        session: &str,
        after: Option<&str>,
    ) -> Result<EventStream, RequestError> {
        let mut request = self.in_session(Method::GET, session);
        if let Some(id) = after {
            request = request.header("last-event-id", id);
        }
        send(request).await.map(EventStream::of)
    }

    pub async fn end_session(&self, session: &str) -> Result<(), RequestError> {
        send(self.in_session(Method::DELETE, session)).await.map(drop)
    }

    fn call(&self, session: &str, method: &str, params: Value) -> RequestBuilder {
        self.in_session(Method::POST, session).json(&rpc(method, params))
    }

    fn in_session(&self, method: Method, session: &str) -> RequestBuilder {
        self.request(method, "/mcp")
            .header("mcp-protocol-version", WITH_SESSIONS)
            .header("mcp-session-id", session)
    }

    fn sessionless(&self, message: &Value) -> RequestBuilder {
        self.request(Method::POST, "/mcp")
            .header("mcp-protocol-version", SESSIONLESS)
            .header("mcp-method", message["method"].as_str().unwrap())
            .json(message)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let node = fastrand::choice(&self.nodes).unwrap();
        let request = self.http.request(method, format!("http://{node}{path}"));
        request.header("accept", "application/json, text/event-stream")
    }

    fn http_client(builder: reqwest::ClientBuilder) -> Client {
        // This is shorter than a node's idle limit, so no request goes out on a closing connection.
        let idle = std::time::Duration::from_secs(10);
        builder.no_proxy().tls_certs_only([]).pool_idle_timeout(idle).build().unwrap()
    }
}

pub fn listen_request(uris: &[String]) -> Value {
    sessionless_message(
        "subscriptions/listen",
        json!({ "notifications": { "resourceSubscriptions": uris } }),
    )
}

fn sessionless_message(method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": SESSIONLESS,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    rpc(method, params)
}

fn rpc(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params })
}

async fn send(request: RequestBuilder) -> Result<Response, RequestError> {
    let response = request.send().await?;
    match response.status() {
        StatusCode::OK => Ok(response),
        StatusCode::NOT_FOUND => Err(RequestError::NoSession),
        StatusCode::SERVICE_UNAVAILABLE if response.headers().contains_key("retry-after") => {
            Err(RequestError::Unavailable)
        }
        status => Err(RequestError::Unexpected(format!("{status}: {}", response.text().await?))),
    }
}

async fn result(response: Response) -> Result<Value, RequestError> {
    let mut reply: Value = response.json().await?;
    reply
        .get_mut("result")
        .map(Value::take)
        .ok_or_else(|| RequestError::Unexpected(reply.to_string()))
}

/// An open stream.
pub struct EventStream {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    pub last_id: Option<String>,
}

impl EventStream {
    fn of(response: Response) -> Self {
        Self {
            events: SseStream::from_bytes_stream(response.bytes_stream()).boxed(),
            last_id: None,
        }
    }

    /// Returns the next URI that is announced, or `None` once the stream has ended. Cancel-safe.
    pub async fn changed(&mut self) -> Option<String> {
        loop {
            let message = self.message().await?;
            if message["method"] == "notifications/resources/updated" {
                return Some(message["params"]["uri"].as_str().unwrap().into());
            }
        }
    }

    async fn message(&mut self) -> Option<Value> {
        loop {
            let event = self.events.next().await?.ok()?;
            self.last_id = event.id.or(self.last_id.take());
            if let Some(data) = event.data.filter(|data| !data.is_empty()) {
                return Some(serde_json::from_str(&data).unwrap());
            }
        }
    }
}
