use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Method, RequestBuilder};

use super::{MARKER, MODERN, Node, Reply, Value, json};

/// It keeps no connection, since each would belong to the runtime of one test.
pub fn http() -> &'static Client {
    static CLIENT: LazyLock<Client> =
        LazyLock::new(|| local().pool_max_idle_per_host(0).build().unwrap());
    &CLIENT
}

fn local() -> ClientBuilder {
    Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none())
}

/// A client of Streamable HTTP. It sends what the specification asks, unless told otherwise.
#[derive(Clone)]
pub struct Peer {
    pub url: String,
    pub revision: &'static str,
    pub session: Option<String>,
    client: Client,
    capabilities: Value,
    overrides: BTreeMap<&'static str, Option<String>>,
}

impl Peer {
    pub fn new(url: String, revision: &'static str) -> Self {
        let capabilities = json!({ "elicitation": {}, "sampling": {}, "roots": {} });
        let (client, overrides) = (http().clone(), BTreeMap::new());
        Self { url, revision, session: None, client, capabilities, overrides }
    }

    pub fn at(&self, url: String) -> Self {
        Self { url, ..self.clone() }
    }

    pub fn on(&self, node: &Node) -> Self {
        self.at(node.url("/mcp"))
    }

    /// Uses one HTTP/2 connection, on which a response may be 200,000 bytes ahead of its reader.
    pub fn over_http2(self) -> Self {
        let client = local().http2_prior_knowledge().http2_initial_stream_window_size(200_000);
        Self { client: client.build().unwrap(), ..self }
    }

    pub fn incapable(self) -> Self {
        self.capable_of(json!({}))
    }

    pub fn capable_of(self, capabilities: Value) -> Self {
        Self { capabilities, ..self }
    }

    pub fn header(&self, name: &'static str, value: &str) -> Self {
        let mut peer = self.clone();
        peer.overrides.insert(name, Some(value.to_owned()));
        peer
    }

    pub fn without(&self, name: &'static str) -> Self {
        let mut peer = self.clone();
        peer.overrides.insert(name, None);
        peer
    }

    pub fn token(&self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// Opens a session, if the revision has them.
    pub async fn begin(mut self) -> Self {
        if self.revision != MODERN {
            self.session = Some(self.initialize().await.header("mcp-session-id").to_owned());
            assert_eq!(self.tell("notifications/initialized", json!({})).await.status, 202);
        }
        self
    }

    pub async fn initialize(&self) -> Reply {
        self.without("mcp-protocol-version").send("initialize", self.introduction()).await
    }

    pub fn introduction(&self) -> Value {
        let (revision, info) = (self.revision, json!({ "name": "test", "version": "0" }));
        json!({ "protocolVersion": revision, "capabilities": self.capabilities, "clientInfo": info })
    }

    /// A request with an id of its own.
    pub fn message(&self, method: &str, mut params: Value) -> Value {
        static ID: AtomicU64 = AtomicU64::new(100);
        if self.revision >= MODERN && method != "initialize" {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = self.revision.into();
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        let id = ID.fetch_add(1, Ordering::Relaxed);
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
    }

    pub fn request(&self, verb: Method, body: &Value) -> RequestBuilder {
        let mirror =
            |value: &Value| value.as_str().filter(|_| self.revision >= MODERN).map(Into::into);
        let mut headers = BTreeMap::from([
            ("accept", Some("application/json, text/event-stream".to_owned())),
            ("content-type", Some("application/json".to_owned())),
            ("mcp-protocol-version", Some(self.revision.to_owned())),
            ("mcp-session-id", self.session.clone()),
            ("mcp-method", mirror(&body["method"])),
            ("mcp-name", mirror(&body["params"]["uri"]).or(mirror(&body["params"]["name"]))),
        ]);
        headers.extend(self.overrides.clone());
        let mut request = self.client.request(verb, &self.url);
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            request = request.header(name, value.as_bytes());
        }
        if body.is_null() { request } else { request.body(body.to_string()) }
    }

    pub async fn post(&self, body: &Value) -> Reply {
        Reply::to(self.request(Method::POST, body)).await
    }

    pub async fn get(&self) -> Reply {
        Reply::to(self.request(Method::GET, &Value::Null)).await
    }

    pub async fn delete(&self) -> Reply {
        Reply::to(self.request(Method::DELETE, &Value::Null)).await
    }

    pub async fn tell(&self, method: &str, params: Value) -> Reply {
        self.post(&json!({ "jsonrpc": "2.0", "method": method, "params": params })).await
    }

    pub async fn send(&self, method: &str, params: Value) -> Reply {
        self.post(&self.message(method, params)).await
    }

    pub async fn ok(&self, method: &str, params: Value) -> Value {
        self.send(method, params).await.result().await
    }

    pub async fn err(&self, method: &str, params: Value) -> Value {
        self.send(method, params).await.error().await
    }

    pub async fn read(&self, uri: &str) -> Reply {
        self.send("resources/read", json!({ "uri": uri })).await
    }

    pub async fn text(&self, uri: &str) -> String {
        self.read(uri).await.text().await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.send("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    /// The text of a tool call that went well.
    pub async fn tool_text(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).await.text().await
    }

    /// The text of a tool call that failed in a way that the model is shown.
    pub async fn tool_error(&self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments).await.result().await;
        assert_eq!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    pub async fn subscribe(&self, uri: &str) {
        assert_eq!(self.ok("resources/subscribe", json!({ "uri": uri })).await, json!({}));
    }

    pub async fn listen(&self, uris: &[&str]) -> Reply {
        let filter = json!({ "notifications": { "resourceSubscriptions": uris } });
        self.send("subscriptions/listen", filter).await
    }

    /// Subscribes, and opens a stream, in the way of the peer's era.
    pub async fn watch(&self, uris: &[&str]) -> Watch {
        let stream = if self.session.is_some() {
            for uri in uris {
                self.subscribe(uri).await;
            }
            self.get().await
        } else {
            let mut stream = self.listen(&[uris, &[MARKER]].concat()).await;
            assert_eq!(
                stream.message().await["method"],
                "notifications/subscriptions/acknowledged"
            );
            stream
        };
        assert_eq!(stream.status, 200);
        Watch { stream, peer: self.clone() }
    }
}

/// An open stream of notifications.
pub struct Watch {
    pub stream: Reply,
    pub peer: Peer,
}

impl Watch {
    /// All that the stream has been told so far, sorted: URIs, and the methods of list changes.
    pub async fn heard(&mut self, publisher: &Node) -> Vec<String> {
        // A session subscribes to the marker only now, so that a resume cannot have raised it.
        if self.peer.session.is_some() {
            self.peer.subscribe(MARKER).await;
        }
        publisher.publish(MARKER).await;
        let mut heard = Vec::new();
        while let Some(change) = Some(self.stream.change().await).filter(|change| change != MARKER)
        {
            heard.push(change);
        }
        if self.peer.session.is_some() {
            self.peer.ok("resources/unsubscribe", json!({ "uri": MARKER })).await;
        }
        heard.sort();
        heard
    }
}
