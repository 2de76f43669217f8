//! The tasks on this node that wait for something which a client may post to any node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mcpcast_session::SessionId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

/// What a task is waiting for, within a session. Request ids are JSON text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Awaited {
    /// A frame for the HTTP+SSE stream. This variant must sort first.
    Stream,
    /// The cancellation of the client's request with this id.
    Cancel(String),
    /// The client's response to the server's request with this id.
    Answer(String),
}

#[derive(Clone, Debug)]
pub(super) enum Signal {
    /// What was awaited has come. A frame is in the session's value with this key.
    Ready { key: Option<String> },
    /// A signal may have been lost, or the session has ended. Only the store can tell.
    CheckStore,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct WaiterId {
    session: SessionId,
    awaited: Awaited,
    /// Tells apart the tasks that wait for the same thing.
    serial: u64,
}

#[derive(Debug, Default)]
pub(super) struct Waiters {
    senders: Mutex<BTreeMap<WaiterId, mpsc::UnboundedSender<Signal>>>,
    next_serial: AtomicU64,
}

/// Receives the signals for one thing that is awaited, until it is dropped.
#[derive(Debug)]
pub(super) struct Waiter {
    waiters: Arc<Waiters>,
    id: WaiterId,
    signals: mpsc::UnboundedReceiver<Signal>,
}

impl Waiters {
    pub(super) fn register(self: &Arc<Self>, session: SessionId, awaited: Awaited) -> Waiter {
        let serial = self.next_serial.fetch_add(1, Ordering::Relaxed);
        let id = WaiterId { session, awaited, serial };
        let (sender, signals) = mpsc::unbounded_channel();
        self.senders.lock().insert(id.clone(), sender);
        Waiter { waiters: self.clone(), id, signals }
    }

    pub(super) fn wake(&self, session: SessionId, awaited: Awaited, key: Option<String>) {
        let first = WaiterId { session, awaited: awaited.clone(), serial: u64::MIN };
        let last = WaiterId { session, awaited, serial: u64::MAX };
        for (_, sender) in self.senders.lock().range(first..=last) {
            sender.send(Signal::Ready { key: key.clone() }).ok();
        }
    }

    /// Makes the waiters of one session check the store.
    pub(super) fn session_ended(&self, session: SessionId) {
        let first = WaiterId { session, awaited: Awaited::Stream, serial: u64::MIN };
        let senders = self.senders.lock();
        for (_, sender) in senders.range(first..).take_while(|(id, _)| id.session == session) {
            sender.send(Signal::CheckStore).ok();
        }
    }

    /// Makes every waiter check the store.
    pub(super) fn signals_may_be_lost(&self) {
        for sender in self.senders.lock().values() {
            sender.send(Signal::CheckStore).ok();
        }
    }
}

impl Waiter {
    pub(super) fn awaited(&self) -> &Awaited {
        &self.id.awaited
    }

    pub(super) async fn next(&mut self) -> Signal {
        self.signals.recv().await.unwrap_or(Signal::CheckStore)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.waiters.senders.lock().remove(&self.id);
    }
}
