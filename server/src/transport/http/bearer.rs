//! Finding the caller of a request from its bearer token (RFC 6750).

use std::time::SystemTime;

use http::header;
use http::request::Parts;

use super::Policy;
use crate::auth::{AuthError, Caller};
use crate::protocol::{Failure, FailureKind};

pub(super) fn token(head: &Parts) -> Option<&str> {
    let (scheme, token) =
        head.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let token = token.trim();
    (scheme.eq_ignore_ascii_case("bearer") && !token.is_empty()).then_some(token)
}

impl Policy {
    /// Who is calling: whoever the application's HTTP layers say, or else the token's holder.
    pub(super) async fn caller(&self, head: &Parts) -> Result<Caller, Failure> {
        let caller = if let Some(caller) = head.extensions.get::<Caller>() {
            caller.clone()
        } else if self.authenticators.is_empty() {
            return Ok(Caller::anonymous());
        } else if let Some(token) = token(head) {
            self.authenticate(token).await?
        } else if self.anonymous {
            return Ok(Caller::anonymous());
        } else {
            return Err(FailureKind::NoToken.because("This server needs a bearer token"));
        };
        if caller.expiry().is_some_and(|expiry| expiry <= SystemTime::now()) {
            return Err(FailureKind::InvalidToken.because("Invalid token: it has expired"));
        }
        Ok(caller)
    }

    /// Whether the request was let in without a token, on a server that also takes them.
    pub(super) fn is_anonymous(&self, head: &Parts) -> bool {
        self.anonymous && token(head).is_none()
    }

    /// Asks each authenticator in turn, until one accepts the token.
    async fn authenticate(&self, token: &str) -> Result<Caller, Failure> {
        let mut last_reason = String::new();
        let mut any_unavailable = false;
        for authenticator in &self.authenticators {
            match authenticator.authenticate(token).await {
                Ok(caller) => return Ok(caller),
                Err(AuthError::Invalid(reason)) => last_reason = reason,
                Err(AuthError::Unavailable(error)) => {
                    let error = error.as_ref() as &dyn std::error::Error;
                    tracing::warn!(error, "a token could not be checked");
                    any_unavailable = true;
                }
            }
        }
        if any_unavailable {
            let message = "Tokens cannot be checked at the moment: try again shortly";
            return Err(FailureKind::Unavailable.because(message));
        }
        Err(FailureKind::InvalidToken.because(format!("Invalid token: {last_reason}")))
    }
}
