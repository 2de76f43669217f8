//! Who is calling, and what they may reach.
//!
//! A server with an [`Authenticator`] requires a bearer token. One without serves everyone as
//! [`Caller::anonymous`]. In both, a [`Caller`] that the application's own middleware has put in
//! the request's extensions is taken as it is.
//!
//! ```
//! use mcpcast::auth::StaticTokens;
//! use mcpcast::{Caller, Server};
//!
//! let ada = Caller::new("ada").with_tenant("acme").with_scopes(["orders:read"]);
//! let tokens = StaticTokens::new().token("a long random secret", ada);
//! let builder = Server::builder("orders", "1.0").authenticator(tokens);
//! ```

mod access;
mod caller;
#[cfg(feature = "jwt")]
mod jwt;
mod tokens;

pub(crate) use access::Access;
pub use caller::Caller;
#[cfg(fuzzing)]
#[doc(hidden)]
pub use jwt::fuzzing::token as fuzz_jwt;
#[cfg(feature = "jwt")]
pub use jwt::{Jwt, JwtError};
pub(crate) use tokens::Secret;
pub use tokens::StaticTokens;

/// The scope that lets a token use `POST /publish`, within its tenant.
pub const PUBLISH_SCOPE: &str = "mcpcast:publish";

/// Turns a bearer token into a [`Caller`].
#[async_trait::async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// Checks `token`. It runs on every request, so it should remember what is costly.
    async fn authenticate(&self, token: &str) -> Result<Caller, AuthError>;

    /// The authorization servers that issue its tokens, for the protected-resource metadata.
    /// A server with no issuer at all serves no metadata.
    fn issuers(&self) -> Vec<String> {
        Vec::new()
    }

    /// What a client must ask the issuer for, to get a token that holds the `needed` scopes.
    ///
    /// Clients are told the answer of the first authenticator that has [issuers](Self::issuers).
    fn scopes_to_request(&self, needed: &[&str]) -> Vec<String> {
        needed.iter().map(|scope| (*scope).to_owned()).collect()
    }

    /// Whether any of its tokens could hold `scope`.
    fn may_grant(&self, _scope: &str) -> bool {
        true
    }
}

/// Why a token gave no [`Caller`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuthError {
    /// The token is not good. The client gets 401 and this reason, which must not quote the token.
    #[error("{0}")]
    Invalid(String),
    /// The token could not be checked. The client gets 503, and the cause is logged.
    #[error("tokens cannot be checked at the moment")]
    Unavailable(#[source] Box<dyn std::error::Error + Send + Sync>),
}
