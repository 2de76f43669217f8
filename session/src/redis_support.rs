//! What the two Redis stores have in common.

use std::time::Duration;

use bytes::Bytes;

use crate::{Error, ttl::MAX_TTL};

impl From<mcpcast_redis::Error> for Error {
    fn from(error: mcpcast_redis::Error) -> Self {
        if error.is_denied() {
            Self::Denied(error.into())
        } else if error.is_unavailable() {
            Self::Unavailable(error.into())
        } else {
            Self::InvalidSetting(error.into())
        }
    }
}

/// Converts a time to live to milliseconds. Redis refuses 0, so the least is 1.
pub(crate) fn ttl_millis(ttl: Duration) -> u64 {
    (ttl.min(MAX_TTL).as_millis() as u64).max(1)
}

/// Encodes an optional value as two script arguments, since an empty value is not an absent one.
pub(crate) fn optional_argument(value: &Option<Bytes>) -> (bool, &[u8]) {
    (value.is_some(), value.as_deref().unwrap_or_default())
}
