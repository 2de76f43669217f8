//! `[[upstream]]`: resources that are read from an HTTP API.

use std::time::Duration;

use mcpcast::uri::Template;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::QueueLimits;
use super::reader::{Result, Table};
use super::value::Positive;
use super::{SourceOptions, UrlTemplate};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_QUEUE: QueueLimits = QueueLimits {
    max_requests: 64,
    // One subject's share of this holds the reads of 8,000 subscribers who were notified together.
    max_queued: 15_000,
    // With `DEFAULT_TIMEOUT`, this stays within the node's default limit on a whole read.
    timeout: Duration::from_secs(15),
};

/// One `[[upstream]]`.
#[derive(Clone)]
pub struct UpstreamConfig {
    pub uri: Template,
    pub url: UrlTemplate,
    pub headers: HeaderMap,
    pub subject_header: Option<HeaderName>,
    pub tenant_header: Option<HeaderName>,
    pub timeout: Duration,
    pub max_bytes: Option<usize>,
    /// Its login may be a secret.
    pub proxy: Option<Url>,
    pub queue: QueueLimits,
    pub options: SourceOptions,
}

impl UpstreamConfig {
    pub(super) fn read(mut table: Table<'_>) -> Result<Self> {
        let uri = table.get::<Template>("uri")?;
        let url = table.get::<UrlTemplate>("url")?;
        let headers = table.map::<HeaderName, HeaderValue>("headers")?.into_iter().collect();
        let subject_header = table.get("subject_header")?;
        let tenant_header = table.get("tenant_header")?;
        let timeout = table.get("timeout_ms")?.map_or(DEFAULT_TIMEOUT, |Positive(time)| time);
        let max_bytes = table.get("max_bytes")?.map(|Positive(bytes)| bytes);
        let proxy = table.get("proxy")?;
        let queue = QueueLimits::read(&mut table, DEFAULT_QUEUE)?;
        let options = SourceOptions::read(&mut table)?;

        let uri = table.require("uri", uri)?;
        let url = table.require("url", url)?;
        for name in url.variables() {
            if !uri.variables().any(|declared| declared == name) {
                return Err(table.error("url", format!("`{{{name}}}` is not a variable of `uri`")));
            }
        }
        let upstream = Self {
            uri,
            url,
            headers,
            subject_header,
            tenant_header,
            timeout,
            max_bytes,
            proxy,
            queue,
            options,
        };
        if upstream.depends_on_caller() {
            upstream.options.forbid_public_cache(&table, "`subject_header` or `tenant_header`")?;
        }
        Ok(upstream)
    }

    /// Whether the upstream or its proxy is reached over TLS.
    pub fn needs_tls(&self) -> bool {
        self.url.is_https() || self.proxy.as_ref().is_some_and(|proxy| proxy.scheme() == "https")
    }

    /// Whether the upstream is told who is calling.
    pub fn depends_on_caller(&self) -> bool {
        self.subject_header.is_some() || self.tenant_header.is_some()
    }
}
