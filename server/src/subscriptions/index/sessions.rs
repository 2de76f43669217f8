//! Streams whose subscriptions live in the session store, and can change while they are open.
//!
//! Such a stream enters the index before its subscriptions are loaded from the store, so that it
//! misses no subscribe or unsubscribe. Where the two disagree, what the hub announced during the
//! load wins over what was loaded.

use std::collections::HashSet;
use std::sync::Arc;

use mcpcast_hub::Position;
use mcpcast_session::SessionId;

use super::resume::Resumed;
use super::{Index, StreamId, find};
use crate::auth::Caller;
use crate::subscriptions::keys::{Target, Watch};
use crate::subscriptions::recent::RecentChanges;

/// The session that a stream belongs to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SessionInfo {
    pub(crate) id: SessionId,
    /// Counts the session's streams. Only the one with the highest number stays open.
    pub(crate) stream_number: u64,
    /// The hub's position when the session began.
    pub(crate) began_at: Option<Position>,
    /// Whether the session's responses share the stream's connection, as on stdio and HTTP+SSE.
    pub(crate) carries_responses: bool,
}

#[derive(Debug)]
pub(super) struct SessionLink {
    pub(super) info: SessionInfo,
    /// While a load is pending, the exact keys of the subscribes and unsubscribes since it began.
    announced: Option<HashSet<u64>>,
    /// Counts the loads, so that one which a gap has overtaken is ignored.
    load_number: u64,
    /// If the store may have lost writes, a subscription that it lacks is kept all the same.
    store_may_have_lost_writes: bool,
}

impl SessionLink {
    pub(super) fn is_loaded(&self) -> bool {
        self.announced.is_none()
    }
}

/// A stream that is waiting for its subscriptions to be loaded.
#[derive(Clone, Debug)]
pub(crate) struct PendingLoad {
    pub(crate) stream: StreamId,
    pub(crate) session: SessionInfo,
    pub(crate) caller: Caller,
    load_number: u64,
}

/// A subscription as the store has it.
#[derive(Debug)]
pub(crate) struct StoredSubscription {
    pub(crate) uri: Arc<str>,
    /// The hub's position when it was made.
    pub(crate) since: Option<Position>,
}

/// What the client of a stream is known to have heard.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Resume {
    /// It gave no event id, so it may have heard nothing since it subscribed.
    SinceSubscribed,
    /// It has heard everything up to this position.
    After(Position),
    /// It gave an event id that is not one of its own, so every resource counts as changed.
    UnknownEventId,
    /// This node may have missed anything, so everything counts as changed.
    AfterGap,
}

/// One of a session's streams on this node.
pub(in crate::subscriptions) struct NumberedStream {
    pub(in crate::subscriptions) id: StreamId,
    pub(in crate::subscriptions) number: u64,
    pub(in crate::subscriptions) caller: Caller,
    pub(in crate::subscriptions) weight: usize,
}

impl Index {
    pub(in crate::subscriptions) fn open_session(
        &mut self,
        caller: Caller,
        info: SessionInfo,
    ) -> PendingLoad {
        let id = self.open(caller.clone(), Vec::new());
        self.session_streams.insert((info.id, id));
        self.streams[id.slot].session = Some(Box::new(SessionLink {
            info,
            announced: Some(HashSet::new()),
            load_number: 0,
            store_may_have_lost_writes: false,
        }));
        PendingLoad { stream: id, session: info, caller, load_number: 0 }
    }

    /// The load that a stream is waiting for, if there is one.
    pub(in crate::subscriptions) fn pending_load(&mut self, id: StreamId) -> Option<PendingLoad> {
        let stream = find(&mut self.streams, id)?;
        let link = stream.session.as_ref().filter(|link| !link.is_loaded())?;
        let caller = stream.caller.clone();
        Some(PendingLoad { stream: id, session: link.info, caller, load_number: link.load_number })
    }

    /// Gives a stream its stored subscriptions and the server's lists, and raises the flag of each
    /// whose last change the client may not have heard of.
    pub(in crate::subscriptions) fn load(
        &mut self,
        pending: &PendingLoad,
        stored: Vec<StoredSubscription>,
        resume: Resume,
    ) {
        let slot = pending.stream.slot;
        let Some(stream) = find(&mut self.streams, pending.stream) else { return };
        let Some(link) = stream.session.as_mut() else { return };
        if link.load_number != pending.load_number {
            return;
        }
        let Some(announced) = link.announced.take() else { return };
        let trusts_store = !link.store_may_have_lost_writes;

        let resources =
            stored.into_iter().map(|stored| (Target::Resource(stored.uri), stored.since));
        let lists =
            self.catalog.offered().map(|list| (Target::List(list), pending.session.began_at));
        let loaded: Vec<_> =
            resources.chain(lists).map(|(target, since)| (self.watch_for(target), since)).collect();
        if trusts_store {
            let mut kept = announced.clone();
            kept.extend(loaded.iter().map(|(watch, _)| watch.exact_key));
            self.keep_only(slot, &kept);
        }
        let mut resumed = Vec::new();
        for (watch, since) in loaded {
            let heard_until = self.heard_until(&watch, since, resume);
            let flag = if announced.contains(&watch.exact_key) {
                self.flag_for(slot, &watch)
            } else {
                Some(self.add_watch(slot, watch))
            };
            resumed.extend(flag.map(|flag| Resumed { flag, heard_until }));
        }
        match resume {
            Resume::AfterGap => self.raise_all(pending.stream),
            _ => self.replay(slot, resumed),
        }
    }

    fn keep_only(&mut self, slot: usize, exact_keys: &HashSet<u64>) {
        for flag in self.flags_of(slot) {
            if !exact_keys.contains(&self.streams[slot].flags[flag].watch.exact_key) {
                self.remove_flag(slot, flag);
            }
        }
    }

    /// The position up to which a resuming client is owed nothing of `watch`, to which it has
    /// subscribed `since`. `None` if that is not known.
    fn heard_until(
        &self,
        watch: &Watch,
        since: Option<Position>,
        resume: Resume,
    ) -> Option<Position> {
        let in_this_epoch = |position: &Position| position.epoch == self.position.epoch;
        match resume {
            Resume::After(heard) if !heard.follows(self.position) => {
                let known = since.into_iter().chain([heard]).filter(in_this_epoch);
                known.max_by_key(|position| position.sequence)
            }
            Resume::After(_) | Resume::UnknownEventId if watch.target.uri().is_some() => None,
            _ => since,
        }
    }

    /// Forgets all that depended on having heard every hub message. Each session's stream then
    /// waits for another load.
    pub(in crate::subscriptions) fn reset_after_gap(&mut self, position: Position) {
        let is_new_epoch = position.epoch != self.position.epoch;
        self.position = position;
        self.recent = RecentChanges::starting_after(position);
        self.has_unlogged_change = false;
        for (_, stream) in &mut self.streams {
            stream.has_missed_gap = true;
            if let Some(link) = &mut stream.session {
                link.announced = Some(HashSet::new());
                link.load_number += 1;
                link.store_may_have_lost_writes |= is_new_epoch;
            }
        }
    }

    pub(in crate::subscriptions) fn subscribe(
        &mut self,
        id: StreamId,
        uri: &str,
        passed_guard: bool,
    ) {
        let Some(watch) = self.note_announced(id, uri) else { return };
        // The stream may hold an older token than the request that subscribed, and this node may
        // have a stricter catalog than the one that granted it. If there is doubt the stream ends,
        // and opening the next one checks the caller in full.
        let caller = &self.streams[id.slot].caller;
        let resource = self.catalog.resource_for(uri).filter(|_| !self.catalog.is_open_prefix(uri));
        let is_in_doubt = resource.is_some_and(|resource| {
            !resource.access.admits(caller) || (resource.guards_subscriptions() && !passed_guard)
        });
        if is_in_doubt {
            self.end(id);
        } else {
            self.add_watch(id.slot, watch);
        }
    }

    pub(in crate::subscriptions) fn unsubscribe(&mut self, id: StreamId, uri: &str) {
        if let Some(watch) = self.note_announced(id, uri)
            && let Some(flag) = self.flag_for(id.slot, &watch)
        {
            self.remove_flag(id.slot, flag);
        }
    }

    /// Keeps a pending load from undoing a subscribe or unsubscribe of `uri`, and gives its watch.
    fn note_announced(&mut self, id: StreamId, uri: &str) -> Option<Watch> {
        let watch = self.watch_for(Target::Resource(uri.into()));
        let link = find(&mut self.streams, id)?.session.as_mut()?;
        if let Some(announced) = &mut link.announced {
            announced.insert(watch.exact_key);
        }
        Some(watch)
    }

    /// The streams that `session` has on this node.
    pub(in crate::subscriptions) fn streams_of(&self, session: SessionId) -> Vec<NumberedStream> {
        let first = (session, StreamId { slot: usize::MIN, serial: u64::MIN });
        let last = (session, StreamId { slot: usize::MAX, serial: u64::MAX });
        let numbered = self.session_streams.range(first..=last).filter_map(|&(_, id)| {
            let stream = &self.streams[id.slot];
            let number = stream.session.as_ref()?.info.stream_number;
            Some(NumberedStream {
                id,
                number,
                caller: stream.caller.clone(),
                weight: stream.weight,
            })
        });
        numbered.collect()
    }

    pub(in crate::subscriptions) fn carries_responses(&self, id: StreamId) -> bool {
        self.streams[id.slot].session.as_ref().is_some_and(|link| link.info.carries_responses)
    }

    /// Every stream that belongs to a session.
    pub(in crate::subscriptions) fn session_streams(&self) -> Vec<(SessionId, StreamId)> {
        self.session_streams.iter().copied().collect()
    }
}
