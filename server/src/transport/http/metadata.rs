//! Telling a client where to get a token: the challenge, and the metadata it points to (RFC 9728).

use axum::Json;
use axum::extract::OriginalUri;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use serde_json::json;

use super::{HttpServer, Policy, SSE_PATH, policy};
use crate::auth::{Authenticator, PUBLISH_SCOPE};
use crate::protocol::FailureKind;
use crate::protocol::names::{MCP_PATH, header};

pub(super) const PATH: &str = "/.well-known/oauth-protected-resource";

/// Proxies limit the size of headers. A client that is told no scopes takes those of the metadata.
const MAX_SUGGESTED_SCOPE_BYTES: usize = 1024;

/// The URL at which a client knows the endpoint that it is asking about.
struct EndpointUrl {
    origin: String,
    path: String,
}

impl HttpServer {
    pub(super) fn metadata(&self, head: &Parts) -> Response {
        let Some(authenticator) = self.policy.advertised_authenticator() else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let EndpointUrl { origin, path } = self.policy.endpoint_url(head);
        let mut metadata =
            json!({ "resource": origin + &path, "bearer_methods_supported": ["header"] });
        let authenticators = self.policy.authenticators.iter();
        let issuers: Vec<_> =
            authenticators.flat_map(|authenticator| authenticator.issuers()).collect();
        metadata["authorization_servers"] = json!(issuers);
        let scopes = self.supported_scopes(authenticator);
        if !scopes.is_empty() {
            metadata["scopes_supported"] = json!(scopes);
        }
        Json(metadata).into_response()
    }

    /// The `WWW-Authenticate` header that goes with a failure, if one does.
    pub(super) fn challenge(&self, head: &Parts, failure: &FailureKind) -> Option<HeaderValue> {
        let (error, scope) = match failure {
            FailureKind::NoToken => (None, self.suggested_scope(head)),
            FailureKind::InvalidToken => (Some("invalid_token"), self.suggested_scope(head)),
            FailureKind::InsufficientScope(needed) => {
                let error = (!self.policy.is_anonymous(head)).then_some("insufficient_scope");
                (error, Some(self.policy.scope_to_request(needed)))
            }
            _ => return None,
        };
        let metadata_url = self.policy.metadata_url(head);
        let mut fields = Vec::new();
        for (name, value) in [
            ("error", error),
            ("scope", scope.as_deref()),
            ("resource_metadata", metadata_url.as_deref()),
        ] {
            if let Some(value) = value
                && !value.is_empty()
                && !value.contains(['"', '\\'])
            {
                fields.push(format!(r#"{name}="{value}""#));
            }
        }
        format!("Bearer {}", fields.join(", ")).trim_end().parse().ok()
    }

    /// What a client that has no valid token should ask the issuer for, if there is an issuer.
    fn suggested_scope(&self, head: &Parts) -> Option<String> {
        let authenticator = self.policy.advertised_authenticator()?;
        if head.uri.path().ends_with("/publish") {
            return Some(self.policy.scope_to_request(PUBLISH_SCOPE));
        }
        let scope = self.supported_scopes(authenticator).join(" ");
        (scope.len() <= MAX_SUGGESTED_SCOPE_BYTES).then_some(scope)
    }

    fn supported_scopes(&self, authenticator: &dyn Authenticator) -> Vec<String> {
        let catalog = self.catalog.get();
        authenticator.scopes_to_request(&Vec::from_iter(catalog.scopes()))
    }
}

impl Policy {
    /// The path of the HTTP+SSE endpoint as the client of this request reaches it.
    pub(super) fn public_sse_path(&self, head: &Parts) -> String {
        let public = self.endpoint_url(head).path;
        // A `public_url` may name only the origin of a router that is nested.
        let requested = original_path(head);
        if requested.ends_with(&public) { requested.to_owned() } else { public }
    }

    /// The authenticator of the first issuer in the metadata, which is the one that clients use.
    fn advertised_authenticator(&self) -> Option<&dyn Authenticator> {
        let mut authenticators = self.authenticators.iter().map(Box::as_ref);
        authenticators.find(|authenticator| !authenticator.issuers().is_empty())
    }

    /// Spells the `needed` scopes, which have spaces between them, as the issuer wants them.
    fn scope_to_request(&self, needed: &str) -> String {
        let Some(authenticator) = self.advertised_authenticator() else { return needed.to_owned() };
        authenticator.scopes_to_request(&Vec::from_iter(needed.split_whitespace())).join(" ")
    }

    /// Returns `None` if there is no issuer, since metadata without one leads a client nowhere.
    fn metadata_url(&self, head: &Parts) -> Option<String> {
        self.advertised_authenticator()?;
        let EndpointUrl { origin, path } = self.endpoint_url(head);
        Some(format!("{origin}{}{PATH}{path}", mount_path(head)))
    }

    fn endpoint_url(&self, head: &Parts) -> EndpointUrl {
        let mut url = match &self.public_url {
            Some(url) => {
                // The path begins at the third slash, after the two that follow the scheme.
                let start = url.match_indices('/').nth(2).map_or(url.len(), |(index, _)| index);
                EndpointUrl { origin: url[..start].to_owned(), path: url[start..].to_owned() }
            }
            None => {
                let scheme = if is_forwarded_from_https(head) { "https" } else { "http" };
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

/// Each proxy may append to `X-Forwarded-Proto`, so the client's own scheme is the first.
fn is_forwarded_from_https(head: &Parts) -> bool {
    let schemes = head.headers.get(header::X_FORWARDED_PROTO).and_then(|value| value.to_str().ok());
    let first = schemes.and_then(|schemes| schemes.split(',').next());
    first.is_some_and(|scheme| scheme.trim().eq_ignore_ascii_case("https"))
}

/// The request's path, with the prefix that nesting a router strips.
fn original_path(head: &Parts) -> &str {
    head.extensions.get().map_or(head.uri.path(), |OriginalUri(uri)| uri.path())
}

/// The path under which the application has nested the router. It is empty if it has not.
fn mount_path(head: &Parts) -> &str {
    let path = original_path(head).trim_end_matches('/');
    path.split_once(PATH).or_else(|| path.rsplit_once('/')).map_or("", |(mount, _)| mount)
}
