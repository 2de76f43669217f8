//! What a token must claim, and the caller that its claims describe.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::{JwtError, invalid};
use crate::auth::{AuthError, Caller};

/// How far the issuer's clock may be ahead, for a token that has only just become valid.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct ClaimRules {
    pub issuer: String,
    audience: String,
    pub audience_claim: String,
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
            audience_claim: "aud".to_owned(),
            tenant_claim: None,
            scope_claims: vec!["scope".to_owned(), "scp".to_owned()],
        })
    }

    /// Checks whom a token is from and for, and that it has become valid. Verified tokens are
    /// cached, so their expiry is checked on every use instead.
    pub fn validate(&self, claims: &Value) -> Result<(), AuthError> {
        if !claim_includes(claims, "iss", &self.issuer)? {
            return Err(invalid("the token is from another issuer"));
        }
        if !claim_includes(claims, &self.audience_claim, &self.audience)? {
            return Err(invalid("the token is for another audience"));
        }
        if !claims["nbf"].is_null() {
            let not_before = timestamp(&claims["nbf"]).ok_or_else(|| missing_claim("nbf"))?;
            if not_before > SystemTime::now() + CLOCK_SKEW {
                return Err(invalid("the token is not valid yet"));
            }
        }
        Ok(())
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

/// Whether the claim `name` is `expected`, or an array that holds it.
fn claim_includes(claims: &Value, name: &str, expected: &str) -> Result<bool, AuthError> {
    match find_claim(claims, name) {
        Some(Value::String(value)) => Ok(value == expected),
        Some(Value::Array(values)) => Ok(values.iter().any(|value| value == expected)),
        _ => Err(missing_claim(name)),
    }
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
