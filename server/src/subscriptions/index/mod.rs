//! Which streams subscribe to what, and which of their flags are raised. Nothing here does I/O.
//!
//! A stream has a set of flags and no queue. So it cannot overflow, and a reader that stalls costs
//! no more than its subscriptions.

mod catalog;
mod counts;
mod prefixes;
mod resume;
mod routes;
mod sessions;
mod stream;
#[cfg(test)]
mod tests;
mod uris;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Waker;

pub(crate) use catalog::{StreamAccess, Subscriber};
use counts::Counts;
use mcpcast_hub::{Audience, Position};
use mcpcast_session::SessionId;
pub(super) use prefixes::Unchecked;
use routes::{Route, Routes};
pub(crate) use sessions::{PendingLoad, Resume, SessionInfo, StoredSubscription};
use slab::Slab;
pub(crate) use stream::StreamId;
use stream::{Flag, StreamState, find};
use uris::SubscribedUris;

use super::keys::{AudienceKey, Changed, KeyHasher, PublishedUri, Target, Watch};
use super::recent::{ChangeId, RecentChanges};
use crate::admission::SubscriptionCounts;
use crate::auth::Caller;
use crate::catalog::CompiledCatalog;

/// Figures for metrics. The first two are current, and the rest are totals since the node began.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Statistics {
    pub(crate) streams: usize,
    pub(crate) subscriptions: usize,
    pub(crate) sent: usize,
    pub(crate) merged: usize,
    pub(crate) replayed: usize,
    pub(crate) gaps: usize,
}

/// The state of a stream once its raised flags have been taken.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Polled {
    /// It has the position up to which the client is now owed nothing, if that is known.
    Open(Option<Position>),
    Ended,
}

#[derive(Debug)]
pub(super) struct Index {
    /// Says which spellings of a URI are the same resource.
    catalog: Arc<CompiledCatalog>,
    keys: KeyHasher,
    streams: Slab<StreamState>,
    routes: Routes,
    pub(super) uris: SubscribedUris,
    session_streams: BTreeSet<(SessionId, StreamId)>,
    counts: Counts,
    recent: RecentChanges,
    /// The position of the last hub message that was applied.
    position: Position,
    /// Whether a change with no position has been applied since the last one that had one.
    pub(super) has_unlogged_change: bool,
    /// The streams to wake once the index is unlocked.
    wakers: Vec<Waker>,
    last_serial: u64,
    is_closed: bool,
    totals: Statistics,
}

impl Index {
    pub(super) fn new(catalog: Arc<CompiledCatalog>) -> Self {
        let position = Position { epoch: 0, sequence: 0 };
        let mut uris = SubscribedUris::default();
        uris.tracks_changes = catalog.has_subscriber_hooks;
        Self {
            catalog,
            keys: KeyHasher::default(),
            streams: Slab::new(),
            routes: Routes::default(),
            uris,
            session_streams: BTreeSet::new(),
            counts: Counts::default(),
            recent: RecentChanges::starting_after(position),
            position,
            has_unlogged_change: false,
            wakers: Vec::new(),
            last_serial: 0,
            is_closed: false,
            totals: Statistics::default(),
        }
    }

    pub(super) fn statistics(&self) -> Statistics {
        Statistics { streams: self.streams.len(), subscriptions: self.routes.len(), ..self.totals }
    }

    pub(super) fn count_gap(&mut self) {
        self.totals.gaps += 1;
    }

    /// What the counts of subscriptions would be if `caller` had `weight` more.
    pub(super) fn counts_with(&self, caller: &Caller, weight: usize) -> SubscriptionCounts {
        self.counts.with(self.keys.identity(caller), weight)
    }

    /// Counts `weight` against `caller` as if it were subscribed, until it is released.
    pub(super) fn hold(&mut self, caller: &Caller, weight: usize) {
        self.counts.add(self.keys.identity(caller), weight);
    }

    pub(super) fn release(&mut self, caller: &Caller, weight: usize) {
        self.counts.subtract(self.keys.identity(caller), weight);
    }

    pub(super) fn position(&self) -> Position {
        self.position
    }

    pub(super) fn stream_ids(&self) -> Vec<StreamId> {
        self.streams.iter().map(|(slot, stream)| StreamId { slot, serial: stream.serial }).collect()
    }

    pub(super) fn take_wakers(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.wakers)
    }

    /// From now on, streams end as soon as they open.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }

    pub(super) fn open(&mut self, caller: Caller, targets: Vec<Target>) -> StreamId {
        self.last_serial += 1;
        let slot = self.streams.insert(StreamState {
            serial: self.last_serial,
            identity: self.keys.identity(&caller),
            caller,
            flags: Slab::with_capacity(targets.len()),
            weight: 0,
            raised: Vec::new(),
            beneath: Vec::new(),
            revoked: Vec::new(),
            waker: None,
            has_ended: self.is_closed,
            has_missed_gap: false,
            was_polled: true,
            session: None,
        });
        for target in targets {
            self.add_watch(slot, self.watch_for(target));
        }
        StreamId { slot, serial: self.last_serial }
    }

    /// Makes the stream end once its raised flags have been taken.
    pub(super) fn end(&mut self, id: StreamId) {
        if let Some(stream) = find(&mut self.streams, id) {
            stream.has_ended = true;
            self.wakers.extend(stream.waker.take());
        }
    }

    /// Forgets the stream. If it is polled again, it has ended.
    pub(super) fn remove(&mut self, id: StreamId) {
        if find(&mut self.streams, id).is_none() {
            return;
        }
        self.end(id);
        for flag in self.flags_of(id.slot) {
            self.unroute(id.slot, flag);
        }
        if let Some(link) = self.streams.remove(id.slot).session {
            self.session_streams.remove(&(link.info.id, id));
        }
    }

    /// Removes the streams that have not been polled since the last call.
    pub(super) fn remove_stalled(&mut self) {
        for id in self.stream_ids() {
            if !std::mem::take(&mut self.streams[id.slot].was_polled) {
                self.remove(id);
            }
        }
    }

    /// Notes that a hub message which raises no flag has been applied.
    pub(super) fn advance(&mut self, position: Position) {
        self.position = position;
        self.has_unlogged_change = false;
    }

    /// Raises the flag of everyone in `audience` who subscribes to what changed, and says how many
    /// that is. A change that is not in the hub's log has no `position`.
    pub(super) fn raise_for_change(
        &mut self,
        changed: &Changed,
        audience: &Audience,
        position: Option<Position>,
        fingerprint: Option<&str>,
    ) -> usize {
        let audience = self.keys.audience(audience);
        self.position = position.unwrap_or(self.position);
        self.has_unlogged_change = position.is_none();
        // A change without a position came after every event id that has been given out so far.
        let sequence = self.position.sequence + u64::from(position.is_none());
        let (key, uri) = match changed {
            Changed::Resource { normalized, .. } => {
                (self.keys.text(normalized), Some(&**normalized))
            }
            Changed::List(feature) => (self.keys.list(*feature), None),
            Changed::Prefix(prefix) => {
                self.recent.record_prefix(prefix, audience, sequence);
                // Those who subscribe to this very prefix are among those under it.
                let over = prefix.strip_suffix('/').unwrap_or(prefix);
                return self.raise_under_prefix(prefix, audience)
                    + self.raise_prefixes_over(over, None, audience);
            }
        };
        let id = ChangeId { key, audience };
        let fingerprint =
            fingerprint.filter(|_| position.is_some()).map(|text| self.keys.text(text));
        if fingerprint.is_some_and(|fingerprint| self.recent.is_repeat(id, uri, fingerprint)) {
            return 0;
        }
        self.recent.record(id, sequence, fingerprint);
        let mut subscribers = 0;
        if let Changed::Resource { normalized, published } = changed {
            let published = PublishedUri { text: Arc::from(*published), key };
            subscribers += self.raise_prefixes_over(normalized, Some(&published), audience);
            self.recent.record_uri(normalized, published, audience, sequence);
        }
        // The subscribers of a URI that ends in `/` were reached above, and are checked on
        // delivery.
        if !uri.is_some_and(|uri| uri.ends_with('/')) {
            subscribers += self.raise_subscribers(key, audience);
        }
        if self.uris.any_has_query()
            && let Some(with_any_query) = changed.with_any_query()
        {
            subscribers += self.raise_under_prefix(&with_any_query, audience);
        }
        subscribers
    }

    fn raise_under_prefix(&mut self, prefix: &str, audience: AudienceKey) -> usize {
        let keys: Vec<_> = self.uris.starting_with(prefix).map(|uri| self.keys.text(uri)).collect();
        keys.into_iter().map(|key| self.raise_subscribers(key, audience)).sum()
    }

    fn raise_subscribers(&mut self, change_key: u64, audience: AudienceKey) -> usize {
        let mut subscribers = 0;
        for route in self.routes.to(change_key, audience) {
            if !self.streams[route.slot].raise(route.flag, &mut self.wakers) {
                self.totals.merged += 1;
            }
            subscribers += 1;
        }
        subscribers
    }

    pub(super) fn raise_all(&mut self, id: StreamId) {
        if let Some(stream) = find(&mut self.streams, id) {
            stream.has_missed_gap = false;
            for flag in self.flags_of(id.slot) {
                self.streams[id.slot].raise(flag, &mut self.wakers);
            }
        }
    }

    /// Lowers the stream's raised flags, and adds their targets to `changed`. `waker` is woken when
    /// another is raised.
    pub(super) fn poll(
        &mut self,
        id: StreamId,
        waker: &Waker,
        changed: &mut Vec<Target>,
    ) -> Polled {
        let Some(stream) = find(&mut self.streams, id) else { return Polled::Ended };
        stream.was_polled = true;
        self.totals.sent += stream.raised.len();
        changed.reserve_exact(stream.raised.len());
        for flag in stream.raised.drain(..) {
            let flag = &mut stream.flags[flag];
            flag.is_raised = false;
            changed.push(flag.watch.target.clone());
        }
        changed.append(&mut stream.revoked);
        if stream.has_ended {
            return Polled::Ended;
        }
        if !stream.waker.as_ref().is_some_and(|known| known.will_wake(waker)) {
            stream.waker = Some(waker.clone());
        }
        let is_up_to_date = match &stream.session {
            Some(link) => link.is_loaded(),
            None => !stream.has_missed_gap,
        };
        Polled::Open(is_up_to_date.then_some(self.position))
    }
}

/// Adding and removing one subscription of the stream in `slot`.
impl Index {
    fn watch_for(&self, target: Target) -> Watch {
        self.keys.watch(target, &self.catalog)
    }

    fn flags_of(&self, slot: usize) -> Vec<usize> {
        self.streams[slot].flags.iter().map(|(flag, _)| flag).collect()
    }

    fn flag_for(&self, slot: usize, watch: &Watch) -> Option<usize> {
        self.routes.flag_of(watch, self.streams[slot].identity, slot)
    }

    /// Adds a subscription and gives its flag. One that is there already takes the new spelling.
    fn add_watch(&mut self, slot: usize, watch: Watch) -> usize {
        if let Some(flag) = self.flag_for(slot, &watch) {
            self.replace_watch(slot, flag, watch);
            return flag;
        }
        let flag = self.streams[slot].flags.insert(Flag { watch, is_raised: false });
        self.route(slot, flag);
        flag
    }

    /// Changes what a flag stands for, and leaves it raised if it is.
    fn replace_watch(&mut self, slot: usize, flag: usize, watch: Watch) {
        self.unroute(slot, flag);
        self.streams[slot].flags[flag].watch = watch;
        self.route(slot, flag);
    }

    fn remove_flag(&mut self, slot: usize, flag: usize) {
        self.unroute(slot, flag);
        let stream = &mut self.streams[slot];
        stream.beneath.retain(|owed| owed.flag != flag);
        if stream.flags.remove(flag).is_raised {
            stream.raised.retain(|&raised| raised != flag);
        }
    }

    /// Lets changes find a flag, and counts it.
    fn route(&mut self, slot: usize, flag: usize) {
        let stream = &mut self.streams[slot];
        let watch = &stream.flags[flag].watch;
        self.routes.insert(Route::new(watch, stream.identity, slot, flag));
        stream.weight += watch.target.weight();
        self.counts.add(stream.identity, watch.target.weight());
        if let Some(uri) = &watch.normalized {
            self.uris.add(uri);
        }
    }

    fn unroute(&mut self, slot: usize, flag: usize) {
        let stream = &mut self.streams[slot];
        let watch = &stream.flags[flag].watch;
        self.routes.remove(&Route::new(watch, stream.identity, slot, flag));
        stream.weight -= watch.target.weight();
        self.counts.subtract(stream.identity, watch.target.weight());
        if let Some(uri) = &watch.normalized {
            self.uris.remove(uri);
        }
    }
}
