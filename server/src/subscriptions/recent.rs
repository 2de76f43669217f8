//! When each thing last changed. With this, resuming a session costs one look-up for each of its
//! subscriptions, rather than a pass over the hub's log. Nothing here does I/O.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use mcpcast_hub::Position;

use super::keys::{AudienceKey, PublishedUri, Watch};
use crate::admission::Identity;

/// How many distinct changes each of the two generations holds. Repeats take no room.
const GENERATION: usize = if cfg!(test) { 4 } else { 50_000 };

/// How many distinct prefixes are remembered. A look-up may have to compare them all.
const PREFIXES: usize = if cfg!(test) { 2 } else { 256 };

/// How many of the latest changes, and how many bytes of them, are kept with their URIs.
const URIS: usize = if cfg!(test) { 8 } else { 4096 };
const URI_BYTES: usize = 1 << 20;

/// What changed, and for whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ChangeId {
    pub(super) key: u64,
    pub(super) audience: AudienceKey,
}

#[derive(Clone, Copy, Debug)]
struct LastChange {
    sequence: u64,
    fingerprint: Option<u64>,
}

#[derive(Debug)]
struct PrefixChange {
    prefix: Box<str>,
    audience: AudienceKey,
    sequence: u64,
}

#[derive(Debug)]
struct UriChange {
    normalized: Arc<str>,
    published: PublishedUri,
    audience: AudienceKey,
    sequence: u64,
}

/// Changes go into the young generation. When that is full it becomes the old one, and the one that
/// was old is forgotten.
#[derive(Debug)]
pub(super) struct RecentChanges {
    /// Every change after this position is remembered.
    complete_after: Position,
    young: HashMap<ChangeId, LastChange>,
    old: HashMap<ChangeId, LastChange>,
    /// The latest sequence number in `old`.
    old_until: u64,
    /// The oldest comes first.
    prefixes: VecDeque<PrefixChange>,
    /// The latest changes of single URIs, for those who subscribe to a prefix. The oldest is first.
    uris: VecDeque<UriChange>,
    uri_bytes: usize,
    /// `uris` has every such change after this sequence number.
    uris_complete_after: u64,
}

impl RecentChanges {
    pub(super) fn starting_after(position: Position) -> Self {
        Self {
            complete_after: position,
            young: HashMap::new(),
            old: HashMap::new(),
            old_until: position.sequence,
            prefixes: VecDeque::new(),
            uris: VecDeque::new(),
            uri_bytes: 0,
            uris_complete_after: position.sequence,
        }
    }

    /// Whether a change with this fingerprint only repeats the last one. `uri` is its normalized
    /// URI, if it has one: a prefix that has changed since may have brought another state.
    pub(super) fn is_repeat(&self, id: ChangeId, uri: Option<&str>, fingerprint: u64) -> bool {
        let Some(last) = self.last(id) else { return false };
        // A URI with a query may also have changed together with the same URI without one.
        last.fingerprint == Some(fingerprint)
            && !uri.is_some_and(|uri| uri.contains('?'))
            && last.sequence >= self.complete_after.sequence
            && self.prefixes_over(uri, last.sequence).next().is_none()
    }

    pub(super) fn record(&mut self, id: ChangeId, sequence: u64, fingerprint: Option<u64>) {
        self.young.insert(id, LastChange { sequence, fingerprint });
        if self.young.len() == GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.forget_until(self.old_until);
            self.old_until = sequence;
        }
    }

    pub(super) fn record_uri(
        &mut self,
        normalized: &str,
        published: PublishedUri,
        audience: AudienceKey,
        sequence: u64,
    ) {
        let normalized =
            if *published.text == *normalized { published.text.clone() } else { normalized.into() };
        self.uri_bytes += published.text.len();
        self.uris.push_back(UriChange { normalized, published, audience, sequence });
        while (self.uris.len() > URIS || self.uri_bytes > URI_BYTES)
            && let Some(oldest) = self.uris.pop_front()
        {
            self.uri_bytes -= oldest.published.text.len();
            self.uris_complete_after = self.uris_complete_after.max(oldest.sequence);
        }
    }

    /// The URIs that start with `prefix` and have changed since `position`, for `identity` or
    /// without one for anyone. `None` if they are not all known.
    pub(super) fn uris_beneath(
        &self,
        prefix: &str,
        identity: Option<Identity>,
        position: Position,
    ) -> Option<impl Iterator<Item = &PublishedUri>> {
        let reaches = move |audience| {
            identity.is_none_or(|identity| AudienceKey::including(identity).contains(&audience))
        };
        let overlaps = |change: &PrefixChange| {
            change.sequence > position.sequence
                && reaches(change.audience)
                && (prefix.starts_with(&*change.prefix) || change.prefix.starts_with(prefix))
        };
        if !self.reaches_back_to(position)
            || position.sequence < self.uris_complete_after
            || self.prefixes.iter().any(overlaps)
        {
            return None;
        }
        let is_owed = move |change: &&UriChange| {
            change.sequence > position.sequence
                && reaches(change.audience)
                && change.normalized.starts_with(prefix)
        };
        Some(self.uris.iter().filter(is_owed).map(|change| &change.published))
    }

    pub(super) fn reaches_back_to(&self, position: Position) -> bool {
        position.epoch == self.complete_after.epoch
            && position.sequence >= self.complete_after.sequence
    }

    pub(super) fn record_prefix(&mut self, prefix: &str, audience: AudienceKey, sequence: u64) {
        self.prefixes.retain(|earlier| *earlier.prefix != *prefix || earlier.audience != audience);
        self.prefixes.push_back(PrefixChange { prefix: prefix.into(), audience, sequence });
        if self.prefixes.len() > PREFIXES
            && let Some(oldest) = self.prefixes.pop_front()
        {
            self.forget_until(oldest.sequence);
        }
    }

    /// Gives false only if what is watched has surely not changed for `identity` since `position`.
    pub(super) fn may_have_changed(
        &self,
        watch: &Watch,
        key_without_query: Option<u64>,
        identity: Identity,
        position: Position,
    ) -> bool {
        if !self.reaches_back_to(position) {
            return true;
        }
        let audiences = AudienceKey::including(identity);
        let changed_itself = key_without_query.into_iter().chain([watch.change_key]).any(|key| {
            let mut changes =
                audiences.into_iter().filter_map(|audience| self.last(ChangeId { key, audience }));
            changes.any(|last| last.sequence > position.sequence)
        });
        let mut prefixes = self.prefixes_over(watch.normalized.as_deref(), position.sequence);
        changed_itself || prefixes.any(|change| audiences.contains(&change.audience))
    }

    /// The prefixes of `uri` that changed after `sequence`.
    fn prefixes_over(
        &self,
        uri: Option<&str>,
        sequence: u64,
    ) -> impl Iterator<Item = &PrefixChange> {
        let later = self.prefixes.iter().rev().take_while(move |change| change.sequence > sequence);
        later.filter(move |change| uri.is_some_and(|uri| uri.starts_with(&*change.prefix)))
    }

    fn last(&self, id: ChangeId) -> Option<LastChange> {
        self.young.get(&id).or_else(|| self.old.get(&id)).copied()
    }

    fn forget_until(&mut self, sequence: u64) {
        self.complete_after.sequence = self.complete_after.sequence.max(sequence);
    }
}
