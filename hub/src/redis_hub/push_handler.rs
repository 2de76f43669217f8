//! Handles one connection's pushes as they are read, so that no reply can overtake a push.

use std::sync::Arc;

use parking_lot::Mutex;
use redis::{PushInfo, PushKind, Value};
use tokio::sync::Notify;

use super::envelope;
use crate::{EventSender, Message, recovery::Recovery};

pub(super) struct PushHandler {
    state: Mutex<State>,
    /// Pushes on this channel are envelopes, and all others are plain messages.
    envelope_channel: String,
    max_message_bytes: usize,
    closed: Notify,
}

/// What one push held.
enum Payload {
    Messages(Vec<Message>),
    Unreadable,
}

enum State {
    /// The topic's head is not known yet, so pushes are kept until it is.
    Buffering(Vec<Payload>),
    Forwarding {
        recovery: Recovery,
        sender: Arc<EventSender>,
    },
    Stopped,
}

impl PushHandler {
    pub fn new(envelope_channel: String, max_message_bytes: usize) -> Self {
        let state = Mutex::new(State::Buffering(Vec::new()));
        Self { state, envelope_channel, max_message_bytes, closed: Notify::new() }
    }

    pub fn handle(&self, push: PushInfo) {
        let payload = match push.kind {
            PushKind::Message | PushKind::SMessage => {
                self.decode(push.data).map_or(Payload::Unreadable, Payload::Messages)
            }
            // A Cluster unsubscribes its clients from a slot that has moved.
            PushKind::Disconnection | PushKind::SUnsubscribe => {
                self.closed.notify_one();
                return;
            }
            _ => return,
        };
        match &mut *self.state.lock() {
            State::Buffering(buffer) => buffer.push(payload),
            State::Forwarding { recovery, sender } => {
                payload.deliver(recovery, Recovery::receive);
                sender.send(recovery.take_events());
            }
            State::Stopped => {}
        }
    }

    /// Waits until the connection closes, or Redis ends its subscription.
    pub async fn closed(&self) {
        self.closed.notified().await;
    }

    /// Starts passing events to `sender`, beginning with those that `recovery` already has.
    pub fn start_forwarding(&self, mut recovery: Recovery, sender: Arc<EventSender>) {
        let mut state = self.state.lock();
        if let State::Buffering(buffer) = &mut *state {
            for payload in buffer.drain(..) {
                payload.deliver(&mut recovery, Recovery::receive_buffered);
            }
        }
        sender.send(recovery.take_events());
        *state = State::Forwarding { recovery, sender };
    }

    /// Runs `action` between two pushes, and forwards the events that it causes. Returns `None`
    /// unless the handler is forwarding.
    pub fn with_recovery<T>(&self, action: impl FnOnce(&mut Recovery) -> T) -> Option<T> {
        let State::Forwarding { recovery, sender } = &mut *self.state.lock() else { return None };
        let result = action(recovery);
        sender.send(recovery.take_events());
        Some(result)
    }

    /// Ignores all further pushes, and returns the recovery state for the next connection.
    pub fn stop(&self) -> Option<Recovery> {
        match std::mem::replace(&mut *self.state.lock(), State::Stopped) {
            State::Forwarding { recovery, .. } => Some(recovery),
            _ => None,
        }
    }

    fn decode(&self, data: Vec<Value>) -> Option<Vec<Message>> {
        let data: [Value; 2] = data.try_into().ok()?;
        let [Value::BulkString(channel), Value::BulkString(payload)] = data else { return None };
        if channel == self.envelope_channel.as_bytes() {
            return envelope::decode(payload.into());
        }
        (payload.len() <= self.max_message_bytes).then(|| vec![Message::new(payload.into())])
    }
}

impl Payload {
    fn deliver(self, recovery: &mut Recovery, receive: fn(&mut Recovery, Message)) {
        match self {
            Self::Messages(messages) => {
                for message in messages {
                    receive(recovery, message);
                }
            }
            Self::Unreadable => {
                tracing::warn!(
                    "a hub message is too large or of an unknown format: treated as a gap"
                );
                recovery.receive_unreadable();
            }
        }
    }
}
