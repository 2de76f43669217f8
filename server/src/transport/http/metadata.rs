//! Telling a client where to get a token: the challenge, and the metadata it points to (RFC 9728).

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::HeaderValue;
use http::request::Parts;
use serde_json::json;

use super::{HttpServer, Policy, SSE_PATH, policy};
use crate::protocol::FailureKind;
use crate::protocol::names::{MCP_PATH, header};

pub(super) const PATH: &str = "/.well-known/oauth-protected-resource";

/// The URL at which a client knows the endpoint that it is asking about.
struct EndpointUrl {
    origin: String,
    path: String,
}

impl HttpServer {
    pub(super) fn metadata(&self, head: &Parts) -> Response {
        let EndpointUrl { origin, path } = self.policy.endpoint_url(head);
        let mut metadata =
            json!({ "resource": origin + &path, "bearer_methods_supported": ["header"] });
        let authenticators = self.policy.authenticators.iter();
        let issuers: Vec<_> =
            authenticators.flat_map(|authenticator| authenticator.issuers()).collect();
        if !issuers.is_empty() {
            metadata["authorization_servers"] = json!(issuers);
        }
        let catalog = self.catalog.get();
        let scopes = catalog.public_scopes();
        if !scopes.is_empty() {
            metadata["scopes_supported"] = json!(scopes);
        }
        Json(metadata).into_response()
    }
}

impl Policy {
    /// The `WWW-Authenticate` header that goes with a failure, if one does.
    pub(super) fn challenge(&self, head: &Parts, failure: &FailureKind) -> Option<HeaderValue> {
        let mut fields = match failure {
            FailureKind::NoToken => vec![],
            FailureKind::InvalidToken => vec![r#"error="invalid_token""#.to_owned()],
            FailureKind::InsufficientScope(scopes) if self.is_anonymous(head) => {
                vec![format!(r#"scope="{scopes}""#)]
            }
            FailureKind::InsufficientScope(scopes) => {
                vec![format!(r#"error="insufficient_scope", scope="{scopes}""#)]
            }
            _ => return None,
        };
        let EndpointUrl { origin, path } = self.endpoint_url(head);
        let url = format!("{origin}{}{PATH}{path}", mount_path(head));
        if !self.authenticators.is_empty() && !url.contains(['"', '\\']) {
            fields.push(format!(r#"resource_metadata="{url}""#));
        }
        format!("Bearer {}", fields.join(", ")).trim_end().parse().ok()
    }

    fn endpoint_url(&self, head: &Parts) -> EndpointUrl {
        let mut url = match &self.public_url {
            Some(url) => {
                // The path begins at the third slash, after the two that follow the scheme.
                let start = url.match_indices('/').nth(2).map_or(url.len(), |(index, _)| index);
                EndpointUrl { origin: url[..start].to_owned(), path: url[start..].to_owned() }
            }
            None => {
                let forwarded = head.headers.get(header::X_FORWARDED_PROTO);
                let scheme =
                    if forwarded.is_some_and(|value| value == "https") { "https" } else { "http" };
                EndpointUrl {
                    origin: format!("{scheme}://{}", policy::authority(head)),
                    path: format!("{}{MCP_PATH}", mount_path(head)),
                }
            }
        };
        // Clients refuse metadata that names another URL than the one that they connected to.
        if head.uri.path().ends_with(SSE_PATH)
            && let Some((parent, _)) = url.path.rsplit_once('/')
        {
            url.path = format!("{parent}{SSE_PATH}");
        }
        url
    }
}

/// The path under which the application has nested the router. It is empty if it has not.
fn mount_path(head: &Parts) -> &str {
    let path = head.uri.path().trim_end_matches('/');
    path.split_once(PATH).or_else(|| path.rsplit_once('/')).map_or("", |(mount, _)| mount)
}
