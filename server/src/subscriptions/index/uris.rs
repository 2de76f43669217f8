//! The distinct URIs that have subscribers, in order, so that those under a prefix are one range.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

#[derive(Debug, Default)]
pub(in crate::subscriptions) struct SubscribedUris {
    /// How many subscriptions each normalized URI has.
    counts: BTreeMap<Arc<str>, usize>,
    /// How many of them have a query.
    with_query: usize,
    /// How many of them end in `/`.
    prefixes: usize,
    pub(super) tracks_changes: bool,
    /// The URIs that have gained their first subscriber or lost their last since they were taken.
    changes: HashSet<Arc<str>>,
}

impl SubscribedUris {
    pub(super) fn add(&mut self, uri: &Arc<str>) {
        let count = self.counts.entry(uri.clone()).or_default();
        *count += 1;
        if *count == 1 {
            self.with_query += usize::from(uri.contains('?'));
            self.prefixes += usize::from(uri.ends_with('/'));
            if self.tracks_changes {
                self.changes.insert(uri.clone());
            }
        }
    }

    pub(super) fn remove(&mut self, uri: &Arc<str>) {
        let Some(count) = self.counts.get_mut(uri) else { return };
        *count -= 1;
        if *count == 0 {
            self.counts.remove(uri);
            self.with_query -= usize::from(uri.contains('?'));
            self.prefixes -= usize::from(uri.ends_with('/'));
            if self.tracks_changes {
                self.changes.insert(uri.clone());
            }
        }
    }

    pub(super) fn any_has_query(&self) -> bool {
        self.with_query > 0
    }

    /// Those that end in `/` and that `text` starts with.
    pub(super) fn prefixes_of<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let searched = if self.prefixes > 0 { text } else { "" };
        let candidates = searched.match_indices('/').map(|(slash, _)| &text[..=slash]);
        candidates.filter(|prefix| self.counts.contains_key(*prefix))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<str>> {
        self.counts.keys()
    }

    pub(super) fn starting_with(&self, prefix: &str) -> impl Iterator<Item = &Arc<str>> {
        let from_prefix = self.counts.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.map(|(uri, _)| uri).take_while(move |uri| uri.starts_with(prefix))
    }

    /// Reports `uri` as changed although its subscribers are the same, because its resource is not.
    pub(super) fn mark_changed(&mut self, uri: Arc<str>) {
        self.changes.insert(uri);
    }

    pub(in crate::subscriptions) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(in crate::subscriptions) fn take_changes(&mut self) -> Vec<Arc<str>> {
        std::mem::take(&mut self.changes).into_iter().collect()
    }
}
