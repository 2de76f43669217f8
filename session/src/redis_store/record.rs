//! A [`Session`] as Redis stores it: a format version, a space and a JSON object.

use serde::{Deserialize, Serialize};

use crate::{Error, Session};

/// The version of the format. `session.lua` must have the same number.
pub(super) const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(remote = "Session")]
struct Record {
    revision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    capabilities: String,
    since: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_level: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    duplex: bool,
}

/// Returns the record of `session`.
pub fn encode(session: &Session) -> Result<Vec<u8>, Error> {
    let mut record = format!("{VERSION} ").into_bytes();
    Record::serialize(session, &mut serde_json::Serializer::new(&mut record))?;
    Ok(record)
}

/// Reads a record, unless it is damaged or of another version.
pub fn decode(record: &str) -> Result<Session, Error> {
    let (version, json) = record.split_once(' ').unwrap_or((record, ""));
    match version.parse().unwrap_or(0) {
        VERSION => Ok(Record::deserialize(&mut serde_json::Deserializer::from_str(json))?),
        other => Err(Error::Version(other)),
    }
}
