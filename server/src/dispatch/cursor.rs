//! Where a list goes on. A cursor holds names and no offsets, so it works on any node, even one
//! that has since gained or lost entries.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use crate::protocol::{Failure, FailureKind, List};

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cursor {
    /// After the declared entry with this URI or name.
    After(List, String),
    /// Among the instances of a template: at its start, or at a cursor of its lister's.
    Within { template: String, after: Option<String> },
}

impl Cursor {
    pub(crate) fn encode(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(self).to_string())
    }

    /// Reads a cursor that `list` gave out.
    pub(crate) fn decode(text: &str, list: List) -> Result<Self, Failure> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        let belongs = |cursor: &Self| match cursor {
            Self::After(of, _) => *of == list,
            Self::Within { .. } => list == List::Resources,
        };
        serde_json::from_slice(&json).ok().filter(belongs).ok_or_else(Self::invalid)
    }

    /// Reads a cursor of a list that has only declared entries, and gives the last one's name.
    pub(super) fn decode_name(text: &str, list: List) -> Result<String, Failure> {
        match Self::decode(text, list)? {
            Self::After(_, name) => Ok(name),
            Self::Within { .. } => Err(Self::invalid()),
        }
    }

    pub(super) fn invalid() -> Failure {
        FailureKind::InvalidParams.because("Invalid `cursor`: list again from the start")
    }
}
