//! One client's stream of changes.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};
use mcpcast_hub::Position;
use sync_wrapper::SyncWrapper;
use tokio::time::{Instant, Sleep};

use super::index::Polled;
use super::{Recipient, StreamId, Subscriptions, Target};
use crate::admission::Permit;
use crate::auth::Caller;

/// What a [`ChangeStream`] yields.
#[derive(Debug)]
pub(crate) enum Update {
    /// Everything that has changed since the last update. It has no targets only if it is the
    /// first, or was asked for.
    Changes {
        targets: Vec<Target>,
        /// The position up to which it now owes nothing, if that is known.
        position: Option<Position>,
    },
    /// Another `keep_alive` period has passed.
    KeepAlive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Opening,
    Open,
    /// An update is due as soon as no check is running, even if it is empty.
    Asked,
    Ended,
}

/// Yields what a client must be told. It ends when the node ends it or the caller's token expires,
/// and dropping it unsubscribes.
pub(crate) struct ChangeStream {
    subscriptions: Arc<Subscriptions>,
    id: StreamId,
    phase: Phase,
    /// Fires for the next keep-alive, or at `expiry` if that is sooner.
    timer: Pin<Box<Sleep>>,
    expiry: Option<Instant>,
    /// Absent if the stream can have no subscription to a prefix.
    recipient: Option<Box<Recipient>>,
    /// Gives the next update, once the client's rights to its URIs have been checked.
    checking: Option<SyncWrapper<BoxFuture<'static, Option<Update>>>>,
    _permit: Permit,
}

impl fmt::Debug for ChangeStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangeStream").field("id", &self.id).finish_non_exhaustive()
    }
}

impl ChangeStream {
    pub(super) fn new(
        subscriptions: Arc<Subscriptions>,
        id: StreamId,
        caller: &Caller,
        recipient: Option<Box<Recipient>>,
        permit: Permit,
    ) -> Self {
        let mut stream = Self {
            timer: Box::pin(tokio::time::sleep(subscriptions.limits.keep_alive)),
            expiry: caller.time_to_expiry().and_then(|left| Instant::now().checked_add(left)),
            subscriptions,
            id,
            phase: Phase::Opening,
            recipient,
            checking: None,
            _permit: permit,
        };
        stream.restart_timer();
        stream
    }

    pub(crate) fn id(&self) -> StreamId {
        self.id
    }

    /// Makes the stream yield its next update without waiting for a change.
    pub(crate) fn ask_for_update(&mut self) {
        if self.phase != Phase::Ended {
            self.phase = Phase::Asked;
        }
    }

    fn restart_timer(&mut self) {
        let keep_alive = Instant::now() + self.subscriptions.limits.keep_alive;
        let deadline = self.expiry.map_or(keep_alive, |expiry| expiry.min(keep_alive));
        self.timer.as_mut().reset(deadline);
    }

    fn has_expired(&self) -> bool {
        self.expiry.is_some_and(|expiry| expiry <= Instant::now())
    }

    /// Takes what the index has for this stream. If URIs beneath a prefix are among that, all of it
    /// goes to be checked, so that it keeps its order.
    fn take_changes(&mut self, waker: &Waker, targets: &mut Vec<Target>) -> Polled {
        let mut index = self.subscriptions.index.lock();
        let polled = index.poll(self.id, waker, targets);
        let (&Polled::Open(position), Some(recipient)) = (&polled, &self.recipient) else {
            return polled;
        };
        let unchecked = index.take_unchecked(self.id);
        drop(index);
        if unchecked.is_empty() {
            return polled;
        }
        let to_update = move |targets: Vec<Target>| {
            (!targets.is_empty()).then_some(Update::Changes { targets, position })
        };
        let checked = recipient.add_permitted(std::mem::take(targets), unchecked);
        self.checking = Some(SyncWrapper::new(checked.map(to_update).boxed()));
        // The check has yet to be polled.
        waker.wake_by_ref();
        Polled::Open(None)
    }
}

impl Stream for ChangeStream {
    type Item = Update;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Update>> {
        if self.phase == Phase::Ended || self.has_expired() {
            return Poll::Ready(None);
        }
        if let Some(checking) = &mut self.checking {
            let checked = ready!(checking.get_mut().poll_unpin(cx));
            self.checking = None;
            if checked.is_some() {
                self.phase = Phase::Open;
                return Poll::Ready(checked);
            }
        }
        let mut targets = Vec::new();
        let polled = self.take_changes(cx.waker(), &mut targets);
        let is_due = self.phase == Phase::Opening
            || (self.phase == Phase::Asked && self.checking.is_none())
            || !targets.is_empty();
        match polled {
            Polled::Open(position) if is_due => {
                self.phase = Phase::Open;
                Poll::Ready(Some(Update::Changes { targets, position }))
            }
            Polled::Open(_) => {
                ready!(self.timer.as_mut().poll(cx));
                self.restart_timer();
                Poll::Ready((!self.has_expired()).then_some(Update::KeepAlive))
            }
            Polled::Ended if targets.is_empty() => Poll::Ready(None),
            Polled::Ended => {
                self.phase = Phase::Ended;
                Poll::Ready(Some(Update::Changes { targets, position: None }))
            }
        }
    }
}

impl Drop for ChangeStream {
    fn drop(&mut self) {
        self.subscriptions.update_index(|index| index.remove(self.id));
    }
}
