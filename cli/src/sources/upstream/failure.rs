//! The ways in which an upstream fails.

use reqwest::StatusCode;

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
    Corrupt(#[source] std::io::Error),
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
