//! Telling a bearer access token from the other tokens that an issuer signs with the same keys.

use serde_json::Value;

use super::invalid;
use crate::auth::AuthError;

/// The claims in which issuers say what a token is for: Cognito's, and Keycloak's.
const TYPE_CLAIMS: [&str; 2] = ["token_use", "typ"];
const LOGOUT_EVENT: &str = "http://schemas.openid.net/event/backchannel-logout";

/// Refuses a token that says it is anything else. `media_type` is the `typ` in its header.
pub(super) fn require_bearer_access_token(
    media_type: Option<&str>,
    claims: &Value,
) -> Result<(), AuthError> {
    // Such a token is good only with a proof of its key (RFC 7800), and none is checked here.
    if !claims["cnf"].is_null() {
        return Err(invalid("the token is bound to a key or a certificate: send a bearer token"));
    }
    let claimed_types = TYPE_CLAIMS.iter().filter_map(|claim| claims[claim].as_str());
    let is_logout = claims["events"].get(LOGOUT_EVENT).is_some();
    if is_logout || !claimed_types.chain(media_type).all(may_be_access_token) {
        return Err(invalid("the token is of another type: send a bearer access token"));
    }
    Ok(())
}

fn may_be_access_token(token_type: &str) -> bool {
    let token_type = token_type.to_ascii_lowercase();
    match token_type.strip_prefix("application/").unwrap_or(&token_type) {
        "at+jwt" | "at" | "access" | "access_token" | "bearer" => true,
        // These name only the format.
        "jwt" | "jws" | "jose" => true,
        vendor_type => vendor_type.ends_with("-at+jwt"),
    }
}
