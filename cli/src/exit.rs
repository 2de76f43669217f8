//! Turns a command's failure into one message, and an exit code that a script can act on.

use std::fmt::Display;
use std::process::ExitCode;

use serde_json::json;

use crate::output::{self, PipeClosed, printable};

/// The failures that have an exit code of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Other = 1,
    Usage = 2,
    NotFound = 3,
    Denied = 4,
    Unavailable = 5,
}

impl Code {
    /// Returns the code for an HTTP error status.
    pub fn of_status(status: u16) -> Self {
        match status {
            400 | 413 | 422 => Self::Usage,
            401 | 403 => Self::Denied,
            408 | 429 | 502..=504 => Self::Unavailable,
            _ => Self::Other,
        }
    }

    /// Returns an error with this code and `message`.
    pub fn because(self, message: impl Display) -> anyhow::Error {
        self.caused_by(anyhow::anyhow!("{message}"))
    }

    /// Attaches this code to `error`.
    pub fn caused_by(self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        ErrorWithCode { code: self, error: error.into() }.into()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", describe(error))]
struct ErrorWithCode {
    code: Code,
    error: anyhow::Error,
}

/// Writes a failure to standard error, and returns the exit code for `result`.
pub fn report(result: anyhow::Result<()>, json: bool) -> ExitCode {
    let Some(error) = result.err().filter(|error| !error.is::<PipeClosed>()) else {
        return ExitCode::SUCCESS;
    };
    let code = error.downcast_ref::<ErrorWithCode>().map_or(Code::Other, |error| error.code) as u8;
    let message = describe(&error);
    if json {
        output::note(json!({ "error": message, "exitCode": code }));
    } else {
        output::note(format_args!("mcpcast: {}", printable(&message)));
    }
    code.into()
}

/// Joins the messages of an error and its causes, leaving out any that an earlier one quotes.
fn describe(error: &anyhow::Error) -> String {
    let mut message = error.to_string();
    for cause in error.chain().skip(1) {
        let cause = cause.to_string();
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}
