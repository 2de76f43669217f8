//! The protocol's revisions, and each rule that differs between them.
//!
//! Code outside `protocol` asks for the rule that it needs by name, and never compares revisions
//! itself.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::names::method;
use super::{Failure, FailureKind};

/// A revision of the Model Context Protocol. Later revisions compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Revision {
    /// `2024-11-05`
    V2024_11_05,
    /// `2025-03-26`
    V2025_03_26,
    /// `2025-06-18`
    V2025_06_18,
    /// `2025-11-25`
    V2025_11_25,
    /// `2026-07-28`
    V2026_07_28,
}

use Revision::{V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};

impl Revision {
    /// Every revision that mcpcast speaks, newest first.
    pub const ALL: &[Self] = &[V2026_07_28, V2025_11_25, V2025_06_18, V2025_03_26, V2024_11_05];
    /// The newest revision.
    pub const LATEST: Self = V2026_07_28;
    /// The newest revision that has sessions.
    pub(crate) const LATEST_WITH_SESSIONS: Self = V2025_11_25;

    /// The date that names it on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            V2024_11_05 => "2024-11-05",
            V2025_03_26 => "2025-03-26",
            V2025_06_18 => "2025-06-18",
            V2025_11_25 => "2025-11-25",
            V2026_07_28 => "2026-07-28",
        }
    }

    /// Whether a client begins with `initialize`, rather than describing itself in each request.
    pub fn has_sessions(self) -> bool {
        self <= Self::LATEST_WITH_SESSIONS
    }

    /// The answer to an `initialize` that offers `offer`.
    pub(crate) fn negotiate(offer: &str) -> Self {
        let known = offer.parse().ok().filter(|revision: &Self| revision.has_sessions());
        known.unwrap_or(Self::LATEST_WITH_SESSIONS)
    }

    /// Refuses a method that only other revisions have. It goes by the name alone, since the
    /// parameters may be wrong too.
    pub(crate) fn check_method(self, name: &str) -> Result<(), Failure> {
        let is_defined = match name {
            method::SERVER_DISCOVER | method::SUBSCRIPTIONS_LISTEN => !self.has_sessions(),
            method::INITIALIZE
            | method::PING
            | method::LOGGING_SET_LEVEL
            | method::RESOURCES_SUBSCRIBE
            | method::RESOURCES_UNSUBSCRIBE => self.has_sessions(),
            _ => true,
        };
        if is_defined {
            return Ok(());
        }
        Err(FailureKind::MethodNotFound.because(format!("Method not found in revision {self}")))
    }

    /// Whether each result says what type it is, who made it, and how it may be cached.
    pub(crate) fn has_result_types(self) -> bool {
        self >= V2026_07_28
    }

    /// The error code for a resource that does not exist.
    pub(crate) fn not_found_code(self) -> i32 {
        if self >= V2026_07_28 { -32602 } else { -32002 }
    }

    /// Whether there is an error by which a host learns which capability it lacks. Where there is
    /// none, a tool tells the model instead.
    pub(crate) fn has_missing_capability_error(self) -> bool {
        self >= V2026_07_28
    }

    /// Whether an unknown method and a missing capability get an HTTP error status. To an older
    /// client, 404 would mean that its session is gone.
    pub(crate) fn has_statuses_for_protocol_errors(self) -> bool {
        self >= V2026_07_28
    }

    pub(crate) fn allows_batches(self) -> bool {
        self <= V2025_03_26
    }

    /// Whether clients expect SSE events with no data. Older ones crash on them.
    pub(crate) fn has_empty_events(self) -> bool {
        self == V2025_11_25
    }

    pub(crate) fn has_completions_capability(self) -> bool {
        self >= V2025_03_26
    }

    pub(crate) fn has_progress_messages(self) -> bool {
        self >= V2025_03_26
    }

    pub(crate) fn has_elicitation(self) -> bool {
        self >= V2025_06_18
    }

    /// Whether values have `_meta` and `title`.
    pub(crate) fn has_meta(self) -> bool {
        self >= V2025_06_18
    }

    /// Whether bad tool arguments go to the model as a result, rather than to the host as an error.
    pub(crate) fn shows_argument_errors(self) -> bool {
        self >= V2025_11_25
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}

/// The text names no [`Revision`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown protocol revision {0:?}: the newest is {latest}", latest = Revision::LATEST)]
pub struct UnknownRevision(String);

impl FromStr for Revision {
    type Err = UnknownRevision;

    fn from_str(text: &str) -> Result<Self, UnknownRevision> {
        let known = Self::ALL.iter().find(|revision| revision.as_str() == text);
        known.copied().ok_or_else(|| UnknownRevision(text.to_owned()))
    }
}
