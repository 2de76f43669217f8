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
use crate::transport::http::MCP_PATH;
use crate::{Caller, Server};

const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub(super) struct Link {
    way: Way,
    authorization: Option<HeaderValue>,
    pub timeout: Duration,
    pub silence_limit: Duration,
}

#[derive(Clone)]
enum Way {
    Remote(reqwest::Client, Url),
    InProcess { router: Router, host: Option<HeaderValue>, caller: Caller },
}

impl Link {
    pub fn remote(url: &str) -> Result<Self> {
        // The URL is not quoted, since it may hold a secret.
        let advice = "the server's URL must be like http://127.0.0.1:8080/mcp or https://host/mcp";
        let mut url = (Url::parse(url).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| ClientError::InvalidSetting(advice.to_owned()))?;
        if url.path() == "/" {
            url.set_path(MCP_PATH);
        }
        Ok(Self::new(Way::Remote(http_client(&url)?, url)))
    }

    pub fn in_process(server: &Server, caller: Caller) -> Self {
        let host = server.node.policy.hosts.iter().find_map(|host| host.parse().ok());
        Self::new(Way::InProcess { router: server.router(), host, caller })
    }

    fn new(way: Way) -> Self {
        let (timeout, silence_limit) = (Duration::from_secs(60), Duration::from_secs(45));
        Self { way, authorization: None, timeout, silence_limit }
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

    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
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
        headers.extend(self.authorization.clone().map(|value| (AUTHORIZATION, value)));
        match &self.way {
            Way::Remote(http, url) => {
                let request = http.request(method, url.clone()).headers(headers).body(body);
                Ok(Response::from(request.send().await.map_err(transport)?).map(Body::new))
            }
            Way::InProcess { router, host, caller } => {
                headers.extend(host.clone().map(|host| (HOST, host)));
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
    mcpcast_tls::http_client(url.scheme() != "http")
        .map_err(|error| ClientError::Transport(error.into()))?
        .user_agent(concat!("mcpcast/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(10))
        // Or else a listener would reconnect over the very connection that went silent.
        .http2_keep_alive_interval(Duration::from_secs(20))
        .build()
        .map_err(transport)
}

fn transport(error: reqwest::Error) -> ClientError {
    ClientError::Transport(error.without_url().into())
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.way {
            Way::Remote(_, url) => f.write_str(&url.origin().ascii_serialization()),
            Way::InProcess { .. } => f.write_str("in process"),
        }
    }
}
