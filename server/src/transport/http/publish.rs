//! `POST /publish`: announcing changes from a service in any language.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::request::Parts;
use mcpcast_hub::{Audience, Hub, Notification, Topic};
use serde::Deserialize;
use serde_json::json;

use super::headers::McpHeaders;
use super::{HttpServer, bearer};
use crate::admission::Limits;
use crate::auth::{Caller, PUBLISH_SCOPE, Secret};
use crate::protocol::{Failure, FailureKind};

/// How many publishes of one request are in flight at a time. They share calls to Redis.
const AT_ONCE: usize = 1024;

/// Unknown keys are refused, since a misspelled `tenant` must not widen the audience.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Changes {
    #[serde(default)]
    uris: Vec<String>,
    #[serde(default)]
    prefixes: Vec<String>,
    #[serde(default)]
    list_changed: bool,
    tenant: Option<String>,
    subject: Option<String>,
}

impl Changes {
    fn parse(body: &[u8], limits: &Limits) -> Result<Self, Failure> {
        let invalid = FailureKind::InvalidRequest;
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let changes: Self = match serde_json::from_slice(json) {
            Ok(changes) => changes,
            Err(error) => return Err(invalid.because(format!("Invalid body: {error}"))),
        };
        let mut audience = changes.tenant.iter().chain(&changes.subject);
        let mut uris = changes.uris.iter().chain(&changes.prefixes);
        if uris.clone().chain(audience.clone()).any(|text| text.len() > limits.uri_bytes) {
            return Err(Failure::over_limit(
                invalid,
                "A URI is too long",
                "uri_bytes",
                limits.uri_bytes,
            ));
        }
        if let Some(uri) = uris.find(|uri| !mcpcast_uri::has_scheme(uri)) {
            return Err(invalid.because(format!("{uri:.200?} is not a URI: it has no scheme")));
        }
        if audience.any(String::is_empty) {
            let message =
                "`tenant` and `subject` cannot be empty: leave them out to address everyone";
            return Err(invalid.because(message));
        }
        Ok(changes)
    }

    fn count(&self) -> usize {
        self.uris.len() + self.prefixes.len() + usize::from(self.list_changed)
    }

    /// Each notification repeats the audience, so a small body could otherwise make Redis take in
    /// thousands of times its size.
    fn check_size(&self, audience: &Audience, limits: &Limits) -> Result<(), Failure> {
        let audience_len = match audience {
            Audience::Everyone => 0,
            Audience::Tenant(tenant) => tenant.len(),
            Audience::Subject { tenant, subject } => {
                tenant.as_ref().map_or(0, String::len) + subject.len()
            }
        };
        if self.count().saturating_mul(audience_len) <= limits.body_bytes {
            return Ok(());
        }
        let what = "The changes are too large, counting their tenant and subject once for each";
        Err(Failure::over_limit(FailureKind::TooLarge, what, "body_bytes", limits.body_bytes))
    }

    /// A publisher that has a tenant can address nobody outside it.
    fn audience(&self, publisher: &Caller) -> Result<Audience, Failure> {
        if let (Some(own), Some(named)) = (publisher.tenant(), &self.tenant)
            && own != named
        {
            let message = "This token may publish only within its own tenant";
            return Err(FailureKind::Forbidden.because(message));
        }
        let tenant = self.tenant.as_deref().or(publisher.tenant());
        Ok(Audience::new(tenant.map(str::to_owned), self.subject.clone()))
    }
}

impl HttpServer {
    pub(super) async fn handle_publish(self: Arc<Self>, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let trace = McpHeaders::of(&head.headers).map(|headers| headers.trace_context());
        let publish =
            self.telemetry.in_publish_span(&trace.unwrap_or_default(), self.publish(&head, body));
        match publish.await {
            Ok(count) => Json(json!({ "published": count })).into_response(),
            Err(failure) => {
                self.mcp.dispatcher.note_failure(&failure);
                self.refusal(&head, &failure)
            }
        }
    }

    /// Gives how many notifications the hub has taken.
    async fn publish(&self, head: &Parts, body: Body) -> Result<usize, Failure> {
        let publisher = self.publisher(head).await?;
        let mut permit = self.mcp.admission.admit_publish(publisher.principal())?;
        let body = self.read_body(body, &publisher, &mut permit).await?;
        let changes = Changes::parse(&body, &self.mcp.limits)?;
        let audience = changes.audience(&publisher)?;
        changes.check_size(&audience, &self.mcp.limits)?;
        let count = changes.count();
        let updates = changes.uris.into_iter().map(Notification::resource_updated);
        let prefixes = changes.prefixes.into_iter().map(Notification::resources_under);
        let list_changed = changes.list_changed.then(Notification::resource_list_changed);
        stream::iter(updates.chain(prefixes).chain(list_changed))
            .map(|notification| {
                self.hub.publish(Topic::notifications(), notification.to(audience.clone()))
            })
            .buffer_unordered(AT_ONCE)
            .try_for_each(|_position| std::future::ready(Ok(())))
            .await?;
        Ok(count)
    }

    /// The holder of `publish_token`, who has no tenant, or else a caller with the publish scope.
    async fn publisher(&self, head: &Parts) -> Result<Caller, Failure> {
        let token = bearer::token(head).map(Secret::new);
        if token.is_some() && token == self.policy.publish_token {
            return Ok(Caller::anonymous());
        }
        let caller = self.policy.caller(head).await?;
        if caller.has_scope(PUBLISH_SCOPE) {
            return Ok(caller);
        }
        Err(match (caller.subject(), token) {
            (None, None) => FailureKind::NoToken.because("Publishing needs a bearer token"),
            (None, Some(_)) => {
                FailureKind::InvalidToken.because("Invalid token: it is not the publish token")
            }
            (Some(_), _) => FailureKind::InsufficientScope(PUBLISH_SCOPE.into())
                .because(format!("Insufficient scope: publishing needs {PUBLISH_SCOPE}")),
        })
    }
}
