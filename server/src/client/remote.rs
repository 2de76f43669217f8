//! Reaching an endpoint over the network: finding its path, and following its redirects.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderMap, Method, Response, StatusCode};
use reqwest::Url;
use reqwest::redirect::Policy;

use super::reader::{EVENT_STREAM, has_media_type};
use super::{ClientError, Result};
use crate::protocol::names::MCP_PATH;

const MAX_REDIRECTS: usize = 5;
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) struct RemoteEndpoint {
    http: reqwest::Client,
    url: Url,
    /// If `url` is a root, this is whichever of it and `/mcp` has proved to be the endpoint.
    found: Arc<OnceLock<Url>>,
}

impl RemoteEndpoint {
    pub fn new(text: &str) -> Result<Self> {
        // The URL is not quoted, since it may hold a secret.
        let advice = "the server's URL must be like http://127.0.0.1:8080/mcp or https://host/mcp";
        let mut url = (Url::parse(text).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| ClientError::InvalidSetting(advice.to_owned()))?;
        // Parsing gives `http://host` and `http://host/` the same path.
        let before_query = text.trim().split(['?', '#']).next().unwrap_or_default();
        if url.path() == "/" && !before_query.ends_with('/') {
            url.set_path(MCP_PATH);
        }
        Ok(Self { http: http_client(&url)?, url, found: Arc::default() })
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Body>> {
        let send_to = |url| self.follow_redirects(url, &method, &headers, &body);
        if self.url.path() != "/" || self.found.get().is_some() || method != Method::POST {
            return send_to(self.found.get().unwrap_or(&self.url).clone()).await;
        }

        // A root may be the endpoint, or the address of a server whose endpoint is `/mcp`.
        let at_root = send_to(self.url.clone()).await?;
        if is_mcp_success(&at_root) {
            self.found.get_or_init(|| self.url.clone());
            return Ok(at_root);
        }
        // 400 is how an endpoint refuses a request. After a server error the request may have run.
        if at_root.status() == StatusCode::BAD_REQUEST || at_root.status().is_server_error() {
            return Ok(at_root);
        }
        let mut usual = self.url.clone();
        usual.set_path(MCP_PATH);
        let at_usual = send_to(usual.clone()).await?;
        if is_mcp_success(&at_usual) {
            self.found.get_or_init(|| usual);
            return Ok(at_usual);
        }
        let is_absent = matches!(at_usual.status().as_u16(), 200..300 | 404 | 405);
        Ok(if is_absent { at_root } else { at_usual })
    }

    /// Repeats the whole request at each redirect, where an HTTP client would turn a POST into a
    /// GET. Credentials and session ids are for one origin, so a redirect to another is an error.
    async fn follow_redirects(
        &self,
        mut url: Url,
        method: &Method,
        headers: &HeaderMap,
        body: &Bytes,
    ) -> Result<Response<Body>> {
        for _ in 0..=MAX_REDIRECTS {
            let request = self.http.request(method.clone(), url.clone()).headers(headers.clone());
            let response = request.body(body.clone()).send().await.map_err(transport)?;
            let Some(target) = redirect_target(&response, &url) else {
                return Ok(Response::from(response).map(Body::new));
            };
            if target.origin() != url.origin() {
                let origin = target.origin().ascii_serialization();
                let message = format!("it redirects to {origin}; connect there if you trust it");
                return Err(ClientError::Http { status: response.status().as_u16(), message });
            }
            url.set_path(target.path());
            url.set_query(target.query());
        }
        Err(ClientError::Protocol("its redirects never end".to_owned()))
    }
}

fn is_mcp_success(response: &Response<Body>) -> bool {
    response.status().is_success()
        && (response.status() == StatusCode::ACCEPTED
            || has_media_type(response, "application/json")
            || has_media_type(response, EVENT_STREAM))
}

fn redirect_target(response: &reqwest::Response, from: &Url) -> Option<Url> {
    if !matches!(response.status().as_u16(), 301 | 302 | 307 | 308) {
        return None;
    }
    from.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

fn http_client(url: &Url) -> Result<reqwest::Client> {
    client_builder(url.scheme() != "http")?
        .user_agent(concat!("mcpcast/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .connect_timeout(Duration::from_secs(10))
        // This finds a dead connection under a stream that has no keep-alives of its own.
        .tcp_keepalive(KEEP_ALIVE_INTERVAL)
        // Or else a listener would reconnect over the very connection that went silent.
        .http2_keep_alive_interval(KEEP_ALIVE_INTERVAL)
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
