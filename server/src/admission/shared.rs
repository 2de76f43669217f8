//! Charging for a buffer that many readers hold at once, such as a copy from the read cache.
//!
//! The cache may drop its own reference at any time, so the readers pay. But however many they are,
//! the buffer counts only once for the node, and once for each of their subjects and tenants.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

use super::quotas::Account;
use super::{Admission, Principal, SMALL_BUFFER, Usage};
use crate::protocol::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ChargeKey {
    address: usize,
    /// `None` stands for the node.
    account: Option<Account>,
}

#[derive(Debug, Default)]
pub(super) struct SharedCharges(Mutex<HashMap<ChargeKey, Weak<SharedCharge>>>);

/// What one payer has reserved for one buffer. It lasts as long as any of that payer's readers.
#[derive(Debug)]
struct SharedCharge {
    key: ChargeKey,
    charges: Arc<SharedCharges>,
    _permit: Box<dyn Any + Send + Sync>,
}

struct ChargedBytes {
    /// These are dropped first, so that no charge outlives the address that names it.
    _charges: Vec<Arc<SharedCharge>>,
    bytes: Bytes,
}

impl Admission {
    /// Gives the same bytes, which count against the caller until their last copy is dropped.
    pub(crate) fn charge_shared(
        &self,
        principal: Principal,
        bytes: &Bytes,
    ) -> Result<Bytes, Failure> {
        if bytes.len() <= SMALL_BUFFER {
            return Ok(bytes.clone());
        }
        let address = bytes.as_ptr().addr();
        let usage = Usage::Bytes(bytes.len());
        let mut charges = Vec::new();
        for account in self.quotas.accounts(principal).iter() {
            let key = ChargeKey { address, account: Some(account) };
            charges.push(self.shared.join(key, || self.quotas.acquire(account.into(), usage))?);
        }
        let key = ChargeKey { address, account: None };
        charges.push(self.shared.join(key, || self.admit(&self.bytes, None, usage))?);
        Ok(Bytes::from_owner(ChargedBytes { _charges: charges, bytes: bytes.clone() }))
    }
}

impl SharedCharges {
    /// Gives the charge with this key, and calls `reserve` if there is none yet.
    fn join<P: Any + Send + Sync>(
        self: &Arc<Self>,
        key: ChargeKey,
        reserve: impl FnOnce() -> Result<P, Failure>,
    ) -> Result<Arc<SharedCharge>, Failure> {
        let mut charges = self.0.lock();
        if let Some(charge) = charges.get(&key).and_then(Weak::upgrade) {
            return Ok(charge);
        }
        let permit = Box::new(reserve()?);
        let charge = Arc::new(SharedCharge { key, charges: self.clone(), _permit: permit });
        charges.insert(key, Arc::downgrade(&charge));
        Ok(charge)
    }
}

impl Drop for SharedCharge {
    fn drop(&mut self) {
        let mut charges = self.charges.0.lock();
        // Another reader may have made a new charge with the same key just now.
        if charges.get(&self.key).is_some_and(|charge| charge.strong_count() == 0) {
            charges.remove(&self.key);
        }
    }
}

impl AsRef<[u8]> for ChargedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
