//! How one message is set apart from the next on a stream.

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};

use super::notifications::NotificationFrames;
use crate::dispatch::{Exchange, Outgoing};

/// An SSE comment, which keeps a quiet stream open.
pub(super) const KEEP_ALIVE: Bytes = Bytes::from_static(b":\n\n");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    /// Server-sent events.
    Events,
    /// One message on each line.
    Lines,
}

impl Framing {
    /// What goes before a message.
    pub(super) fn prefix(self) -> &'static [u8] {
        match self {
            Self::Events => b"event: message\ndata: ",
            Self::Lines => b"",
        }
    }

    /// What goes after a message.
    pub(super) fn suffix(self) -> &'static [u8] {
        match self {
            Self::Events => b"\n\n",
            Self::Lines => b"\n",
        }
    }

    pub(super) fn frame(self, json: &[u8]) -> Bytes {
        let mut frame = Vec::with_capacity(json.len() + 32);
        frame.extend_from_slice(self.prefix());
        escape_line_breaks(json, &mut frame);
        frame.extend_from_slice(self.suffix());
        frame.into()
    }

    /// The frames for one thing that goes back to the client.
    pub(super) fn frames(self, outgoing: Outgoing) -> impl Stream<Item = Bytes> + Send + Unpin {
        let one =
            |json: Option<Vec<u8>>| stream::iter(json.map(|json| self.frame(&json))).left_stream();
        let many = |frames: BoxStream<'static, Bytes>| frames.right_stream();
        match outgoing {
            Outgoing::Early(json) => one(Some(json)),
            Outgoing::Response(response) if response.is_cancelled() => one(None),
            Outgoing::Response(response) => one(Some(response.json.into_vec())),
            Outgoing::Accepted => one(None),
            Outgoing::Listen(id, listen) => {
                many(NotificationFrames::of_listen(self, &id, *listen).boxed())
            }
            Outgoing::Messages(messages) => {
                many(messages.map(move |json| self.frame(&json)).boxed())
            }
        }
    }

    /// The frames for all that is still to come of `exchange`.
    pub(super) fn all_frames(self, exchange: Exchange) -> impl Stream<Item = Bytes> + Send + Unpin {
        exchange.flat_map(move |outgoing| self.frames(outgoing))
    }
}

/// Copies `json`, and escapes the characters that JSON allows but at which some clients split
/// lines.
pub(super) fn escape_line_breaks(json: &[u8], out: &mut Vec<u8>) {
    const BREAKS: [(&str, &str); 3] =
        [("\u{85}", r"\u0085"), ("\u{2028}", r"\u2028"), ("\u{2029}", r"\u2029")];
    let mut copied = 0;
    // In UTF-8, each of the three begins with one of these two bytes.
    for start in memchr::memchr2_iter(0xC2, 0xE2, json) {
        let found = BREAKS.iter().find(|(raw, _)| json[start..].starts_with(raw.as_bytes()));
        if let Some((raw, escaped)) = found {
            out.extend_from_slice(&json[copied..start]);
            out.extend_from_slice(escaped.as_bytes());
            copied = start + raw.len();
        }
    }
    out.extend_from_slice(&json[copied..]);
}
