//! What a client is told when an upstream turns a request down.

use std::cmp::Reverse;
use std::time::{Duration, SystemTime};

use mcpcast::{Context, Error};
use percent_encoding::percent_decode_str;
use reqwest::Response;
use reqwest::header::RETRY_AFTER;

use super::body::{Body, is_web_page};
use crate::config::UpstreamConfig;

/// A longer body is not quoted at all, since cutting it short could leave half of a secret.
const MAX_BODY_BYTES: usize = 64 * 1024;
const MAX_REASON_CHARS: usize = 1000;
/// Shorter values, such as the `2` of `?version=2`, are no secrets and occur in any text.
const MIN_SECRET_BYTES: usize = 6;
/// Clients obey `Retry-After`, so a mistaken upstream could otherwise keep them away for days.
const MAX_RETRY_DELAY: Duration = Duration::from_mins(5);

/// The parts of an upstream's configuration that a client must not learn from its error messages.
pub struct Secrets {
    /// The longest come first, since one may contain another.
    values: Vec<String>,
}

impl Secrets {
    /// Collects the host, the values in the URL's query, and the values of the headers.
    pub fn of(config: &UpstreamConfig) -> Self {
        let mut values = Vec::new();
        if let Ok(url) = config.url.example() {
            values.extend(url.host_str().map(str::to_owned));
            for parameter in url.query().unwrap_or_default().split('&') {
                let value = parameter.split_once('=').map_or(parameter, |(_, value)| value);
                values.push(value.to_owned());
                values.push(percent_decode_str(value).decode_utf8_lossy().into_owned());
            }
        }
        for header in config.headers.values() {
            let value = String::from_utf8_lossy(header.as_bytes());
            // An API may quote the token of `Bearer TOKEN` alone.
            values.extend(value.split_whitespace().last().map(str::to_owned));
            values.push(value.into_owned());
        }
        values.retain(|value| value.len() >= MIN_SECRET_BYTES);
        values.sort_by_key(|value| Reverse(value.len()));
        Self { values }
    }

    fn hide_in(&self, mut text: String) -> String {
        for value in &self.values {
            text = text.replace(value, "[hidden]");
        }
        text
    }
}

/// Returns a message with the status, and with the start of the reason in the body if it has one.
pub async fn with_reason(response: Response, cx: &Context, secrets: &Secrets) -> String {
    let status = response.status();
    let body = if is_web_page(&response) {
        None
    } else {
        Body::read(response, cx, MAX_BODY_BYTES).await.ok()
    };
    let text = secrets.hide_in(body.and_then(|body| body.plain_text()).unwrap_or_default());
    let reason: String = text.trim().chars().take(MAX_REASON_CHARS).collect();
    if reason.is_empty() {
        format!("The upstream answered {status}")
    } else {
        format!("The upstream answered {status}: {reason}")
    }
}

/// Returns the error for an upstream that is busy, which says when to try again.
pub fn busy(response: &Response) -> Error {
    let answered = format!("The upstream answered {}", response.status());
    match retry_after_seconds(response) {
        Some(seconds) => Error::unavailable_for(
            format!("{answered}: try again in {seconds} s"),
            Duration::from_secs(seconds).min(MAX_RETRY_DELAY),
        ),
        None => Error::unavailable(format!("{answered}: try again shortly")),
    }
}

/// Reads `Retry-After`, which is a number of seconds or a date.
fn retry_after_seconds(response: &Response) -> Option<u64> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse() {
        return Some(seconds);
    }
    let date = httpdate::parse_http_date(value).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default().as_secs())
}
