//! One set of an issuer's keys, with the tokens that it has verified.

use std::fmt;
use std::num::NonZeroUsize;

use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::jwk::{Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation, decode};
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;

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
            keys: published.into_iter().filter_map(PublicKey::parse).collect(),
            verified_tokens: Mutex::new(LruCache::new(MAX_CACHED_TOKENS)),
        }
    }

    pub fn has_same_keys(&self, other: &Self) -> bool {
        self.keys.len() == other.keys.len()
            && self.keys.iter().all(|ours| other.keys.iter().any(|theirs| theirs.jwk == ours.jwk))
    }

    /// Returns the token's claims or what is wrong with them, or `None` if no key here signed it.
    pub fn verify(
        &self,
        token: &str,
        header: &Header,
        validation: &Validation,
    ) -> Option<Result<Value, Error>> {
        for key in self.keys.iter().filter(|key| key.matches(header)) {
            match decode(token, &key.decoding_key, validation) {
                Ok(decoded) => return Some(Ok(decoded.claims)),
                // A token with no key id may have been signed by one of the other keys.
                Err(error) if *error.kind() == ErrorKind::InvalidSignature => {}
                Err(error) => return Some(Err(error)),
            }
        }
        None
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
        f.debug_list().entries(self.keys.iter().map(|key| &key.jwk.common.key_id)).finish()
    }
}

struct PublicKey {
    jwk: Jwk,
    decoding_key: DecodingKey,
}

impl PublicKey {
    fn parse(published: Value) -> Option<Self> {
        let jwk = serde_json::from_value(published).ok().filter(is_for_signatures)?;
        let decoding_key = DecodingKey::from_jwk(&jwk).ok()?;
        let is_asymmetric = decoding_key.family() != AlgorithmFamily::Hmac;
        is_asymmetric.then_some(Self { jwk, decoding_key })
    }

    /// Whether a token with this header could have been signed by this key.
    fn matches(&self, header: &Header) -> bool {
        let key_id = &self.jwk.common.key_id;
        (header.kid.is_none() || key_id.is_none() || header.kid == *key_id)
            && self.decoding_key.family() == header.alg.family()
            && self.jwk.common.key_algorithm.is_none_or(|algorithm| algorithm == header.alg.into())
    }
}

fn is_for_signatures(jwk: &Jwk) -> bool {
    let purpose = jwk.common.public_key_use.as_ref();
    let operations = jwk.common.key_operations.as_ref();
    purpose.is_none_or(|purpose| *purpose == PublicKeyUse::Signature)
        && operations.is_none_or(|operations| operations.contains(&KeyOperations::Verify))
}
