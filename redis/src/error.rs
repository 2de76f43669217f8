use std::sync::Arc;

use redis::RedisError;

const NO_PRIMARY: &str = "Redis has no settled primary";

/// Why Redis could not be used. No variant ever holds a password.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL, the prefix or a certificate file is wrong.
    #[error("invalid Redis setting: {0}")]
    Setting(String),
    /// Connecting or a command failed.
    #[error(transparent)]
    Command(CommandError),
    /// Redis did not answer in time. A write may or may not have happened.
    #[error("Redis at {address} did not answer in time")]
    Timeout {
        /// The `host:port` of the server, or of the servers that were asked for the primary.
        address: Arc<str>,
    },
    /// The primary is unknown or has just changed.
    #[error("Redis has no settled primary: {0}")]
    NoPrimary(&'static str),
    /// The runtime that carried the request shut down.
    #[error("the Redis request was abandoned because its runtime shut down")]
    Abandoned,
}

/// A connection or a command that failed. Its source is what the client or the server reported.
#[derive(Clone, Debug, thiserror::Error)]
#[error("Redis at {address}: {source}{}", advice(source))]
pub struct CommandError {
    address: Arc<str>,
    source: RedisError,
}

impl Error {
    /// Returns whether the same call may succeed later, with no change to this program's settings.
    pub fn is_unavailable(&self) -> bool {
        !matches!(self, Self::Setting(_))
    }

    /// Returns whether Redis refused the login, or a permission that mcpcast needs.
    pub fn is_denied(&self) -> bool {
        matches!(self.code(), Some("NOAUTH" | "WRONGPASS" | "NOPERM"))
    }

    /// Returns the cause in words that any caller may be shown: no address, login or key.
    pub fn public_reason(&self) -> &'static str {
        match self {
            Self::Setting(_) => "Redis is not set up correctly",
            Self::Command(error) => public_reason(&error.source),
            Self::Timeout { .. } => "Redis did not answer in time",
            Self::NoPrimary(_) => NO_PRIMARY,
            Self::Abandoned => "the request to Redis was abandoned",
        }
    }

    /// Returns whether the command was not executed because its keys are in different hash slots.
    #[doc(hidden)]
    pub fn is_cross_slot(&self) -> bool {
        self.code() == Some("CROSSSLOT")
    }

    pub(crate) fn command(address: &Arc<str>, source: impl Into<RedisError>) -> Self {
        Self::Command(CommandError { address: address.clone(), source: source.into() })
    }

    /// Returns the code of the server's error reply, such as `MOVED`.
    pub(crate) fn code(&self) -> Option<&str> {
        let Self::Command(error) = self else { return None };
        error.source.code()
    }

    /// Returns whether the command was not executed because its key belongs on another server.
    pub(crate) fn is_redirection(&self) -> bool {
        matches!(self.code(), Some("MOVED" | "ASK" | "TRYAGAIN" | "READONLY"))
    }

    /// Returns whether a member of a Cluster named another member as the owner of the key.
    pub(crate) fn names_cluster_member(&self) -> bool {
        matches!(self.code(), Some("MOVED" | "ASK"))
    }

    /// Returns whether the connection on which this happened should be replaced.
    pub(crate) fn needs_reconnect(&self) -> bool {
        match self {
            // A host name that led to a replica may lead to the new primary by now.
            Self::Command(error) => {
                error.source.is_unrecoverable_error() || self.code() == Some("READONLY")
            }
            Self::Timeout { .. } => true,
            _ => false,
        }
    }

    /// Returns the host and port that an `ASK` reply points to.
    pub(crate) fn ask_target(&self) -> Option<(&str, u16)> {
        let Self::Command(error) = self else { return None };
        if self.code() != Some("ASK") {
            return None;
        }
        let (address, _slot) = error.source.redirect_node()?;
        let (host, port) = address.rsplit_once(':')?;
        Some((host, port.parse().ok()?))
    }
}

fn public_reason(error: &RedisError) -> &'static str {
    // A refusal inside a script has the code `ERR`, and its text depends on the version of Redis.
    let mentions = |text| error.detail().is_some_and(|detail| detail.contains(text));
    let is_denied_in_script = mentions("ACL failure") || mentions("user executing the script");
    match error.code() {
        Some("OOM") => "Redis is out of memory",
        Some("NOAUTH" | "WRONGPASS") => "Redis refused the login",
        Some(code) if code == "NOPERM" || is_denied_in_script => "Redis refused a permission",
        Some("READONLY") => "Redis is read-only",
        Some("MISCONF") => "Redis cannot save to its disk",
        Some("NOREPLICAS") => "Redis has too few replicas to accept writes",
        Some("LOADING") => "Redis is loading its data",
        Some("BUSY") => "Redis is busy",
        Some("MOVED" | "ASK" | "TRYAGAIN" | "CLUSTERDOWN" | "MASTERDOWN") => NO_PRIMARY,
        Some(_) if mentions("max number of clients") => "Redis has too many clients",
        Some(_) => "Redis refused a command",
        None if error.is_io_error() => "Redis is unreachable",
        None => "Redis gave an unexpected answer",
    }
}

fn advice(error: &RedisError) -> &'static str {
    match error.code() {
        Some("NOAUTH" | "WRONGPASS") => " (check the user and password in the URL)",
        Some("NOPERM") => " (the ACL user lacks a permission that mcpcast needs)",
        Some("READONLY") => " (this server is a replica)",
        _ => "",
    }
}
