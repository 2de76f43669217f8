//! `[[upstream]]`: a resource that is read with an HTTP GET.

use std::sync::Arc;

use anyhow::Context as _;
use mcpcast::{Caller, Contents, Context, Error, Resource};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Response, StatusCode, redirect};

use super::{describe, text_or_blob};
use crate::config::UpstreamConfig;
use crate::telemetry;

/// Spaces too, since a server trims them and would take `"ada "` for `"ada"`.
const UNSAFE_IN_A_HEADER: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// The resources, which share one pool of connections.
pub fn open(configs: Vec<UpstreamConfig>, limit: usize) -> anyhow::Result<Vec<Resource>> {
    if configs.is_empty() {
        return Ok(Vec::new());
    }
    let client = crate::http::client(configs.iter().any(|config| config.url.is_https()))
        .redirect(redirect::Policy::none())
        // A proxy in the environment would be handed internal addresses and their keys.
        .no_proxy()
        .build()
        .context("cannot set up the client for [[upstream]]")?;
    let resource = |mut config: UpstreamConfig| {
        let options = std::mem::take(&mut config.options);
        config.headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        let (uri, is_shared) = (config.uri.to_string(), !config.depends_on_caller());
        let upstream = Arc::new(Upstream {
            client: client.clone(),
            limit: config.max_bytes.map_or(limit, |own| own.min(limit)),
            mime_type: options.mime_type.clone(),
            config,
        });
        let read = move |cx: Context| upstream.clone().read(cx);
        describe(Resource::new(uri, read).server_cache(is_shared), options)
    };
    Ok(configs.into_iter().map(resource).collect())
}

struct Upstream {
    client: Client,
    config: UpstreamConfig,
    limit: usize,
    mime_type: Option<String>,
}

impl Upstream {
    async fn read(self: Arc<Self>, cx: Context) -> mcpcast::Result<Contents> {
        let url = self.config.url.url(cx.variables());
        let url = url.map_err(|error| Error::invalid_params(error.to_string()))?;
        let mut headers = self.config.headers.clone();
        if self.config.depends_on_caller() {
            self.identify(cx.caller(), &mut headers)?;
        }
        telemetry::propagate(&mut headers);
        let request = self.client.get(url).headers(headers).timeout(self.config.timeout);
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::GONE => Err(Error::not_found()),
            status if status.is_success() => self.contents(response).await,
            status => Err(self.failed(format!("The upstream answered {status}"), None)),
        }
    }

    fn identify(&self, caller: &Caller, headers: &mut HeaderMap) -> mcpcast::Result<()> {
        let UpstreamConfig { subject_header, tenant_header, .. } = &self.config;
        for pair in [(subject_header, caller.subject()), (tenant_header, caller.tenant())] {
            if let (Some(name), Some(value)) = pair {
                let value = utf8_percent_encode(value, UNSAFE_IN_A_HEADER).to_string();
                headers.insert(name, value.try_into()?);
            }
        }
        Ok(())
    }

    async fn contents(&self, mut response: Response) -> mcpcast::Result<Contents> {
        let too_large = || {
            let limits = "the limit (max_bytes or contents_bytes)";
            self.failed(
                format!("The upstream's answer is larger than {limits} of {}", self.limit),
                None,
            )
        };
        let expected = response.content_length().unwrap_or(0);
        if expected > self.limit as u64 {
            return Err(too_large());
        }
        let mut body = Vec::with_capacity(expected as usize);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            if body.len() + chunk.len() > self.limit {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
        }
        let sent = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let mime_type = self.mime_type.as_deref().or(sent);
        let contents = if mime_type.is_some_and(is_binary) {
            Contents::blob(body)
        } else {
            text_or_blob(body)
        };
        Ok(mime_type.into_iter().fold(contents, Contents::mime_type))
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        let what = if error.is_timeout() {
            "did not answer in time (timeout_ms)"
        } else if error.is_body() || error.is_decode() {
            "cut its answer short"
        } else {
            "is unreachable"
        };
        // The URL may hold a key.
        self.failed(format!("The upstream {what}"), Some(error.without_url().into()))
    }

    /// The client gets `message` alone, which names no address.
    fn failed(&self, message: String, cause: Option<anyhow::Error>) -> Error {
        let cause = cause.map(|cause| format!("{cause:#}"));
        tracing::warn!(upstream = %self.config.uri, cause, "{message}");
        Error::message(message)
    }
}

/// Whether data of this type is not text, even where its bytes happen to be UTF-8.
fn is_binary(mime_type: &str) -> bool {
    const BINARY: [&str; 6] =
        ["image/", "audio/", "video/", "font/", "application/octet-stream", "application/pdf"];
    let mime_type = mime_type.to_ascii_lowercase();
    BINARY.iter().any(|kind| mime_type.starts_with(kind)) && !mime_type.contains("+xml")
}
