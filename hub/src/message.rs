use std::time::SystemTime;

use bytes::Bytes;

use crate::{Position, TraceContext};

/// What a [`Subscription`](crate::Subscription) yields.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The next message.
    Message(Message),
    /// Something may have been missed. Everything after this position will come.
    Gap(Position),
    /// The connection to the backend was lost. A `Gap` follows when it is back.
    Disconnected,
}

impl Event {
    /// Returns the position at which this event leaves its consumer, if the event has one.
    pub(crate) fn position(&self) -> Option<Position> {
        match self {
            Self::Message(message) => message.position,
            Self::Gap(position) => Some(*position),
            Self::Disconnected => None,
        }
    }
}

/// One published message.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// The JSON, as it was published. The hub does not check it.
    pub payload: Bytes,
    /// The place in the topic. A plain Redis `PUBLISH` has none, and is not in the log.
    pub position: Option<Position>,
    /// When the message was published, by the publisher's clock.
    pub published_at: Option<SystemTime>,
    /// The span that was current in the publisher.
    pub trace: Option<TraceContext>,
}

impl Message {
    /// Creates a message with no position, time or trace. A backend sets those that it received.
    pub fn new(payload: Bytes) -> Self {
        Self { payload, position: None, published_at: None, trace: None }
    }

    /// Creates a message that is being published now, in the current trace. The backend gives it a
    /// position.
    pub fn outgoing(payload: Bytes) -> Self {
        let published_at = Some(SystemTime::now());
        Self { payload, position: None, published_at, trace: TraceContext::current() }
    }
}
