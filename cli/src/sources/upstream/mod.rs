//! `[[upstream]]`: a resource that is read with an HTTP GET.

use std::sync::Arc;

use anyhow::Context as _;
use mcpcast::{Caller, Contents, Context, Error, Resource};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Response, StatusCode, redirect};

use super::apply_options;
use super::contents::text_or_blob;
use crate::config::UpstreamConfig;
use crate::telemetry;

/// The characters that are escaped in a caller's name. Spaces are among them because a server trims
/// a header's value, and would take `"ada "` for `"ada"`.
const ESCAPED_IN_A_HEADER: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// Builds the resources, which share one pool of connections.
pub fn open(configs: &[UpstreamConfig], max_bytes: usize) -> anyhow::Result<Vec<Resource>> {
    if configs.is_empty() {
        return Ok(Vec::new());
    }
    let client = crate::http::client(configs.iter().any(|config| config.url.is_https()))
        .context("cannot set up the client for [[upstream]]")?
        .redirect(redirect::Policy::none())
        // A proxy in the environment would be handed internal addresses and their keys.
        .no_proxy()
        .build()
        .context("cannot set up the client for [[upstream]]")?;
    let resource = |config: &UpstreamConfig| {
        Upstream::new(client.clone(), config.clone(), max_bytes).into_resource()
    };
    Ok(configs.iter().map(resource).collect())
}

struct Upstream {
    client: Client,
    config: UpstreamConfig,
    /// The lower of the upstream's own limit and the node's.
    max_bytes: usize,
}

impl Upstream {
    fn new(client: Client, mut config: UpstreamConfig, node_max_bytes: usize) -> Self {
        config.headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        let max_bytes = config.max_bytes.map_or(node_max_bytes, |own| own.min(node_max_bytes));
        Self { client, config, max_bytes }
    }

    fn into_resource(self) -> Resource {
        let uri = self.config.uri.to_string();
        let options = self.config.options.clone();
        let is_same_for_all_callers = !self.config.depends_on_caller();
        let upstream = Arc::new(self);
        let read = move |cx: Context| upstream.clone().read(cx);
        apply_options(Resource::new(uri, read).server_cache(is_same_for_all_callers), options)
    }

    async fn read(self: Arc<Self>, cx: Context) -> mcpcast::Result<Contents> {
        let url = self.config.url.fill(cx.variables());
        let url = url.map_err(|error| Error::invalid_params(error.to_string()))?;
        let mut headers = self.config.headers.clone();
        if self.config.depends_on_caller() {
            self.add_caller_headers(cx.caller(), &mut headers)?;
        }
        telemetry::propagate(&mut headers);
        let request = self.client.get(url).headers(headers).timeout(self.config.timeout);
        let response = request.send().await.map_err(|error| self.request_failed(error))?;
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::GONE => Err(Error::not_found()),
            status if status.is_success() => self.read_body(response).await,
            status => Err(self.log_failure(format!("The upstream answered {status}"), None)),
        }
    }

    fn add_caller_headers(&self, caller: &Caller, headers: &mut HeaderMap) -> mcpcast::Result<()> {
        let UpstreamConfig { subject_header, tenant_header, .. } = &self.config;
        for (header, value) in
            [(subject_header, caller.subject()), (tenant_header, caller.tenant())]
        {
            if let Some(name) = header
                && let Some(value) = value
            {
                let value = utf8_percent_encode(value, ESCAPED_IN_A_HEADER).to_string();
                headers.insert(name, value.try_into()?);
            }
        }
        Ok(())
    }

    async fn read_body(&self, mut response: Response) -> mcpcast::Result<Contents> {
        let too_large = || {
            let limits = "the limit (max_bytes or contents_bytes)";
            self.log_failure(
                format!("The upstream's answer is larger than {limits} of {}", self.max_bytes),
                None,
            )
        };
        let expected = response.content_length().unwrap_or(0);
        if expected > self.max_bytes as u64 {
            return Err(too_large());
        }
        let mut body = Vec::with_capacity(expected as usize);
        while let Some(chunk) =
            response.chunk().await.map_err(|error| self.request_failed(error))?
        {
            if body.len() + chunk.len() > self.max_bytes {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
        }
        let content_type =
            response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let mime_type = self.config.options.mime_type.as_deref().or(content_type);
        let contents = if mime_type.is_some_and(is_binary) {
            Contents::blob(body)
        } else {
            text_or_blob(body)
        };
        Ok(match mime_type {
            Some(mime_type) => contents.mime_type(mime_type),
            None => contents,
        })
    }

    fn request_failed(&self, error: reqwest::Error) -> Error {
        let what = if error.is_timeout() {
            "did not answer in time (timeout_ms)"
        } else if error.is_body() || error.is_decode() {
            "cut its answer short"
        } else {
            "is unreachable"
        };
        // The URL may hold a key.
        self.log_failure(format!("The upstream {what}"), Some(error.without_url().into()))
    }

    /// Logs a failure and returns the error for the client, which gets `message` but not `cause`,
    /// since that may name an internal address.
    fn log_failure(&self, message: String, cause: Option<anyhow::Error>) -> Error {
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
