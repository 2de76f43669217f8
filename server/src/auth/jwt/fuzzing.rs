//! What must hold of a token and of a key, whatever the input.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::claims::ClaimRules;
use super::keys::KeySet;
use super::purpose::require_bearer_access_token;
use super::token::SignedToken;

/// Checks `text` as a token, and then its three lines as a header, claims and a key.
pub fn token(text: &str) {
    // A fuzzer cannot see through base64, so it gets to write what is inside as well.
    let mut lines = text.lines();
    let mut encode_line = || BASE64_URL_SAFE_NO_PAD.encode(lines.next().unwrap_or_default());
    let assembled = format!("{}.{}.c2lnbmF0dXJl", encode_line(), encode_line());
    let key = lines.next().and_then(|line| serde_json::from_str(line).ok());
    let keys = KeySet::new(Vec::from_iter(key));

    for text in [text, &assembled] {
        let Ok(token) = SignedToken::parse(text) else { continue };
        let signature = BASE64_URL_SAFE_NO_PAD.encode(&token.signature);
        assert_eq!(format!("{}.{signature}", token.signed_text), text, "a token has one spelling");
        assert!(!keys.has_signed(&token));
        if let Ok(claims) = token.claims() {
            check_claims(token.media_type.as_deref(), &claims);
        }
    }
}

/// Claims that are accepted name the issuer, a subject, a tenant and an expiry.
fn check_claims(media_type: Option<&str>, claims: &Value) {
    let mut rules = ClaimRules::new("issuer", "audience").unwrap();
    rules.tenant_claim = Some("org.id".to_owned());
    let accepted = require_bearer_access_token(media_type, claims)
        .and_then(|()| rules.validate(claims))
        .and_then(|()| rules.caller(claims));
    let Ok(caller) = accepted else { return };
    assert!(claims["iss"].to_string().contains(r#""issuer""#));
    assert!(caller.subject().is_some_and(|subject| !subject.is_empty()));
    assert!(caller.tenant().is_some_and(|tenant| !tenant.is_empty()));
    assert!(caller.expiry().is_some());
}
