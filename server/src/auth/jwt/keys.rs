//! One set of an issuer's keys, with the tokens that it has verified.

use std::fmt;
use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;

use super::signature::PublicKey;
use super::token::SignedToken;
use crate::auth::{Caller, Secret};

const MAX_CACHED_TOKENS: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();

pub(super) struct KeySet {
    keys: Vec<PublicKey>,
    /// This cache belongs to the key set, so that a token is forgotten when its key is withdrawn.
    verified_tokens: Mutex<LruCache<Secret, Caller>>,
}

impl KeySet {
    /// Keeps the public signing keys among `published`, and skips any other or unknown kind.
    pub fn new(published: Vec<Value>) -> Self {
        Self {
            keys: published.iter().filter_map(PublicKey::from_jwk).collect(),
            verified_tokens: Mutex::new(LruCache::new(MAX_CACHED_TOKENS)),
        }
    }

    pub fn has_same_keys(&self, other: &Self) -> bool {
        self.keys.len() == other.keys.len()
            && self.keys.iter().all(|ours| other.keys.contains(ours))
    }

    /// Whether one of these keys signed `token`. A token with no key id is tried against each.
    pub fn has_signed(&self, token: &SignedToken<'_>) -> bool {
        self.keys.iter().any(|key| {
            (token.key_id.is_none() || key.id.is_none() || token.key_id == key.id)
                && key.verifies(token.algorithm, token.signed_text.as_bytes(), &token.signature)
        })
    }

    /// Returns the caller of a token that these keys have verified before.
    pub fn cached_caller(&self, token: &Secret) -> Option<Caller> {
        self.verified_tokens.lock().get(token).cloned()
    }

    pub fn cache_caller(&self, token: Secret, caller: Caller) {
        self.verified_tokens.lock().put(token, caller);
    }
}

impl fmt::Debug for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.keys.iter().map(|key| &key.id)).finish()
    }
}
