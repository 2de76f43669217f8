//! Handles one connection's pushes as they are read.
//!
//! Redis sends a push before any later reply, but a proxy may let the reply overtake it. So a
//! message that is not there yet gets a moment to arrive before it counts as lost.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use redis::{PushInfo, PushKind, Value};
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use super::envelope;
use crate::{
    EventSender, Message, Position,
    recovery::{Probe, Recovery},
};

/// How long after a reply the pushes that it overtook may still arrive.
const MAX_PUSH_DELAY: Duration = Duration::from_millis(250);

pub(super) struct PushHandler {
    state: Mutex<State>,
    /// Pushes on this channel are envelopes, and all others are plain messages.
    envelope_channel: String,
    max_message_bytes: usize,
    closed: Notify,
    forwarded: Notify,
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
        opening: Opening,
    },
    Stopped,
}

/// The topic's head when the connection began to forward.
struct Opening {
    head: Position,
    at: Instant,
}

impl Opening {
    /// Returns whether the reply with the head overtook `message`, and so has accounted for it.
    fn overtook(&self, message: &Message) -> bool {
        message
            .position
            .is_some_and(|position| position == self.head || self.head.follows(position))
            && self.at.elapsed() < MAX_PUSH_DELAY
    }
}

impl PushHandler {
    pub fn new(envelope_channel: String, max_message_bytes: usize) -> Self {
        let state = Mutex::new(State::Buffering(Vec::new()));
        Self {
            state,
            envelope_channel,
            max_message_bytes,
            closed: Notify::new(),
            forwarded: Notify::new(),
        }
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
            State::Forwarding { recovery, sender, opening } => {
                payload.deliver(recovery, |recovery, message| {
                    if !opening.overtook(&message) {
                        recovery.receive(message);
                    }
                });
                sender.send(recovery.take_events());
                self.forwarded.notify_one();
            }
            State::Stopped => {}
        }
    }

    /// Waits until the connection closes, or Redis ends its subscription.
    pub async fn closed(&self) {
        self.closed.notified().await;
    }

    /// Waits until the messages up to `head` have arrived, or are too late.
    pub async fn wait_for_head(&self, probe: Probe, head: Position) {
        let arrived = async {
            while self.with_recovery(|recovery| recovery.has_reached(probe, head)) == Some(false) {
                self.forwarded.notified().await;
            }
        };
        // What has not arrived by then becomes a gap when the caller checks the head.
        let _ = timeout(MAX_PUSH_DELAY, arrived).await;
    }

    /// Starts passing events to `sender`, beginning with those that `recovery` already has. It
    /// must have reached `head`.
    pub fn start_forwarding(
        &self,
        mut recovery: Recovery,
        head: Position,
        sender: Arc<EventSender>,
    ) {
        let mut state = self.state.lock();
        if let State::Buffering(buffer) = &mut *state {
            for payload in buffer.drain(..) {
                payload.deliver(&mut recovery, Recovery::receive_buffered);
            }
        }
        sender.send(recovery.take_events());
        *state =
            State::Forwarding { recovery, sender, opening: Opening { head, at: Instant::now() } };
    }

    /// Runs `action` between two pushes, and forwards the events that it causes. Returns `None`
    /// unless the handler is forwarding.
    pub fn with_recovery<T>(&self, action: impl FnOnce(&mut Recovery) -> T) -> Option<T> {
        let State::Forwarding { recovery, sender, .. } = &mut *self.state.lock() else {
            return None;
        };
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
    fn deliver(self, recovery: &mut Recovery, receive: impl Fn(&mut Recovery, Message)) {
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
