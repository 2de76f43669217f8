//! Detects lost messages, so that a subscriber is never silently behind. It does no I/O.
//!
//! This is for the author of a [`Hub`](crate::Hub) backend. The backend numbers each message with a
//! [`Position`], and can read the topic's *head*, which is the position of its newest message. It
//! tells a [`Recovery`] what arrives, and passes the resulting events to its
//! [`EventSender`](crate::EventSender).
//!
//! | When | Call |
//! | --- | --- |
//! | Subscribing: listen first, then read the head and the log | [`Recovery::new`] |
//! | A message arrived while the head was being read | [`Recovery::receive_buffered`] |
//! | A message arrives later | [`Recovery::receive`] |
//! | Something arrives that cannot be decoded | [`Recovery::receive_unreadable`] |
//! | A heartbeat or a barrier | [`Recovery::probe`], read the head, [`Recovery::check_head`] |
//! | A lost connection has been replaced | [`Recovery::reconnected`] |
//! | After each of these | [`Recovery::take_events`] |
//!
//! The backend must begin a new epoch whenever acknowledged writes may have been lost, and when
//! [`Recovery::regressed_epoch`] reports one.
//!
//! ```
//! use mcpcast_hub::{Event, Message, Position, Start, Subscription, recovery::Recovery};
//!
//! # #[tokio::main] async fn main() {
//! let head = Position { epoch: 7, sequence: 0 };
//! let mut recovery = Recovery::new(Start::Now, head, Vec::new());
//! let (sender, mut subscription) = Subscription::remote(recovery.origin());
//!
//! // The first message is lost, and the second arrives.
//! let mut second = Message::new("{}".into());
//! second.position = Some(head.plus(2));
//! recovery.receive(second.clone());
//! sender.send(recovery.take_events());
//! assert_eq!(subscription.next().await, Some(Event::Gap(head.plus(1))));
//! assert_eq!(subscription.next().await, Some(Event::Message(second)));
//!
//! // The third is lost too. Nothing follows it, so only a check of the head can find that out.
//! let probe = recovery.probe();
//! recovery.check_head(probe, head.plus(3));
//! sender.send(recovery.take_events());
//! assert_eq!(subscription.next().await, Some(Event::Gap(head.plus(3))));
//! # }
//! ```

#[cfg(test)]
mod tests;

use crate::{Event, Message, Position, Start};

/// Tracks one subscriber's place in a topic, and turns what it receives into [`Event`]s.
#[derive(Debug)]
pub struct Recovery {
    origin: Position,
    /// Every message up to here has been delivered or covered by a gap.
    position: Position,
    gap_count: u64,
    /// The latest epoch whose counter was seen to go backwards.
    regressed_epoch: Option<u64>,
    events: Vec<Event>,
}

/// The subscriber's state at the moment when it asked for the topic's head.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    position: Position,
    gap_count: u64,
}

impl Recovery {
    /// Begins a subscription to a topic that is at `head`, and replays `log` from `start` on.
    ///
    /// The log is in order. It may be incomplete or empty: whatever it lacks becomes a gap.
    pub fn new(start: Start, head: Position, log: Vec<Message>) -> Self {
        let origin = match start {
            Start::Now => head,
            Start::After(position) => position,
            Start::Oldest => {
                log.first().and_then(|oldest| oldest.position).map_or(head, Position::previous)
            }
        };
        let mut recovery = Self {
            origin,
            position: origin,
            gap_count: 0,
            regressed_epoch: None,
            events: Vec::new(),
        };
        if head.follows(origin) {
            for message in log {
                recovery.receive_buffered(message);
            }
        }
        if recovery.position != head {
            recovery.push_gap(head);
        }
        recovery
    }

    /// Returns the position that the first event follows, at which the subscription starts.
    pub fn origin(&self) -> Position {
        self.origin
    }

    /// Records that a new connection is up and the topic is at `head`. This always yields a gap,
    /// since a message without a position may have been missed too.
    pub fn reconnected(&mut self, head: Position) {
        self.detect_regression(self.position, head);
        self.push_gap(head);
    }

    /// Takes a message that arrived while the head was being read, and skips it if it is old.
    ///
    /// A message of another epoch is skipped too. If that epoch is newer, the next probe finds it.
    pub fn receive_buffered(&mut self, message: Message) {
        if message.position.is_none_or(|position| position.follows(self.position)) {
            self.receive(message);
        }
    }

    /// Takes the next message from the connection. A gap comes first if any were skipped.
    pub fn receive(&mut self, message: Message) {
        if let Some(position) = message.position {
            if position.previous() != self.position {
                self.detect_regression(self.position, position.previous());
                self.push_gap(position.previous());
            }
            self.position = position;
        }
        self.events.push(Event::Message(message));
    }

    /// Records that something arrived that cannot be read, which yields a gap.
    pub fn receive_unreadable(&mut self) {
        self.push_gap(self.position);
    }

    /// Begins a check of the head. Call it just before asking the backend for the head.
    pub fn probe(&self) -> Probe {
        Probe { position: self.position, gap_count: self.gap_count }
    }

    /// Ends a check of the head, and yields a gap if a message up to `head` never arrived.
    ///
    /// Whatever the backend delivered before it read the head must have been received by now.
    /// Asking on the connection that delivers the messages ensures that. Later messages may have
    /// been received too. If a reply can overtake a message, as through a proxy, first wait a
    /// moment for [`has_reached`](Self::has_reached).
    pub fn check_head(&mut self, probe: Probe, head: Position) {
        if !self.has_reached(probe, head) {
            self.detect_regression(probe.position, head);
            self.push_gap(head);
        }
    }

    /// Returns whether every message up to `head` has been received or covered by a gap, in which
    /// case [`check_head`](Self::check_head) yields nothing.
    pub fn has_reached(&self, probe: Probe, head: Position) -> bool {
        // A gap since the probe covers all that preceded it, and may be newer than `head`.
        let covered_by_gap = self.gap_count != probe.gap_count;
        let received = head.epoch == self.position.epoch
            && (probe.position.sequence..=self.position.sequence).contains(&head.sequence);
        covered_by_gap || received
    }

    /// Returns the current epoch if its counter has gone backwards. Writes were lost and their
    /// positions will be used again, so the backend must replace that epoch.
    pub fn regressed_epoch(&self) -> Option<u64> {
        self.regressed_epoch.filter(|epoch| *epoch == self.position.epoch)
    }

    /// Removes and returns the events so far, in order.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Remembers the epoch if the counter, once at `known`, is now `observed` to be behind that.
    fn detect_regression(&mut self, known: Position, observed: Position) {
        if known.follows(observed) {
            self.regressed_epoch = Some(observed.epoch);
        }
    }

    fn push_gap(&mut self, position: Position) {
        self.position = position;
        self.gap_count += 1;
        self.events.push(Event::Gap(position));
    }
}
