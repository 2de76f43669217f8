//! JSON-RPC with one server, on a negotiated revision and, if that has sessions, in one session.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use serde_json::{Value, json};

use super::call::{Call, Request};
use super::reader::read_error;
use super::settings::Settings;
use super::{ClientError, Result};
use crate::protocol::Meta;
use crate::protocol::Revision;
use crate::protocol::names::{header, meta_key, method};

#[derive(Debug)]
pub(super) struct RpcClient {
    pub settings: Settings,
    /// The revision that the client proposes, which holds until `initialize` settles on one.
    proposed_revision: Revision,
    handshake: OnceLock<Handshake>,
    session_id: OnceLock<HeaderValue>,
    next_request_id: AtomicU64,
    session_ended: AtomicBool,
}

/// What the server said in answer to `initialize` or `server/discover`.
#[derive(Debug)]
struct Handshake {
    revision: Revision,
    capabilities: Value,
}

impl RpcClient {
    pub fn new(settings: &Settings, proposed_revision: Revision) -> Arc<Self> {
        Arc::new(Self {
            settings: settings.clone(),
            proposed_revision,
            handshake: OnceLock::new(),
            session_id: OnceLock::new(),
            next_request_id: AtomicU64::new(1),
            session_ended: AtomicBool::new(false),
        })
    }

    /// Asks whether the server has the proposed revision, which is one without sessions.
    pub async fn discover(self: &Arc<Self>) -> Result<bool> {
        let revision = self.proposed_revision;
        let mut discovered = self.call(method::SERVER_DISCOVER, json!({})).await?;
        let supported = discovered["supportedVersions"].as_array();
        if !supported.is_some_and(|versions| versions.contains(&json!(revision))) {
            return Ok(false);
        }
        let capabilities = discovered["capabilities"].take();
        self.handshake.get_or_init(|| Handshake { revision, capabilities });
        Ok(true)
    }

    pub async fn initialize(self: &Arc<Self>) -> Result<()> {
        let proposed = self.proposed_revision;
        let params = json!({
            "protocolVersion": proposed,
            "capabilities": self.settings.capabilities(proposed),
            "clientInfo": client_info(),
        });
        let mut result = self.call(method::INITIALIZE, params).await?;

        let offered = &result["protocolVersion"];
        let is_acceptable = |revision: &Revision| {
            revision.has_sessions()
                && self.settings.revision.is_none_or(|required| required == *revision)
        };
        let revision = offered.as_str().and_then(|text| text.parse().ok());
        let Some(revision) = revision.filter(is_acceptable) else {
            return Err(ClientError::Protocol(format!("it speaks {offered}, not {proposed}")));
        };
        let capabilities = result["capabilities"].take();
        self.handshake.get_or_init(|| Handshake { revision, capabilities });

        let initialized = json!({ "jsonrpc": "2.0", "method": method::INITIALIZED });
        self.post(&initialized, HeaderMap::new()).await?;
        Ok(())
    }

    pub fn revision(&self) -> Revision {
        self.handshake.get().map_or(self.proposed_revision, |handshake| handshake.revision)
    }

    /// Returns the capabilities that the server declared, or null if it was not asked.
    pub fn server_capabilities(&self) -> &Value {
        self.handshake.get().map_or(&Value::Null, |handshake| &handshake.capabilities)
    }

    pub fn session_id(&self) -> Option<&str> {
        self.session_id.get()?.to_str().ok()
    }

    pub fn has_session(&self) -> bool {
        self.session_id.get().is_some()
    }

    /// Whether the session was closed, or the server has forgotten it.
    pub fn has_ended(&self) -> bool {
        self.session_ended.load(Relaxed)
    }

    /// Sends a request and waits for its final result.
    pub async fn call(self: &Arc<Self>, method: &str, params: Value) -> Result<Value> {
        Call::start(self.clone(), Request::new(method, params)?).await?.complete_result().await
    }

    /// Sends a request, and returns once its response has begun.
    pub async fn send_request(&self, request: Request) -> Result<Response<Body>> {
        let Request { method, mut params, mut headers, .. } = request;
        if !self.revision().has_sessions() {
            headers.insert(header::METHOD, header::encode(&method));
            let text = |key| params.get(key).and_then(Value::as_str);
            if let Some(name) = text("uri").or(text("name")) {
                headers.insert(header::NAME, header::encode(name));
            }
        }
        let mut meta = self.request_meta();
        if let Some(Value::Object(own_entries)) = params.remove("_meta") {
            meta.extend(own_entries);
        }
        if !meta.is_empty() {
            params.insert("_meta".to_owned(), meta.into());
        }

        let id = self.next_request_id.fetch_add(1, Relaxed);
        let message = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let response = self.post(&message, headers).await?;
        if method == method::INITIALIZE
            && let Some(session_id) = response.headers().get(header::SESSION_ID)
        {
            let mut session_id = session_id.clone();
            session_id.set_sensitive(true);
            self.session_id.get_or_init(|| session_id);
        }
        Ok(response)
    }

    /// Returns the `_meta` entries that every request carries.
    fn request_meta(&self) -> Meta {
        let mut meta = self.settings.meta.clone();
        let revision = self.revision();
        if !revision.has_sessions() {
            let capabilities = self.settings.capabilities(revision);
            meta.insert(meta_key::PROTOCOL_VERSION.to_owned(), json!(revision));
            meta.insert(meta_key::CLIENT_INFO.to_owned(), client_info());
            meta.insert(meta_key::CLIENT_CAPABILITIES.to_owned(), capabilities);
        }
        meta
    }

    /// Responds to the server's request `id` with a `result` or an `error`.
    pub async fn respond(&self, id: Value, outcome: Result<Value, Value>) -> Result<()> {
        let response = match outcome {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            Err(error) => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
        };
        self.settings.transport.within_timeout(self.post(&response, HeaderMap::new())).await?;
        Ok(())
    }

    async fn post(&self, message: &Value, headers: HeaderMap) -> Result<Response<Body>> {
        self.send_http(Method::POST, headers, message.to_string().into()).await
    }

    /// Sends an HTTP request in the session. A response that is not a success becomes an error.
    pub async fn send_http(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>> {
        headers.extend(self.session_headers());
        let opens_stream = method == Method::GET;
        let response = self.settings.transport.send(method, headers, body).await?;
        if response.status().is_success() {
            Ok(response)
        } else if response.status() == StatusCode::NOT_FOUND && self.has_session() {
            self.session_ended.store(true, Relaxed);
            Err(ClientError::SessionLost)
        } else if response.status() == StatusCode::METHOD_NOT_ALLOWED && opens_stream {
            Err(ClientError::Unsupported("subscriptions: it has no stream for notifications"))
        } else {
            Err(read_error(response).await)
        }
    }

    fn session_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        // The header names the agreed revision. A server may refuse an `initialize` that has it.
        if self.handshake.get().is_some() || !self.revision().has_sessions() {
            let version = HeaderValue::from_static(self.revision().as_str());
            headers.insert(header::PROTOCOL_VERSION, version);
        }
        if let Some(session_id) = self.session_id.get() {
            headers.insert(header::SESSION_ID, session_id.clone());
        }
        headers
    }

    pub async fn close(&self) -> Result<()> {
        match self.end_session() {
            Some(deletion) => deletion.await,
            None => Ok(()),
        }
    }

    /// Marks the session as ended, and returns the `DELETE` request that tells the server. Returns
    /// `None` if there is no session or it has ended already.
    fn end_session(&self) -> Option<impl Future<Output = Result<()>> + use<>> {
        if !self.has_session() || self.session_ended.swap(true, Relaxed) {
            return None;
        }
        let transport = self.settings.transport.clone();
        let headers = self.session_headers();
        Some(async move {
            let deletion = async {
                let response = transport.send(Method::DELETE, headers, Bytes::new()).await?;
                match response.status().as_u16() {
                    // A server need not let clients end their sessions.
                    200..300 | 404 | 405 => Ok(()),
                    _ => Err(read_error(response).await),
                }
            };
            transport.within_timeout(deletion).await
        })
    }
}

impl Drop for RpcClient {
    fn drop(&mut self) {
        if let Some(deletion) = self.end_session()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(deletion);
        }
    }
}

fn client_info() -> Value {
    json!({ "name": "mcpcast", "version": env!("CARGO_PKG_VERSION") })
}
