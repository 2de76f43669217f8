//! `POST /publish`: announcing changes from a service in any language.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::request::Parts;
use mcpcast_hub::{Audience, Hub, Notification, Topic};
use opentelemetry::context::FutureExt;
use serde::Deserialize;
use serde_json::json;

use super::headers::McpHeaders;
use super::{bearer, body, respond};
use crate::Caller;
use crate::auth::{Held, PUBLISH_SCOPE, Secret};
use crate::protocol::{Failure, Fault};
use crate::server::Node;

/// Publishes in flight for one request. Those in flight together share a call to Redis.
const AT_ONCE: usize = 1024;

/// A misspelled `tenant` must not widen the audience, so unknown keys are refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Changes {
    #[serde(default)]
    uris: Vec<String>,
    #[serde(default)]
    list_changed: bool,
    tenant: Option<String>,
    subject: Option<String>,
}

pub(super) async fn handle(node: Arc<Node>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let trace = McpHeaders::of(&head.headers).map(|mcp| mcp.trace(&head.headers));
    let trace = node.telemetry.publish(&trace.unwrap_or_default());
    match publish(&node, &head, body).with_context(trace).await {
        Ok(published) => Json(json!({ "published": published })).into_response(),
        Err(failure) => respond::refusal(&node, &head, &failure),
    }
}

async fn publish(node: &Node, head: &Parts, body: Body) -> Result<usize, Failure> {
    let publisher = publisher(node, head).await?;
    let mut ticket = node.load.admit(&publisher, Held::Request)?;
    let body = body::read(node, body, (&publisher, &mut ticket)).await?;
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    let Changes { uris, list_changed, tenant, subject } = serde_json::from_slice(json)
        .map_err(|error| Fault::InvalidRequest.because(format!("Invalid body: {error}")))?;
    let limit = node.limits.uri_bytes;
    if uris.iter().chain(&tenant).chain(&subject).any(|text| text.len() > limit) {
        return Err(Failure::over_limit(
            Fault::InvalidRequest,
            "A URI is too long",
            "uri_bytes",
            limit,
        ));
    }
    if let Some(uri) = uris.iter().find(|uri| !mcpcast_uri::has_scheme(uri)) {
        return Err(
            Fault::InvalidRequest.because(format!("{uri:.200?} is not a URI: it has no scheme"))
        );
    }
    if tenant.iter().chain(&subject).any(String::is_empty) {
        let why = "`tenant` and `subject` cannot be empty: leave them out to address everyone";
        return Err(Fault::InvalidRequest.because(why));
    }
    let audience = audience(&publisher, tenant, subject)?;
    let count = uris.len() + usize::from(list_changed);
    let updates = uris.into_iter().map(Notification::resource_updated);
    stream::iter(updates.chain(list_changed.then(Notification::resource_list_changed)))
        .map(|notification| {
            node.hub.publish(Topic::notifications(), notification.to(audience.clone()))
        })
        .buffer_unordered(AT_ONCE)
        .try_for_each(|_| std::future::ready(Ok(())))
        .await?;
    Ok(count)
}

/// The holder of `publish_token`, who has no tenant, or a caller with the publish scope.
async fn publisher(node: &Node, head: &Parts) -> Result<Caller, Failure> {
    let token = bearer::token(head).map(Secret::new);
    if token.is_some() && token == node.policy.publish_token {
        return Ok(Caller::anonymous());
    }
    let caller = bearer::caller(node, head).await?;
    if caller.has_scope(PUBLISH_SCOPE) {
        return Ok(caller);
    }
    Err(match (caller.subject(), token) {
        (None, None) => Fault::NoToken.because("Publishing needs a bearer token"),
        (None, Some(_)) => {
            Fault::InvalidToken.because("Invalid token: it is not the publish token")
        }
        (Some(_), _) => Fault::InsufficientScope(PUBLISH_SCOPE.into())
            .because(format!("Insufficient scope: publishing needs {PUBLISH_SCOPE}")),
    })
}

fn audience(
    publisher: &Caller,
    tenant: Option<String>,
    subject: Option<String>,
) -> Result<Audience, Failure> {
    let tenant = match (publisher.tenant(), tenant) {
        (Some(own), Some(other)) if own != other => {
            return Err(
                Fault::Forbidden.because("This token may publish only within its own tenant")
            );
        }
        (own, named) => named.or(own.map(str::to_owned)),
    };
    Ok(Audience::new(tenant, subject))
}
