//! The consumer's end of a topic. `sender` has the backend's end.

mod queue;
mod sender;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use self::queue::{Queue, Waiters};
pub use self::sender::{BarrierBatch, EventSender};
use crate::{Error, Event, Position};

#[derive(Debug)]
struct Shared {
    state: Mutex<State>,
    wake_consumer: Notify,
    wake_backend: Notify,
    /// Whether a message can be published and not yet in the queue.
    is_remote: bool,
}

#[derive(Debug)]
struct State {
    queue: Queue,
    /// The barrier calls for which the backend has not yet started a round trip.
    pending_barriers: Waiters,
    reachable: bool,
    /// Whether either end has been dropped.
    closed: bool,
}

/// The events of one topic, in order. Dropping it unsubscribes.
///
/// A consumer that falls 32 MiB behind gets a [`Gap`](Event::Gap) in place of its backlog.
#[derive(Debug)]
pub struct Subscription {
    shared: Arc<Shared>,
    position: Position,
}

impl Subscription {
    /// Creates both ends of a subscription that starts after `position`, for a backend that has
    /// [sent](EventSender::send) each message by the time that its publish returns.
    pub fn local(position: Position) -> (EventSender, Self) {
        Self::new(position, false)
    }

    /// Creates both ends of a subscription that starts after `position`, for a backend across a
    /// network. That backend must serve [`EventSender::next_barriers`].
    pub fn remote(position: Position) -> (EventSender, Self) {
        Self::new(position, true)
    }

    fn new(position: Position, is_remote: bool) -> (EventSender, Self) {
        let queue = Queue::new(position);
        let state = State { queue, pending_barriers: Vec::new(), reachable: true, closed: false };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            wake_consumer: Notify::new(),
            wake_backend: Notify::new(),
            is_remote,
        });
        (EventSender::new(shared.clone()), Self { shared, position })
    }

    /// Returns the position that the consumer has reached. All further events come after it.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Returns the next event, or `None` once the backend is gone for good.
    ///
    /// It is cancel-safe, and ready at once for each message of a batch. Calling it tells the
    /// [`Barrier`] that the previous event has been applied.
    pub async fn next(&mut self) -> Option<Event> {
        let event = loop {
            {
                let mut state = self.shared.state.lock();
                match state.queue.pop() {
                    Some(event) => break event,
                    None if state.closed => return None,
                    None => {}
                }
            }
            self.shared.wake_consumer.notified().await;
        };
        self.position = event.position().unwrap_or(self.position);
        Some(event)
    }

    /// Returns a handle with which other tasks wait for this consumer to catch up.
    pub fn barrier(&self) -> Barrier {
        Barrier { shared: self.shared.clone() }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.shared.close();
        self.shared.state.lock().queue.clear();
    }
}

/// Waits for a [`Subscription`]'s consumer to catch up.
#[derive(Clone, Debug)]
pub struct Barrier {
    shared: Arc<Shared>,
}

impl Barrier {
    /// Returns `Ok` once the consumer has taken every event published before this call, and has
    /// come back to [`Subscription::next`]. So the consumer itself must not wait here.
    ///
    /// Concurrent calls share a round trip. It fails at once while the backend's connection is
    /// down, and within about a second when the connection is silent.
    pub async fn wait(&self) -> Result<(), Error> {
        let released = {
            let mut state = self.shared.state.lock();
            if state.closed || !state.reachable {
                return Err(Error::OutOfTouch);
            }
            if !self.shared.is_remote && state.queue.is_fully_applied() {
                return Ok(());
            }
            let (waiter, released) = oneshot::channel();
            if self.shared.is_remote {
                state.pending_barriers.push(waiter);
                if state.pending_barriers.len() == 1 {
                    self.shared.wake_backend.notify_one();
                }
            } else {
                state.queue.release_when_applied(vec![waiter]);
            }
            released
        };
        released.await.map_err(|_| Error::OutOfTouch)
    }
}

impl Shared {
    fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        state.pending_barriers.clear();
        self.wake_consumer.notify_one();
        self.wake_backend.notify_one();
    }
}
