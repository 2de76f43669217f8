use std::net::SocketAddr;

use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};

use super::{EventStream, LIST};

const SESSIONLESS: &str = "2026-07-28";
const WITH_SESSIONS: &str = "2025-11-25";

#[derive(Debug, PartialEq)]
pub enum RequestError {
    /// There was no answer, or an incomplete one.
    Connection(String),
    /// The node answered 503, with `Retry-After`.
    Unavailable,
    /// The node answered 429.
    OverQuota(String),
    /// The node answered 404.
    NoSession,
    /// The node does not have the resource, or its folder is missing.
    NoResource(String),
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
    token: Option<&'static str>,
}

/// A session of HTTP+SSE, which ends when this is dropped.
pub struct SseSession {
    endpoint: String,
    _stream: EventStream,
}

impl RawClient {
    pub fn to(nodes: impl IntoIterator<Item = SocketAddr>) -> Self {
        let http = Self::http_client(Client::builder());
        Self { http, nodes: nodes.into_iter().collect(), token: None }
    }

    /// Sends `token` with every request but a publish, which has its own.
    pub fn with_token(self, token: &'static str) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Returns the same caller, but sends all its requests to `node`.
    pub fn through(&self, node: SocketAddr) -> Self {
        Self { nodes: vec![node], ..self.clone() }
    }

    /// Uses HTTP/2, so that all requests to a node share one connection.
    pub fn over_http2(self) -> Self {
        Self { http: Self::http_client(Client::builder().http2_prior_knowledge()), ..self }
    }

    pub async fn get(&self, path: &str) -> Result<Response, RequestError> {
        send(self.request(Method::GET, path)).await
    }

    pub async fn publish(&self, uris: &[String]) -> Result<(), RequestError> {
        self.post_publish(json!({ "uris": uris })).await
    }

    pub async fn publish_prefix(&self, prefix: &str) -> Result<(), RequestError> {
        self.post_publish(json!({ "prefixes": [prefix] })).await
    }

    /// Reads the number that the resource holds, or the one that stands for the [`LIST`].
    pub async fn read(&self, session: Option<&str>, uri: &str) -> Result<u64, RequestError> {
        if uri == LIST {
            return self.count_added(session).await;
        }
        let request = self.call(session, "resources/read", json!({ "uri": uri }));
        let result = result(send(request).await?).await?;
        let number = result["contents"][0]["text"].as_str().and_then(|text| text.parse().ok());
        number.ok_or_else(|| RequestError::Unexpected(result.to_string()))
    }

    /// Opens a sessionless stream, and waits for its acknowledgement.
    pub async fn listen(&self, uris: &[String]) -> Result<EventStream, RequestError> {
        let request = listen_request(uris);
        let mut events = EventStream::of(send(self.sessionless(&request)).await?);
        match events.message().await {
            Some(ack) if ack["params"]["notifications"] == request["params"]["notifications"] => {
                Ok(events)
            }
            Some(other) => Err(RequestError::Unexpected(other.to_string())),
            None => Err(RequestError::Connection("no acknowledgement".into())),
        }
    }

    /// Begins a sessionless read, and leaves the body of its response unread.
    pub async fn start_read(&self, uri: &str) -> Result<Response, RequestError> {
        send(self.call(None, "resources/read", json!({ "uri": uri }))).await
    }

    /// Begins a session of HTTP+SSE, and reads no more of its stream than the first event.
    pub async fn open_sse(&self) -> Result<SseSession, RequestError> {
        let mut stream = EventStream::of(self.get("/sse").await?);
        let endpoint = stream.data().await.ok_or(RequestError::Connection("no endpoint".into()))?;
        send(self.request(Method::POST, &endpoint).json(&initialize(&json!({})))).await?;
        Ok(SseSession { endpoint, _stream: stream })
    }

    /// Asks for a resource, whose contents go to the session's stream.
    pub async fn ask_over_sse(&self, session: &SseSession, uri: &str) -> Result<(), RequestError> {
        let message = rpc("resources/read", json!({ "uri": uri }));
        send(self.request(Method::POST, &session.endpoint).json(&message)).await.map(drop)
    }

    pub async fn begin_session(&self) -> Result<String, RequestError> {
        self.begin_session_with(&json!({})).await
    }

    pub async fn begin_session_with(&self, capabilities: &Value) -> Result<String, RequestError> {
        let request = self.request(Method::POST, "/mcp").json(&initialize(capabilities));
        let response = send(request).await?;
        let session = response.headers().get("mcp-session-id").cloned();
        let result = result(response).await?;
        Ok(session.ok_or(RequestError::Unexpected(result.to_string()))?.to_str().unwrap().into())
    }

    pub async fn subscribe(&self, session: &str, uri: &str) -> Result<(), RequestError> {
        let request = self.call(Some(session), "resources/subscribe", json!({ "uri": uri }));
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

    async fn post_publish(&self, body: Value) -> Result<(), RequestError> {
        let request = self.clone().with_token("publisher").request(Method::POST, "/publish");
        send(request.json(&body)).await?.bytes().await?;
        Ok(())
    }

    /// Counts the listed resources that have `added` in their URI.
    async fn count_added(&self, session: Option<&str>) -> Result<u64, RequestError> {
        let result = result(send(self.call(session, "resources/list", json!({}))).await?).await?;
        let Some(resources) = result["resources"].as_array() else {
            return Err(RequestError::Unexpected(result.to_string()));
        };
        let uris = resources.iter().filter_map(|resource| resource["uri"].as_str());
        Ok(uris.filter(|uri| uri.contains("added")).count() as u64)
    }

    fn call(&self, session: Option<&str>, method: &str, params: Value) -> RequestBuilder {
        match session {
            Some(session) => self.in_session(Method::POST, session).json(&rpc(method, params)),
            None => self.sessionless(&sessionless_message(method, params)),
        }
    }

    fn in_session(&self, method: Method, session: &str) -> RequestBuilder {
        self.request(method, "/mcp")
            .header("mcp-protocol-version", WITH_SESSIONS)
            .header("mcp-session-id", session)
    }

    fn sessionless(&self, message: &Value) -> RequestBuilder {
        let mut request = self
            .request(Method::POST, "/mcp")
            .header("mcp-protocol-version", SESSIONLESS)
            .header("mcp-method", message["method"].as_str().unwrap());
        if let Some(uri) = message["params"]["uri"].as_str() {
            request = request.header("mcp-name", uri);
        }
        request.json(message)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let node = fastrand::choice(&self.nodes).unwrap();
        let mut request = self.http.request(method, format!("http://{node}{path}"));
        if let Some(token) = self.token {
            request = request.bearer_auth(token);
        }
        request.header("accept", "application/json, text/event-stream")
    }

    fn http_client(builder: reqwest::ClientBuilder) -> Client {
        // This is shorter than a node's idle limit, so no request goes out on a closing connection.
        let idle = std::time::Duration::from_secs(10);
        builder.no_proxy().tls_certs_only([]).pool_idle_timeout(idle).build().unwrap()
    }
}

pub fn listen_request(uris: &[String]) -> Value {
    let (lists, uris): (Vec<_>, Vec<_>) = uris.iter().partition(|uri| *uri == LIST);
    let mut notifications = json!({ "resourceSubscriptions": uris });
    if !lists.is_empty() {
        notifications["resourcesListChanged"] = json!(true);
    }
    sessionless_message("subscriptions/listen", json!({ "notifications": notifications }))
}

fn initialize(capabilities: &Value) -> Value {
    let client = json!({ "name": "faults", "version": "1" });
    let params = json!({
        "protocolVersion": WITH_SESSIONS,
        "capabilities": capabilities,
        "clientInfo": client,
    });
    rpc("initialize", params)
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
        StatusCode::OK | StatusCode::ACCEPTED => Ok(response),
        StatusCode::TOO_MANY_REQUESTS => Err(RequestError::OverQuota(response.text().await?)),
        StatusCode::NOT_FOUND => Err(RequestError::NoSession),
        StatusCode::SERVICE_UNAVAILABLE if response.headers().contains_key("retry-after") => {
            Err(RequestError::Unavailable)
        }
        status => Err(RequestError::Unexpected(format!("{status}: {}", response.text().await?))),
    }
}

async fn result(response: Response) -> Result<Value, RequestError> {
    let mut reply: Value = response.json().await?;
    if let Some(result) = reply.get_mut("result") {
        return Ok(result.take());
    }
    let message = reply["error"]["message"].as_str().unwrap_or_default();
    if message == "Resource not found" || message.ends_with("the folder is missing") {
        return Err(RequestError::NoResource(reply.to_string()));
    }
    Err(RequestError::Unexpected(reply.to_string()))
}
