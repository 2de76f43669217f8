//! Data that passes through a client, which can neither read nor alter it.
//!
//! The form is `base64url(version, expiry, nonce, AES-256-GCM(data))`. The version, the expiry, the
//! caller and the purpose are authenticated with it. Nodes agree on one key an hour through the
//! session store, so there is none to configure.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpcast_session::SessionStore;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::admission::Limits;
use crate::auth::Caller;
use crate::protocol::Failure;

const VERSION: u8 = 1;
const HEADER_LEN: usize = 1 + size_of::<u64>();
const NONCE_LEN: usize = 12;
const KEY_PERIOD: Duration = Duration::from_hours(1);

/// For whom, for what and for how long something is sealed. It opens only on the same terms.
pub(super) struct SealTerms<'a> {
    pub(super) caller: &'a Caller,
    pub(super) purpose: Value,
    pub(super) lifetime: Duration,
}

impl SealTerms<'_> {
    /// What the cipher authenticates. It does not depend on the order of any object's keys.
    fn associated_data(&self, header: &[u8]) -> String {
        let mut data = json!([header, self.caller.subject(), self.caller.tenant(), self.purpose]);
        data.sort_all_objects();
        data.to_string()
    }
}

pub(crate) struct Sealer {
    store: Arc<dyn SessionStore>,
    /// How long the store keeps a key. It outlasts everything that the key has sealed.
    key_lifetime: Duration,
}

impl Sealer {
    pub(crate) fn new(store: Arc<dyn SessionStore>, limits: &Limits) -> Self {
        Self { store, key_lifetime: 3 * KEY_PERIOD + limits.answer_timeout }
    }

    pub(super) async fn seal(
        &self,
        terms: &SealTerms<'_>,
        data: impl Serialize,
    ) -> Result<String, Failure> {
        let plain = json!(data).to_string();
        let expiry = (now() + terms.lifetime).as_secs() + 1;
        let header = [&[VERSION][..], &expiry.to_be_bytes()].concat();
        let nonce = random::<NONCE_LEN>()?;
        let cipher = self.cipher(expiry).await?;
        let associated = terms.associated_data(&header);
        let payload = Payload { msg: plain.as_bytes(), aad: associated.as_bytes() };
        let sealed = cipher.encrypt(&nonce.into(), payload).map_err(|_| Failure::internal())?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([&header[..], &nonce, &sealed].concat()))
    }

    /// Gives `None` if `text` has expired, was altered, or was sealed on other terms.
    pub(super) async fn open<T: DeserializeOwned>(
        &self,
        terms: &SealTerms<'_>,
        text: &str,
    ) -> Result<Option<T>, Failure> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        let Some((header, rest)) = bytes.split_first_chunk::<HEADER_LEN>() else { return Ok(None) };
        let Some((nonce, sealed)) = rest.split_first_chunk::<NONCE_LEN>() else { return Ok(None) };
        let [version, expiry @ ..] = *header;
        let expiry = u64::from_be_bytes(expiry);
        // Without an upper bound, made-up expiries could make the store create keys without end.
        let latest = now() + terms.lifetime + KEY_PERIOD;
        if version != VERSION || expiry <= now().as_secs() || expiry > latest.as_secs() {
            return Ok(None);
        }
        let cipher = self.cipher(expiry).await?;
        let associated = terms.associated_data(header);
        let payload = Payload { msg: sealed, aad: associated.as_bytes() };
        let plain = cipher.decrypt(&(*nonce).into(), payload).ok();
        Ok(plain.and_then(|plain| serde_json::from_slice(&plain).ok()))
    }

    /// The cipher for what expires at `expiry`. The first node to ask chooses its key.
    async fn cipher(&self, expiry: u64) -> Result<Aes256Gcm, Failure> {
        let name = format!("seal:{}", expiry / KEY_PERIOD.as_secs());
        let key = self.store.secret(&name, random()?, self.key_lifetime).await?;
        Ok(Aes256Gcm::new(&key.into()))
    }
}

fn random<const N: usize>() -> Result<[u8; N], Failure> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|_| Failure::internal())?;
    Ok(bytes)
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
