//! What a token must claim, and the caller that its claims describe.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{Algorithm, Validation};
use serde_json::Value;

use super::{JwtError, invalid};
use crate::auth::{AuthError, Caller};

#[derive(Debug)]
pub(super) struct ClaimRules {
    pub issuer: String,
    audience: String,
    pub tenant_claim: Option<String>,
    /// The scopes come from the first of these claims that the token has.
    pub scope_claims: Vec<String>,
}

impl ClaimRules {
    pub fn new(issuer: &str, audience: &str) -> Result<Self, JwtError> {
        let required = |setting, value: &str| match value.trim() {
            "" => Err(JwtError::Empty(setting)),
            value => Ok(value.to_owned()),
        };
        Ok(Self {
            issuer: required("issuer", issuer)?,
            audience: required("audience", audience)?,
            tenant_claim: None,
            scope_claims: vec!["scope".to_owned(), "scp".to_owned()],
        })
    }

    pub fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.validate_nbf = true;
        // Verified tokens are cached, so their expiry is checked on every use instead.
        validation.validate_exp = false;
        validation
    }

    pub fn caller(&self, claims: &Value) -> Result<Caller, AuthError> {
        let subject = single_name(&claims["sub"]).ok_or_else(|| missing_claim("sub"))?;
        let expiry = timestamp(&claims["exp"]).ok_or_else(|| missing_claim("exp"))?;
        let scopes = self.scope_claims.iter().find_map(|claim| find_claim(claims, claim));
        let scopes: Vec<_> = match scopes {
            Some(Value::String(scopes)) => scopes.split_whitespace().collect(),
            Some(Value::Array(scopes)) => scopes.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        };
        let mut caller = Caller::new(subject).with_scopes(scopes).with_expiry(expiry);
        if let Some(claim) = &self.tenant_claim {
            let tenant = find_claim(claims, claim).and_then(single_name);
            caller = caller.with_tenant(tenant.ok_or_else(|| missing_claim(claim))?);
        }
        Ok(caller)
    }
}

/// Looks `name` up as a claim, and then as a dotted path into nested objects. The claim comes first
/// because names such as `https://example.com/org` contain dots.
fn find_claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| name.split('.').try_fold(claims, |object, key| object.get(key)))
}

/// Returns the subject or tenant that a claim names, if it names exactly one.
fn single_name(claim: &Value) -> Option<String> {
    match claim {
        Value::String(name) if !name.is_empty() => Some(name.clone()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        Value::Array(names) if names.len() == 1 => single_name(&names[0]),
        _ => None,
    }
}

fn timestamp(claim: &Value) -> Option<SystemTime> {
    let since_epoch = Duration::try_from_secs_f64(claim.as_f64()?).ok()?;
    UNIX_EPOCH.checked_add(since_epoch)
}

fn missing_claim(claim: &str) -> AuthError {
    invalid(format!("the token has no usable `{claim}` claim"))
}

/// Says why a correctly signed token failed validation, without quoting the token.
pub(super) fn validation_error(error: Error) -> AuthError {
    match error.kind() {
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            missing_claim(claim)
        }
        ErrorKind::InvalidIssuer => invalid("the token is from another issuer"),
        ErrorKind::InvalidAudience => invalid("the token is for another audience"),
        ErrorKind::ImmatureSignature => invalid("the token is not valid yet"),
        _ => invalid("the token is malformed"),
    }
}
