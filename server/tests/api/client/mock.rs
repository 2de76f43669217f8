//! A server on a socket whose every response the test chooses.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, Method, StatusCode, Uri};
use mcpcast::{Client, Revision};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[derive(Clone, Debug)]
pub struct MockRequest {
    /// The JSON-RPC method, or the HTTP method if the body has none.
    pub method: String,
    /// How many requests with the same method came before this one.
    pub index: usize,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub struct MockServer {
    pub origin: String,
    pub client: Client,
    requests: Arc<Mutex<Vec<MockRequest>>>,
}

impl MockServer {
    pub async fn start(
        respond: impl Fn(&MockRequest) -> Response + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::start_at(&["/mcp"], respond).await
    }

    pub async fn start_at(
        paths: &[&str],
        respond: impl Fn(&MockRequest) -> Response + Clone + Send + Sync + 'static,
    ) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", socket.local_addr().unwrap());
        let client = Client::new(&origin).unwrap();
        let requests = Arc::new(Mutex::new(Vec::<MockRequest>::new()));
        let log = requests.clone();
        let handler = move |verb: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let body: Value = serde_json::from_slice(&body).unwrap_or_default();
            let method = body["method"].as_str().unwrap_or(verb.as_str()).to_owned();
            let mut log = log.lock();
            let index = log.iter().filter(|request| request.method == method).count();
            let request = MockRequest { method, index, path: uri.path().to_owned(), headers, body };
            log.push(request.clone());
            respond(&request)
        };
        let mut router = Router::new();
        for path in paths {
            router = router.route(path, axum::routing::any(handler.clone()));
        }
        tokio::spawn(axum::serve(socket, router).into_future());
        Self { origin, client, requests }
    }

    /// Returns a client that speaks 2026-07-28 without asking whether the server does.
    pub fn sessionless_client(&self) -> Client {
        self.client.clone().with_revision(Revision::V2026_07_28)
    }

    /// Returns the requests with this method that have been received.
    pub fn requests(&self, method: &str) -> Vec<MockRequest> {
        self.requests.lock().iter().filter(|request| request.method == method).cloned().collect()
    }
}

impl MockRequest {
    pub fn result(&self, result: Value) -> Response {
        Json(json!({ "jsonrpc": "2.0", "id": self.body["id"], "result": result })).into_response()
    }

    pub fn error(&self, status: StatusCode, code: i32) -> Response {
        let error = json!({ "code": code, "message": "no" });
        (status, Json(json!({ "jsonrpc": "2.0", "id": self.body["id"], "error": error })))
            .into_response()
    }

    /// Responds as a server that knows only 2025-06-18. Its session ids are `s0`, `s1` and so on.
    pub fn respond_as_older_server(&self) -> Response {
        match &*self.method {
            "server/discover" => (StatusCode::BAD_REQUEST, "no session").into_response(),
            "initialize" => {
                let result = json!({ "protocolVersion": "2025-06-18", "capabilities": {} });
                ([("mcp-session-id", format!("s{}", self.index))], self.result(result))
                    .into_response()
            }
            "resources/subscribe" => self.result(json!({})),
            _ => StatusCode::ACCEPTED.into_response(),
        }
    }
}

/// Returns an event stream that carries `text` and then ends.
pub fn sse_response(text: String) -> Response {
    ([("content-type", "text/event-stream")], text).into_response()
}

/// Returns an event stream that carries `text` and then stays open in silence.
pub fn sse_response_then_silence(text: String) -> Response {
    let body = stream::iter([Ok::<_, Infallible>(text)]).chain(stream::pending());
    sse_response(String::new()).map(|_| Body::from_stream(body))
}

pub fn notification_event(method: &str, params: Value) -> String {
    format!("data: {}\r\n\r\n", json!({ "jsonrpc": "2.0", "method": method, "params": params }))
}

pub fn acknowledged(uris: &[&str]) -> String {
    let params = json!({ "notifications": { "resourceSubscriptions": uris } });
    notification_event("notifications/subscriptions/acknowledged", params)
}

pub fn updated(uri: &str) -> String {
    notification_event("notifications/resources/updated", json!({ "uri": uri }))
}
