//! Access tokens that are JSON Web Tokens.

mod cache;
mod claims;
#[cfg(fuzzing)]
pub(super) mod fuzzing;
mod issuer;
mod keys;
mod purpose;
mod signature;
mod token;

use std::time::{Duration, SystemTime};

use self::cache::KeyCache;
use self::claims::ClaimRules;
use self::issuer::Issuer;
pub use self::issuer::JwtError;
use self::token::SignedToken;
use crate::auth::{AuthError, Authenticator, Caller, Secret};

/// An [`Authenticator`] for JWTs signed by one issuer for one audience.
///
/// A token must be signed with RSA, ECDSA or Ed25519, and hold `iss`, `aud`, `exp` and `sub`.
/// One that is marked as an ID token, or is bound to a key or a certificate, is refused.
/// Once verified it is remembered until it expires or the issuer's keys change.
///
/// The keys are fetched for the first token, again when a token names an unknown key (at most
/// every 5 s), and [periodically](Self::refresh_every). While the issuer is unreachable, the keys
/// last fetched serve for another hour, and a token that they cannot check gets 503, not 401.
///
/// ```
/// use mcpcast::Server;
/// use mcpcast::auth::Jwt;
///
/// let jwt = Jwt::discover("https://login.example.com", "https://mcp.example.com/mcp")?
///     .tenant_claim("org_id");
/// let builder = Server::builder("orders", "1.0").authenticator(jwt);
/// # Ok::<(), mcpcast::auth::JwtError>(())
/// ```
#[derive(Debug)]
pub struct Jwt {
    rules: ClaimRules,
    key_cache: KeyCache,
    scope_prefix: String,
    extra_scopes: Vec<String>,
}

impl Jwt {
    /// Finds the keys in the issuer's OIDC or RFC 8414 metadata.
    ///
    /// `issuer` is compared with a token's `iss` exactly, a final slash included.
    pub fn discover(issuer: &str, audience: &str) -> Result<Self, JwtError> {
        Self::new(issuer, audience, Issuer::discovered(issuer)?)
    }

    /// Takes the keys from `jwks_url`. Use plain `http` only on a network that you trust.
    pub fn with_jwks(issuer: &str, audience: &str, jwks_url: &str) -> Result<Self, JwtError> {
        Self::new(issuer, audience, Issuer::with_jwks(jwks_url)?)
    }

    fn new(name: &str, audience: &str, issuer: Issuer) -> Result<Self, JwtError> {
        Ok(Self {
            rules: ClaimRules::new(name, audience)?,
            key_cache: KeyCache::new(issuer),
            scope_prefix: String::new(),
            extra_scopes: Vec::new(),
        })
    }

    /// Looks for the audience in this claim, rather than in `aud`.
    ///
    /// Amazon Cognito's access tokens have no `aud`, and name the app client in `client_id`.
    pub fn audience_claim(mut self, name: impl Into<String>) -> Self {
        self.rules.audience_claim = name.into();
        self
    }

    /// Takes the caller's tenant from this claim, and refuses a token without exactly one.
    ///
    /// A name such as `org.id` that is not itself a claim reaches into nested objects.
    pub fn tenant_claim(mut self, name: impl Into<String>) -> Self {
        self.rules.tenant_claim = Some(name.into());
        self
    }

    /// Takes the caller's scopes from this claim, rather than from `scope` or else `scp`.
    ///
    /// It holds an array, or a string with spaces between the scopes. It too may be nested.
    pub fn scope_claim(mut self, name: impl Into<String>) -> Self {
        self.rules.scope_claims = vec![name.into()];
        self
    }

    /// Tells clients to put `prefix` before each scope that they ask the issuer for.
    ///
    /// Microsoft Entra is asked for `api://app/orders.read`, and its token then has `orders.read`.
    /// The prefix is `api://app/`, and a resource names the scope as the token does.
    pub fn scope_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.scope_prefix = prefix.into();
        self
    }

    /// Tells clients to ask for these scopes too, such as `offline_access`. They get no
    /// [prefix](Self::scope_prefix), and a token need not have them.
    pub fn advertise_scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.extra_scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Sets how often the keys are fetched again, by default every 5 minutes. A key that the issuer
    /// withdraws stops working within twice this time.
    pub fn refresh_every(mut self, period: Duration) -> Self {
        self.key_cache.refresh_period = period;
        self
    }

    /// Checks everything about a token but its expiry, and returns its caller.
    async fn verify(&self, token: &str) -> Result<Caller, AuthError> {
        let secret = Secret::new(token);
        if let Some(caller) =
            self.key_cache.get_if_fresh().and_then(|keys| keys.cached_caller(&secret))
        {
            return Ok(caller);
        }
        let token = SignedToken::parse(token)?;
        let mut keys = self.key_cache.get().await?;
        if let Some(caller) = keys.cached_caller(&secret) {
            return Ok(caller);
        }
        if !keys.has_signed(&token) {
            keys = self.key_cache.refresh_for_unknown_key().await?;
            if !keys.has_signed(&token) {
                return Err(invalid("the token is not signed by the issuer"));
            }
        }
        let claims = token.claims()?;
        purpose::require_bearer_access_token(token.media_type.as_deref(), &claims)?;
        self.rules.validate(&claims)?;
        let caller = self.rules.caller(&claims)?;
        keys.cache_caller(secret, caller.clone());
        Ok(caller)
    }
}

#[async_trait::async_trait]
impl Authenticator for Jwt {
    async fn authenticate(&self, token: &str) -> Result<Caller, AuthError> {
        let caller = self.verify(token).await?;
        // Expiry has no leeway. A stream ends when its token expires, and with leeway the client
        // could open it again and again.
        if caller.expiry().is_some_and(|expiry| expiry > SystemTime::now()) {
            Ok(caller)
        } else {
            Err(invalid("the token has expired"))
        }
    }

    fn issuers(&self) -> Vec<String> {
        vec![self.rules.issuer.clone()]
    }

    fn scopes_to_request(&self, needed: &[&str]) -> Vec<String> {
        let mut scopes = Vec::new();
        for scope in needed {
            if !self.extra_scopes.iter().any(|extra| extra == scope) {
                scopes.push(format!("{}{scope}", self.scope_prefix));
            }
        }
        scopes.extend_from_slice(&self.extra_scopes);
        scopes
    }
}

fn invalid(reason: impl Into<String>) -> AuthError {
    AuthError::Invalid(reason.into())
}
