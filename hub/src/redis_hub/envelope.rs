//! A batch of messages as Redis logs and delivers it. `docs/redis.md` gives the format.

use std::{
    io::Write,
    sync::LazyLock,
    time::{Duration, UNIX_EPOCH},
};

use bytes::{Buf, Bytes};
use memchr::memmem::Finder;

use crate::{Change, Message, Notification, Position, Topic, TraceContext};

/// The number that starts an envelope. Both versions have the same layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    /// For every message but a prefix notification.
    One = 1,
    /// For a prefix notification. A node that does not know prefixes would ignore the message and
    /// stay stale, but it treats an envelope of an unknown version as a gap.
    Two = 2,
}

impl Version {
    /// Returns the version of the envelope in which a message must travel.
    pub fn for_message(topic: &Topic, payload: &[u8]) -> Self {
        // Searching for the end of the method's name spares other messages from being parsed. The
        // slashes are left out because some JSON encoders escape them.
        static METHOD_END: LazyLock<Finder> = LazyLock::new(|| {
            let method = Change::Prefix(String::new()).method();
            Finder::new(method.rsplit('/').next().unwrap_or(method))
        });
        if METHOD_END.find(payload).is_none() || *topic != Topic::notifications() {
            return Self::One;
        }
        match serde_json::from_slice(payload) {
            Ok(Notification { change: Change::Prefix(_), .. }) => Self::Two,
            _ => Self::One,
        }
    }
}

/// Appends one message to the body of an envelope.
///
/// The publish script writes the envelope's first line, since only it knows the position.
pub(super) fn encode(message: &Message, body: &mut Vec<u8>) {
    let since_1970 = message.published_at.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let micros = since_1970.unwrap_or_default().as_micros() as u64;
    // Writing to a `Vec` cannot fail.
    let _ = write!(body, "{} {micros}", message.payload.len());
    if let Some(trace) = &message.trace {
        let _ = write!(body, " {}", trace.traceparent());
        if !trace.tracestate().is_empty() {
            let _ = write!(body, " {}", trace.tracestate());
        }
    }
    body.push(b'\n');
    body.extend_from_slice(&message.payload);
    body.push(b'\n');
}

/// Returns the messages of an envelope, or `None` if it is damaged or of an unknown version.
pub fn decode(mut envelope: Bytes) -> Option<Vec<Message>> {
    let header = take_line(&mut envelope)?;
    let ("1" | "2", first) = str::from_utf8(&header).ok()?.split_once(' ')? else { return None };
    let first = first.parse().ok().filter(|first: &Position| first.sequence > 0)?;
    let mut messages = Vec::new();
    while messages.is_empty() || !envelope.is_empty() {
        let sequence = first.sequence.checked_add(messages.len() as u64)?;
        messages.push(take_message(&mut envelope, Position { sequence, ..first })?);
    }
    Some(messages)
}

fn take_message(rest: &mut Bytes, position: Position) -> Option<Message> {
    let header = take_line(rest)?;
    let mut fields = str::from_utf8(&header).ok()?.splitn(4, ' ');
    let length = fields.next()?.parse().ok()?;
    let published_at = UNIX_EPOCH.checked_add(Duration::from_micros(fields.next()?.parse().ok()?));
    let trace = match fields.next() {
        Some(traceparent) => TraceContext::new(traceparent, fields.next().unwrap_or_default()),
        None => None,
    };
    let payload = take_bytes(rest, length)?;
    Some(Message { payload, position: Some(position), published_at, trace })
}

fn take_line(rest: &mut Bytes) -> Option<Bytes> {
    take_bytes(rest, rest.iter().position(|byte| *byte == b'\n')?)
}

/// Takes `length` bytes, and the line feed that must follow them.
fn take_bytes(rest: &mut Bytes, length: usize) -> Option<Bytes> {
    if rest.get(length) != Some(&b'\n') {
        return None;
    }
    let taken = rest.split_to(length);
    rest.advance(1);
    Some(taken)
}
