//! Writes to standard output and standard error. Unlike `println!`, it does not panic on a closed
//! pipe.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};

/// The reader closed the pipe, as `head` does. The command then ends successfully.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct PipeClosed;

/// Writes to standard output and flushes it.
pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(PipeClosed.into()),
        other => other.context("cannot write to standard output"),
    }
}

/// Writes each item as a line to standard output.
pub fn lines(lines: impl IntoIterator<Item: Display>) -> Result<()> {
    bytes(lines.into_iter().map(|line| format!("{line}\n")).collect::<String>().as_bytes())
}

/// Writes a line to standard error in one call. A failure is ignored, as it cannot be reported.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Escapes the characters in a server's text that could control a terminal or start a new line.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unprintable)
}

/// Escapes the control characters in a document, except its line breaks and tabs.
pub fn printable_document(text: &str) -> Cow<'_, str> {
    escape(text, |character| character.is_control() && !matches!(character, '\n' | '\r' | '\t'))
}

fn is_unprintable(character: char) -> bool {
    // The ranges hold Unicode's line separators and the marks that change the direction of text.
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, is_unsafe: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if is_unsafe(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}
