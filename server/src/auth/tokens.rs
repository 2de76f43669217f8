//! Tokens that are listed ahead of time.

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{AuthError, Authenticator, Caller};

/// A token reduced to its digest. Comparing two of them takes the same time whatever they hold.
#[derive(Clone)]
pub(crate) struct Secret([u8; 32]);

impl Secret {
    pub(crate) fn new(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Eq for Secret {}

impl Hash for Secret {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

/// An [`Authenticator`] over a fixed list of tokens, compared in constant time.
#[derive(Clone, Debug, Default)]
pub struct StaticTokens(HashMap<Secret, Caller>);

impl StaticTokens {
    /// An empty list, which admits nobody.
    pub fn new() -> Self {
        Self::default()
    }

    /// Admits the bearer of `secret` as `caller`.
    pub fn token(mut self, secret: impl AsRef<str>, caller: Caller) -> Self {
        self.0.insert(Secret::new(secret.as_ref()), caller);
        self
    }
}

#[async_trait::async_trait]
impl Authenticator for StaticTokens {
    async fn authenticate(&self, token: &str) -> Result<Caller, AuthError> {
        let caller = self.0.get(&Secret::new(token)).cloned();
        caller.ok_or_else(|| AuthError::Invalid("the token is not known".to_owned()))
    }

    fn may_grant(&self, scope: &str) -> bool {
        self.0.values().any(|caller| caller.has_scope(scope))
    }
}
