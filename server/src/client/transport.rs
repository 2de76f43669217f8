//! How a request reaches the server: over the network, or straight into its router.

use std::fmt;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Method, Request, Response, Uri};
use reqwest::Url;
use reqwest::redirect::Policy;
use tower::ServiceExt;

use super::{ClientError, Result};
use crate::auth::Caller;
use crate::protocol::names::MCP_PATH;

const MAX_REDIRECTS: usize = 5;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_SILENCE_LIMIT: Duration = Duration::from_secs(45);

/// Sends HTTP requests to one MCP endpoint. It knows nothing of JSON-RPC.
#[derive(Clone)]
pub(super) struct Transport {
    endpoint: Endpoint,
    authorization: Option<HeaderValue>,
    pub timeout: Duration,
    pub silence_limit: Duration,
}

#[derive(Clone)]
enum Endpoint {
    Remote { http: reqwest::Client, url: Url },
    InProcess { router: Router, host: Option<HeaderValue>, caller: Caller },
}

impl Transport {
    pub fn remote(url: &str) -> Result<Self> {
        // The URL is not quoted, since it may hold a secret.
        let advice = "the server's URL must be like http://127.0.0.1:8080/mcp or https://host/mcp";
        let mut url = (Url::parse(url).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| ClientError::InvalidSetting(advice.to_owned()))?;
        if url.path() == "/" {
            url.set_path(MCP_PATH);
        }
        let http = http_client(&url)?;
        Ok(Self::new(Endpoint::Remote { http, url }))
    }

    pub fn in_process(router: Router, host: Option<HeaderValue>, caller: Caller) -> Self {
        Self::new(Endpoint::InProcess { router, host, caller })
    }

    fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            authorization: None,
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
        self.authorization = Some(value);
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
        if let Some(authorization) = &self.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        match &self.endpoint {
            Endpoint::Remote { http, url } => {
                let request = http.request(method, url.clone()).headers(headers).body(body);
                Ok(Response::from(request.send().await.map_err(transport)?).map(Body::new))
            }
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

fn http_client(url: &Url) -> Result<reqwest::Client> {
    // A session id is for one origin only.
    let origin = url.origin();
    let redirects = Policy::custom(move |next| {
        let may_follow = next.url().origin() == origin && next.previous().len() <= MAX_REDIRECTS;
        if may_follow { next.follow() } else { next.stop() }
    });
    client_builder(url.scheme() != "http")?
        .user_agent(concat!("mcpcast/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(10))
        // Or else a listener would reconnect over the very connection that went silent.
        .http2_keep_alive_interval(Duration::from_secs(20))
        .build()
        .map_err(transport)
}

#[cfg(feature = "tls")]
fn client_builder(needs_tls: bool) -> Result<reqwest::ClientBuilder> {
    mcpcast_tls::http_client(needs_tls).map_err(|error| ClientError::Transport(error.into()))
}

#[cfg(not(feature = "tls"))]
fn client_builder(needs_tls: bool) -> Result<reqwest::ClientBuilder> {
    if needs_tls {
        let advice = "an https URL needs mcpcast's `tls` feature";
        return Err(ClientError::InvalidSetting(advice.to_owned()));
    }
    Ok(reqwest::Client::builder()) // without TLS
}

fn transport(error: reqwest::Error) -> ClientError {
    ClientError::Transport(error.without_url().into())
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.endpoint {
            Endpoint::Remote { url, .. } => f.write_str(&url.origin().ascii_serialization()),
            Endpoint::InProcess { .. } => f.write_str("in process"),
        }
    }
}
