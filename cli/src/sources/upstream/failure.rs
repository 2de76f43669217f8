//! The ways in which an upstream fails.

use reqwest::StatusCode;

use crate::sources::budget::NoRoom;

/// An upstream gave no usable answer.
///
/// The message is fit for a client. The source is only for the log, since it may name an internal
/// address.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("The upstream is unreachable")]
    Unreachable(#[source] reqwest::Error),
    #[error("The upstream did not answer in time (timeout_ms)")]
    TimedOut(#[source] reqwest::Error),
    #[error("The upstream cut its answer short")]
    CutShort(#[source] reqwest::Error),
    #[error("The upstream redirected too many times")]
    RedirectLoop(#[source] reqwest::Error),
    #[error("The upstream answered {0}")]
    Status(StatusCode),
    #[error("The upstream answered {0}, and a redirect is followed only within its origin")]
    Redirect(StatusCode),
    #[error("The upstream's answer is larger than the limit (max_bytes or contents_bytes) of {0}")]
    TooLarge(usize),
    #[error("The upstream's Content-Encoding is neither gzip nor deflate")]
    UnknownEncoding,
    #[error("The upstream's answer cannot be decompressed")]
    Corrupt(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The node could not take the answer in, which is not the upstream's fault.
    #[error("{0}")]
    NotAdmitted(mcpcast::Error),
}

impl From<NoRoom> for Failure {
    fn from(error: NoRoom) -> Self {
        match error {
            NoRoom::PastLimit(limit) => Self::TooLarge(limit),
            NoRoom::Failed(error) => Self::NotAdmitted(error),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The URL may hold a key.
        let error = error.without_url();
        if error.is_timeout() {
            Self::TimedOut(error)
        } else if error.is_redirect() {
            Self::RedirectLoop(error)
        } else if error.is_body() || error.is_decode() {
            Self::CutShort(error)
        } else {
            Self::Unreachable(error)
        }
    }
}
