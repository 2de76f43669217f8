//! How a request reaches the server: over the network, or straight into its router.

use std::fmt;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, Uri};
use tower::ServiceExt;

use super::remote::RemoteEndpoint;
use super::{ClientError, Result};
use crate::auth::Caller;
use crate::protocol::names::MCP_PATH;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_SILENCE_LIMIT: Duration = Duration::from_secs(45);

/// Sends HTTP requests to one MCP endpoint. It knows nothing of JSON-RPC.
#[derive(Clone)]
pub(super) struct Transport {
    endpoint: Endpoint,
    /// The application's headers, the token's among them.
    headers: HeaderMap,
    pub timeout: Duration,
    pub silence_limit: Duration,
}

#[derive(Clone)]
enum Endpoint {
    Remote(RemoteEndpoint),
    InProcess { router: Router, host: Option<HeaderValue>, caller: Caller },
}

impl Transport {
    pub fn remote(url: &str) -> Result<Self> {
        Ok(Self::new(Endpoint::Remote(RemoteEndpoint::new(url)?)))
    }

    pub fn in_process(router: Router, host: Option<HeaderValue>, caller: Caller) -> Self {
        Self::new(Endpoint::InProcess { router, host, caller })
    }

    fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            headers: HeaderMap::new(),
            timeout: DEFAULT_TIMEOUT,
            silence_limit: DEFAULT_SILENCE_LIMIT,
        }
    }

    pub fn set_token(&mut self, token: &str) -> Result<()> {
        let mut value =
            HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
                ClientError::InvalidSetting("the token holds a control character".to_owned())
            })?;
        value.set_sensitive(true);
        self.headers.insert(AUTHORIZATION, value);
        Ok(())
    }

    pub fn set_header(&mut self, name: &str, value: &str) -> Result<()> {
        // Neither part is quoted, since a mistake can put a secret in either.
        let invalid = |part| ClientError::InvalidSetting(format!("a header's {part} is not valid"));
        let name = HeaderName::try_from(name.trim()).map_err(|_| invalid("name"))?;
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| invalid("value"))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    /// Runs `work`, and fails if it takes longer than a request may.
    pub async fn within_timeout<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = tokio::time::timeout(self.timeout, work).await;
        outcome.unwrap_or(Err(ClientError::Timeout(self.timeout)))
    }

    pub async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>> {
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if !body.is_empty() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        for (name, value) in &self.headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        match &self.endpoint {
            // The future is boxed to keep those of all its callers small.
            Endpoint::Remote(endpoint) => Box::pin(endpoint.send(method, headers, body)).await,
            Endpoint::InProcess { router, host, caller } => {
                if let Some(host) = host {
                    headers.insert(HOST, host.clone());
                }
                let mut request = Request::new(Body::from(body));
                *request.method_mut() = method;
                *request.uri_mut() = Uri::from_static(MCP_PATH);
                *request.headers_mut() = headers;
                request.extensions_mut().insert(caller.clone());
                let Ok(response) = router.clone().oneshot(request).await;
                Ok(response)
            }
        }
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.endpoint {
            Endpoint::Remote(endpoint) => f.write_str(&endpoint.origin()),
            Endpoint::InProcess { .. } => f.write_str("in process"),
        }
    }
}
