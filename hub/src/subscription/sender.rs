use std::sync::Arc;

use super::{Shared, queue::Waiters};
use crate::Event;

/// The backend's end of a [`Subscription`](crate::Subscription). Dropping it ends the subscription.
#[derive(Debug)]
pub struct EventSender {
    shared: Arc<Shared>,
}

/// The [`Barrier`](crate::Barrier) calls that one round trip will answer. Dropping it fails them.
#[derive(Debug)]
pub struct BarrierBatch {
    waiters: Waiters,
}

impl EventSender {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared }
    }

    /// Queues events, all at once. It never waits: an overflow becomes a `Gap`.
    pub fn send(&self, events: impl IntoIterator<Item = Event>) {
        let mut events = events.into_iter().peekable();
        if events.peek().is_none() {
            return;
        }
        let mut state = self.shared.state.lock();
        if !state.closed {
            for event in events {
                state.queue.push(event);
            }
        }
        drop(state);
        self.shared.wake_consumer.notify_one();
    }

    /// Says whether the backend can make round trips. While it cannot, barriers fail at once.
    pub fn set_reachable(&self, reachable: bool) {
        let mut state = self.shared.state.lock();
        state.reachable = reachable;
        if !reachable {
            state.pending_barriers.clear();
        }
    }

    /// Waits for barrier calls, or returns `None` once the subscription has been dropped. It is
    /// cancel-safe.
    ///
    /// The backend then makes a round trip, sends all that was published before the trip, and calls
    /// [`complete_barriers`](Self::complete_barriers).
    pub async fn next_barriers(&self) -> Option<BarrierBatch> {
        loop {
            {
                let mut state = self.shared.state.lock();
                if state.closed {
                    return None;
                }
                if !state.pending_barriers.is_empty() {
                    return Some(BarrierBatch {
                        waiters: std::mem::take(&mut state.pending_barriers),
                    });
                }
            }
            self.shared.wake_backend.notified().await;
        }
    }

    /// Lets the barrier calls return as soon as the consumer has applied every event sent so far.
    pub fn complete_barriers(&self, batch: BarrierBatch) {
        let mut state = self.shared.state.lock();
        if !state.closed {
            state.queue.release_when_applied(batch.waiters);
        }
    }

    /// Returns whether the subscription has been dropped.
    pub fn is_closed(&self) -> bool {
        self.shared.state.lock().closed
    }
}

impl Drop for EventSender {
    fn drop(&mut self) {
        self.shared.close();
    }
}
