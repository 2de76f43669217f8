//! The events that wait for a consumer, with the barrier calls that wait behind them.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use crate::{Event, Position};

/// This leaves room for a full log of the default size, so that a replay fits.
const CAPACITY_BYTES: usize = 32 << 20;

/// Barrier calls that are released together. Dropping a sender fails its call.
pub(super) type Waiters = Vec<oneshot::Sender<()>>;

#[derive(Debug)]
enum Item {
    Event(Event),
    Barrier(Waiters),
}

impl Item {
    /// Returns what the item counts for against the capacity.
    fn size(&self) -> usize {
        let contents = match self {
            Self::Event(Event::Message(message)) => message.payload.len(),
            Self::Event(_) => 0,
            Self::Barrier(waiters) => waiters.len() * size_of::<Self>(),
        };
        size_of::<Self>() + contents
    }
}

#[derive(Debug)]
pub(super) struct Queue {
    items: VecDeque<Item>,
    bytes: usize,
    /// The position of the newest event, which is where an overflow leaves the consumer.
    newest: Position,
    /// Whether the consumer has taken an event and not yet come back for the next.
    applying: bool,
}

impl Queue {
    pub fn new(position: Position) -> Self {
        Self { items: VecDeque::new(), bytes: 0, newest: position, applying: false }
    }

    /// Returns whether the consumer has applied every event so far.
    pub fn is_fully_applied(&self) -> bool {
        self.items.is_empty() && !self.applying
    }

    /// Queues an event. A message that finds the queue full replaces the whole backlog with a gap.
    pub fn push(&mut self, event: Event) {
        self.newest = event.position().unwrap_or(self.newest);
        // Only a message does so: a `Gap` in place of `Disconnected` would mean "reconnected".
        if self.is_full() && matches!(event, Event::Message(_)) {
            self.clear();
            self.append(Item::Event(Event::Gap(self.newest)));
        } else {
            self.append(Item::Event(event));
        }
    }

    /// Releases `waiters` once every event so far is applied. They fail if the queue is full.
    pub fn release_when_applied(&mut self, waiters: Waiters) {
        if self.is_fully_applied() {
            release(waiters);
        } else if !self.is_full() {
            self.append(Item::Barrier(waiters));
        }
    }

    /// Takes the next event. The call shows that the consumer has applied the previous one.
    pub fn pop(&mut self) -> Option<Event> {
        self.applying = false;
        while let Some(item) = self.items.pop_front() {
            self.bytes -= item.size();
            match item {
                Item::Barrier(waiters) => release(waiters),
                Item::Event(event) => {
                    self.applying = true;
                    return Some(event);
                }
            }
        }
        // This gives back the memory that a replay or a burst needed.
        self.items.shrink_to(1024);
        None
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.bytes = 0;
    }

    fn is_full(&self) -> bool {
        self.bytes > CAPACITY_BYTES
    }

    fn append(&mut self, item: Item) {
        self.bytes += item.size();
        self.items.push_back(item);
    }
}

fn release(waiters: Waiters) {
    for waiter in waiters {
        // The caller may have stopped waiting.
        let _ = waiter.send(());
    }
}
