//! Calls a node's plain HTTP routes, for `mcpcast health` and `mcpcast publish --url`.

use std::time::Duration;

use anyhow::Result;
use reqwest::{Method, RequestBuilder, StatusCode, Url};

use crate::exit::Code;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_QUOTED_BYTES: usize = 1000;

/// Builds a request for `route`. `node` may be the node's base URL, its MCP endpoint, or the URL of
/// that route.
pub fn request(method: Method, node: &Url, route: &str) -> Result<RequestBuilder> {
    let base = node.path().trim_end_matches('/');
    let base = base.strip_suffix(route).or(base.strip_suffix("/mcp")).unwrap_or(base);
    let mut url = node.clone();
    url.set_path(&format!("{base}{route}"));

    let mut client = crate::http::client(url.scheme() == "https")?;
    if is_loopback(&url) {
        client = client.no_proxy();
    }
    // A redirect would turn a POST into a GET, whose 200 would pass for a publish.
    let client = client.redirect(reqwest::redirect::Policy::none()).build()?;
    Ok(client.request(method, url).timeout(TIMEOUT))
}

/// Sends `request` and returns the start of the response's body. Any status but 200 is an error.
pub async fn send(request: RequestBuilder) -> Result<String> {
    let unreachable = |error: reqwest::Error| Code::Unavailable.caused_by(error.without_url());
    let mut response = request.send().await.map_err(unreachable)?;
    let body = response.chunk().await.map_err(unreachable)?.unwrap_or_default();
    let body = String::from_utf8_lossy(&body[..body.len().min(MAX_QUOTED_BYTES)]).trim().to_owned();
    match response.status() {
        StatusCode::OK => Ok(body),
        StatusCode::NOT_FOUND if response.url().path().ends_with("/publish") => {
            Err(Code::Other
                .because("there is no /publish at that URL: a node needs a publish_token"))
        }
        status => {
            let answer = format!("{} answered {status} {body}", response.url().path());
            Err(Code::of_status(status.as_u16()).because(answer.trim_end()))
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}
