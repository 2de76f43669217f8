//! Whom something is counted against.

use std::hash::{BuildHasher, RandomState};

/// The tenant and subject of a caller. An anonymous caller has neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Principal<'a> {
    pub(crate) tenant: Option<&'a str>,
    pub(crate) subject: Option<&'a str>,
}

/// A [`Principal`] as two fixed-size keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Identity {
    pub(crate) tenant: u64,
    /// The key of the subject within its tenant. It differs from tenant to tenant.
    pub(crate) subject: u64,
}

/// Makes identities by hashing under a random secret. Nobody can construct a collision, and one by
/// chance is as unlikely as guessing a session id.
#[derive(Debug, Default)]
pub(crate) struct IdentityHasher(RandomState);

impl IdentityHasher {
    pub(crate) fn identity(&self, principal: Principal) -> Identity {
        Identity {
            tenant: self.0.hash_one(principal.tenant),
            subject: self.0.hash_one((principal.tenant, principal.subject)),
        }
    }
}
