//! A stream of changes, written as the frames of MCP notifications.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use mcpcast_hub::{Change, Position};

use super::framing::{Framing, KEEP_ALIVE, escape_line_breaks};
use crate::dispatch::Listen;
use crate::protocol::names::{meta_key, method};
use crate::protocol::{RequestId, Revision, Writer};
use crate::sessions::{EventIds, SessionStream};
use crate::subscriptions::{ChangeStream, Target, Update};

/// What kind of stream this is, which decides how it begins, marks its messages and ends.
enum Kind {
    /// The response to `subscriptions/listen`. Each message repeats the request's id, which is kept
    /// here ready to write.
    Listen { id: Box<[u8]> },
    /// A session's GET stream, whose events have ids to resume from.
    Resumable { event_ids: Option<EventIds>, allows_empty_events: bool },
    /// The stream of a session that ends with its connection.
    Duplex,
}

/// Yields all the notifications that are due as one buffer, so that they take one write.
pub(super) struct NotificationFrames {
    /// It is dropped as soon as it has ended.
    changes: Option<ChangeStream>,
    kind: Kind,
    framing: Framing,
    acknowledgement: Option<Bytes>,
}

impl NotificationFrames {
    pub(super) fn of_listen(framing: Framing, id: &RequestId, listen: Listen) -> Self {
        let mut json = Writer::default();
        json.raw(r#"{"jsonrpc":"2.0","method":"#).string(method::SUBSCRIPTIONS_ACKNOWLEDGED);
        json.raw(r#","params":{"_meta":{"#)
            .string(meta_key::SUBSCRIPTION_ID)
            .raw(":")
            .raw(id.json());
        json.raw(r#"},"notifications":"#).value(&listen.granted).raw("}}");
        let mut escaped_id = Vec::new();
        escape_line_breaks(id.json().as_bytes(), &mut escaped_id);
        Self {
            changes: Some(listen.changes),
            kind: Kind::Listen { id: escaped_id.into() },
            framing,
            acknowledgement: Some(framing.frame(&json.into_vec())),
        }
    }

    pub(super) fn resumable(stream: SessionStream, revision: Revision) -> Self {
        let allows_empty_events = revision.has_empty_events();
        let kind = Kind::Resumable { event_ids: stream.event_ids, allows_empty_events };
        Self {
            changes: Some(stream.changes),
            kind,
            framing: Framing::Events,
            acknowledgement: None,
        }
    }

    pub(super) fn duplex(framing: Framing, stream: SessionStream) -> Self {
        Self { changes: Some(stream.changes), kind: Kind::Duplex, framing, acknowledgement: None }
    }

    fn encode_changes(&mut self, targets: &[Target], position: Option<Position>) -> Bytes {
        let mut out = Vec::with_capacity(256 * targets.len());
        for target in targets {
            self.write_notification(&mut out, target);
        }
        let Kind::Resumable { event_ids, allows_empty_events } = &mut self.kind else {
            return out.into();
        };
        if let (Some(event_ids), Some(position)) = (event_ids, position) {
            if !out.is_empty() {
                // Only the last event gets an id, since a client that received just the earlier
                // ones is still owed the rest. The id goes before the blank line that ends the
                // event.
                out.pop();
                out.extend_from_slice(format!("id: {}\n\n", event_ids.next(position)).as_bytes());
            } else if *allows_empty_events {
                out.extend_from_slice(
                    format!("id: {}\ndata: \n\n", event_ids.next(position)).as_bytes(),
                );
            }
        }
        // Some proxies and clients hold back a response's headers until its body has begun.
        if out.is_empty() { KEEP_ALIVE } else { out.into() }
    }

    fn write_notification(&self, out: &mut Vec<u8>, target: &Target) {
        let method = match target {
            Target::Resource(_) => Change::Resource(String::new()).method(),
            Target::List(feature) => feature.list_changed().method(),
        };
        out.extend_from_slice(self.framing.prefix());
        out.extend_from_slice(br#"{"jsonrpc":"2.0","method":""#);
        out.extend_from_slice(method.as_bytes());
        out.extend_from_slice(br#"","params":{"#);
        if let Kind::Listen { id } = &self.kind {
            write_subscription_id(out, id);
            if target.uri().is_some() {
                out.push(b',');
            }
        }
        if let Some(uri) = target.uri() {
            out.extend_from_slice(br#""uri":"#);
            write_string(out, uri);
        }
        out.extend_from_slice(b"}}");
        out.extend_from_slice(self.framing.suffix());
    }

    fn encode_ending(&self) -> Bytes {
        let mut out = Vec::new();
        match &self.kind {
            Kind::Listen { id } => {
                let mut result = [br#"{"jsonrpc":"2.0","id":"#, &**id].concat();
                result.extend_from_slice(br#","result":{"resultType":"complete","#);
                write_subscription_id(&mut result, id);
                result.extend_from_slice(b"}}");
                out.extend(self.framing.frame(&result));
                // On stdio no connection closes to tell the client that the stream is over.
                if self.framing == Framing::Lines {
                    let start = format!(r#"{{"jsonrpc":"2.0","method":"{}","#, method::CANCELLED);
                    let cancelled = [start.as_bytes(), br#""params":{"requestId":"#, id, b"}}"];
                    out.extend(self.framing.frame(&cancelled.concat()));
                }
            }
            // This asks the client to reconnect after half a second.
            Kind::Resumable { allows_empty_events: true, .. } => out.extend(b"retry: 500\n\n"),
            Kind::Resumable { .. } | Kind::Duplex => {}
        }
        out.into()
    }
}

fn write_subscription_id(out: &mut Vec<u8>, id: &[u8]) {
    out.extend_from_slice(br#""_meta":{""#);
    out.extend_from_slice(meta_key::SUBSCRIPTION_ID.as_bytes());
    out.extend_from_slice(br#"":"#);
    out.extend_from_slice(id);
    out.push(b'}');
}

fn write_string(out: &mut Vec<u8>, text: &str) {
    // Only text beyond ASCII can hold the line breaks that JSON leaves unescaped.
    if text.is_ascii() {
        serde_json::to_writer(out, text).expect("a vector takes any write");
    } else {
        escape_line_breaks(&serde_json::to_vec(text).expect("any text is a JSON string"), out);
    }
}

impl Stream for NotificationFrames {
    type Item = Bytes;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        if let Some(acknowledgement) = self.acknowledgement.take() {
            return Poll::Ready(Some(acknowledgement));
        }
        while let Some(changes) = &mut self.changes {
            let frames = match ready!(changes.poll_next_unpin(cx)) {
                Some(Update::Changes { targets, position }) => {
                    self.encode_changes(&targets, position)
                }
                Some(Update::KeepAlive) if self.framing == Framing::Events => KEEP_ALIVE,
                Some(Update::KeepAlive) => Bytes::new(),
                None => {
                    self.changes = None;
                    self.encode_ending()
                }
            };
            if !frames.is_empty() {
                return Poll::Ready(Some(frames));
            }
        }
        Poll::Ready(None)
    }
}
