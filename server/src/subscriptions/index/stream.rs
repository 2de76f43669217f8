//! What the index keeps of one open stream.

use std::task::Waker;

use slab::Slab;

use super::sessions::SessionLink;
use crate::admission::Identity;
use crate::auth::Caller;
use crate::subscriptions::keys::{PublishedUri, Target, Watch};

/// How many URIs beneath its prefixes a stream can be owed at a time.
const MOST_BENEATH: usize = 256;

/// Names one stream. Slots are reused, so the serial number tells their occupants apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StreamId {
    pub(super) slot: usize,
    pub(super) serial: u64,
}

/// One subscription, and whether its client has yet to be told of a change.
#[derive(Debug)]
pub(super) struct Flag {
    pub(super) watch: Watch,
    pub(super) is_raised: bool,
}

/// A URI that has changed beneath a prefix, which the client has yet to be told of.
#[derive(Debug)]
pub(super) struct UriBeneath {
    /// The slot of the prefix's flag.
    pub(super) flag: usize,
    pub(super) uri: PublishedUri,
    /// How many flags were raised before it changed.
    pub(super) place: usize,
}

#[derive(Debug)]
pub(super) struct StreamState {
    pub(super) serial: u64,
    pub(super) caller: Caller,
    pub(super) identity: Identity,
    pub(super) flags: Slab<Flag>,
    /// How many subscriptions its flags count as.
    pub(super) weight: usize,
    /// The slots of the flags that are raised, in the order in which they were.
    pub(super) raised: Vec<usize>,
    pub(super) beneath: Vec<UriBeneath>,
    /// The subscriptions that were taken away, which the client has yet to be told of.
    pub(super) revoked: Vec<Target>,
    pub(super) waker: Option<Waker>,
    pub(super) has_ended: bool,
    /// Whether there has been a gap for which its flags are yet to be raised.
    pub(super) has_missed_gap: bool,
    /// Whether it was polled since the last check for stalled streams.
    pub(super) was_polled: bool,
    pub(super) session: Option<Box<SessionLink>>,
}

impl StreamState {
    /// Raises a flag, and gives false if it was raised already. The stream's waker moves to
    /// `wakers`.
    pub(super) fn raise(&mut self, flag: usize, wakers: &mut Vec<Waker>) -> bool {
        // A stream may have been ended because its caller lost a right, so it hears nothing more.
        if self.has_ended || std::mem::replace(&mut self.flags[flag].is_raised, true) {
            return false;
        }
        self.raised.push(flag);
        wakers.extend(self.waker.take());
        true
    }

    /// Like [`raise`](Self::raise), for a URI beneath a prefix. If there are too many, the prefix's
    /// own flag is raised in place of them all.
    pub(super) fn add_beneath(
        &mut self,
        flag: usize,
        uri: &PublishedUri,
        wakers: &mut Vec<Waker>,
    ) -> bool {
        let is_known = self.beneath.iter().any(|owed| owed.uri.key == uri.key && owed.flag == flag);
        if self.has_ended || is_known || self.flags[flag].is_raised {
            return false;
        }
        if self.beneath.len() == MOST_BENEATH {
            self.beneath.retain(|owed| owed.flag != flag);
            return self.raise(flag, wakers);
        }
        self.beneath.push(UriBeneath { flag, uri: uri.clone(), place: self.raised.len() });
        wakers.extend(self.waker.take());
        true
    }
}

/// The stream that `id` names, unless it has been removed.
pub(super) fn find(streams: &mut Slab<StreamState>, id: StreamId) -> Option<&mut StreamState> {
    streams.get_mut(id.slot).filter(|stream| stream.serial == id.serial)
}
