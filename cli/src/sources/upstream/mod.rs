//! `[[upstream]]`: a resource that is read with an HTTP GET.

mod body;
mod client;
mod failure;
mod refusal;

use std::error::Error as _;
use std::sync::Arc;

use anyhow::Context as _;
use mcpcast::{Caller, Contents, Context, Error, Resource};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};

use self::body::{Body, is_web_page};
use self::failure::Failure;
use self::refusal::Secrets;
use super::apply_options;
use super::queue::{Permit, Queue};
use crate::config::{Config, UpstreamConfig};
use crate::telemetry;

/// The characters that are escaped in a caller's name. Spaces are among them because a server trims
/// a header's value, and would take `"ada "` for `"ada"`.
const ESCAPED_IN_A_HEADER: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// Builds a resource for each `[[upstream]]`.
pub fn open(node: &Config) -> anyhow::Result<Vec<Resource>> {
    let clients =
        client::for_each(&node.upstreams).context("cannot set up the client for [[upstream]]")?;
    let resource = |(config, client): (&UpstreamConfig, Client)| {
        Upstream::new(client, config.clone(), node).into_resource()
    };
    Ok(node.upstreams.iter().zip(clients).map(resource).collect())
}

struct Upstream {
    client: Client,
    config: UpstreamConfig,
    queue: Queue,
    secrets: Secrets,
    /// The lower of the upstream's own limit and the node's.
    max_bytes: usize,
}

impl Upstream {
    fn new(client: Client, mut config: UpstreamConfig, node: &Config) -> Self {
        let secrets = Secrets::of(&config);
        config.headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        let max_bytes = config.max_bytes.unwrap_or(usize::MAX).min(node.limits.contents_bytes);
        let queue = Queue::new(config.queue, node.auth.checks_tokens());
        Self { client, config, queue, secrets, max_bytes }
    }

    fn into_resource(self) -> Resource {
        let uri = self.config.uri.to_string();
        let options = self.config.options.clone();
        let depends_on_caller = self.config.depends_on_caller();
        let upstream = Arc::new(self);
        let reader = upstream.clone();
        let mut resource = Resource::new(uri, move |cx: Context| reader.clone().read(cx))
            // Building the URL refuses `..` together with `.` and empty values, and says why.
            .allow_parent_segments(true)
            .server_cache(!depends_on_caller);
        if depends_on_caller {
            resource =
                resource.subscribe_guard(move |cx: Context| upstream.clone().may_subscribe(cx));
        }
        apply_options(resource, options)
    }

    async fn read(self: Arc<Self>, cx: Context) -> mcpcast::Result<Contents> {
        let url = self.config.url.fill(cx.variables());
        let url = url.map_err(|error| Error::invalid_params(error.to_string()))?;
        let _permit = self.wait_for_turn(&cx).await?;
        let failed = |failure| match failure {
            Failure::NotAdmitted(error) => error,
            failure => Error::message(self.log(failure)),
        };
        let response =
            self.request(url, &cx)?.send().await.map_err(Failure::from).map_err(failed)?;
        if !response.status().is_success() {
            return Err(self.error_for_status(response, &cx).await);
        }
        let body = Body::read(response, &cx, self.max_bytes).await.map_err(failed)?;
        Ok(body.into_contents(self.config.options.mime_type.as_deref()))
    }

    /// Asks the upstream whether the caller may read the URI.
    ///
    /// It sends a GET and leaves the body unread, since many APIs answer a HEAD differently.
    async fn may_subscribe(self: Arc<Self>, cx: Context) -> mcpcast::Result<bool> {
        let Ok(url) = self.config.url.fill(cx.variables()) else { return Ok(false) };
        let _permit = self.wait_for_turn(&cx).await?;
        let failed = |failure| Error::unavailable(self.log(failure));
        let response =
            self.request(url.clone(), &cx)?.send().await.map_err(Failure::from).map_err(failed)?;
        let status = response.status();
        if is_busy(&response) {
            Err(self.busy(&response))
        } else if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
            Err(failed(Failure::Status(status)))
        } else if matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE) {
            Err(Error::not_found())
        } else {
            let has_moved =
                response.url().path().trim_end_matches('/') != url.path().trim_end_matches('/');
            // Many applications refuse a caller by redirecting it to their login page.
            let is_login_page = has_moved && is_web_page(&response);
            Ok(status.is_success() && !is_login_page)
        }
    }

    async fn wait_for_turn(&self, cx: &Context) -> mcpcast::Result<Permit> {
        let permit = self.queue.acquire(cx.caller_for_limits()).await;
        permit.map_err(|error| error.into_error("upstream"))
    }

    fn request(&self, url: Url, cx: &Context) -> mcpcast::Result<RequestBuilder> {
        let mut headers = self.config.headers.clone();
        if self.config.depends_on_caller() {
            self.add_caller_headers(cx.caller(), &mut headers)?;
        }
        telemetry::propagate(&mut headers);
        Ok(self.client.get(url).headers(headers).timeout(self.config.timeout))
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

    /// Returns the error for a read that the upstream did not answer with success.
    async fn error_for_status(&self, response: Response, cx: &Context) -> Error {
        let status = response.status();
        match status {
            StatusCode::NOT_FOUND | StatusCode::GONE => Error::not_found(),
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
                Error::invalid_params(refusal::with_reason(response, cx, &self.secrets).await)
            }
            StatusCode::FORBIDDEN => {
                Error::forbidden(refusal::with_reason(response, cx, &self.secrets).await)
            }
            _ if is_busy(&response) => self.busy(&response),
            _ if status.is_redirection() => Error::message(self.log(Failure::Redirect(status))),
            _ => Error::message(self.log(Failure::Status(status))),
        }
    }

    fn busy(&self, response: &Response) -> Error {
        self.log(Failure::Status(response.status()));
        refusal::busy(response)
    }

    /// Logs a failure with its cause, and returns the message for the client.
    fn log(&self, failure: Failure) -> String {
        let message = failure.to_string();
        tracing::warn!(upstream = %self.config.uri, cause = failure.source(), "{message}");
        message
    }
}

/// Whether the upstream asks to be tried again later.
fn is_busy(response: &Response) -> bool {
    matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
}
