//! Raising the flags that a client is owed for the time before its stream opened.

use mcpcast_hub::Position;

use super::{Index, PublishedUri, StreamId, find};

/// How many of a resuming stream's prefixes are told the exact URIs that changed. Each takes a pass
/// over the recent changes.
const MOST_EXACT_PREFIXES: usize = 64;

/// One subscription of a stream that resumes.
pub(super) struct Resumed {
    pub(super) flag: usize,
    /// The position up to which its client is owed nothing, if that is known.
    pub(super) heard_until: Option<Position>,
}

impl Index {
    /// Whether this node knows of every change since `position`.
    pub(in crate::subscriptions) fn remembers_since(&self, position: Position) -> bool {
        self.recent.reaches_back_to(position) && !position.follows(self.position)
    }

    /// Raises the flags of a sessionless stream for all that may have changed since `position`.
    pub(in crate::subscriptions) fn resume(&mut self, id: StreamId, position: Position) {
        if let Some(stream) = find(&mut self.streams, id) {
            stream.has_missed_gap = false;
            let heard_until = self.remembers_since(position).then_some(position);
            let flags = self.flags_of(id.slot).into_iter();
            self.replay(id.slot, flags.map(|flag| Resumed { flag, heard_until }).collect());
        }
    }

    pub(super) fn replay(&mut self, slot: usize, subscriptions: Vec<Resumed>) {
        let mut prefixes = 0;
        for Resumed { flag, heard_until } in subscriptions {
            let is_prefix = self.streams[slot].flags[flag].watch.target.is_prefix();
            prefixes += usize::from(is_prefix);
            let is_owed = match heard_until {
                None => true,
                Some(heard) if is_prefix => {
                    prefixes > MOST_EXACT_PREFIXES || !self.replay_beneath(slot, flag, heard)
                }
                Some(heard) => self.may_have_changed(slot, flag, heard),
            };
            if is_owed && self.streams[slot].raise(flag, &mut self.wakers) {
                self.totals.replayed += 1;
            }
        }
    }

    fn may_have_changed(&self, slot: usize, flag: usize, position: Position) -> bool {
        let stream = &self.streams[slot];
        let watch = &stream.flags[flag].watch;
        let without_query = watch.normalized.as_ref().and_then(|uri| uri.split_once('?'));
        let key_without_query = without_query.map(|(uri, _query)| self.keys.text(uri));
        self.recent.may_have_changed(watch, key_without_query, stream.identity, position)
    }

    /// Tells a stream of the URIs that changed beneath the prefix with this `flag` after
    /// `position`. Gives false if they are not known.
    fn replay_beneath(&mut self, slot: usize, flag: usize, position: Position) -> bool {
        let stream = &mut self.streams[slot];
        let Some(prefix) = stream.flags[flag].watch.normalized.clone() else { return false };
        let Some(changes) = self.recent.uris_beneath(&prefix, Some(stream.identity), position)
        else {
            return false;
        };
        for uri in changes {
            self.totals.replayed += usize::from(stream.add_beneath(flag, uri, &mut self.wakers));
        }
        true
    }

    /// The URIs under the `normalized` prefix that have changed for anyone since `position`, if
    /// they are all known.
    pub(in crate::subscriptions) fn changed_beneath(
        &self,
        normalized: &str,
        position: Position,
    ) -> Option<Vec<String>> {
        let changes = self.recent.uris_beneath(normalized, None, position)?;
        let as_text = |uri: &PublishedUri| uri.text.to_string();
        self.remembers_since(position).then(|| changes.map(as_text).collect())
    }
}
