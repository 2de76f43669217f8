//! Subscriptions to a URI that ends in `/`, which also hear of the URIs beneath it.
//!
//! A stream keeps a short list of those that changed. When the list is full, or the URIs are not
//! known, the flag of the prefix itself is raised instead.

use std::sync::Arc;

use super::stream::UriBeneath;
use super::{AudienceKey, Index, PublishedUri, StreamId, find};

/// A URI that changed beneath a subscribed prefix. The caller's right to it is yet to be checked.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::subscriptions) struct Unchecked {
    /// As its publisher spelled it.
    pub(in crate::subscriptions) uri: Arc<str>,
    /// As its subscriber spelled it.
    pub(in crate::subscriptions) prefix: Arc<str>,
    /// How many of the stream's flags were raised before it changed.
    pub(in crate::subscriptions) place: usize,
}

impl Index {
    /// Tells those in `audience` who subscribe to a prefix of the `normalized` text, and says how
    /// many they are. They are told `published`, or without that their own prefix.
    pub(super) fn raise_prefixes_over(
        &mut self,
        normalized: &str,
        published: Option<&PublishedUri>,
        audience: AudienceKey,
    ) -> usize {
        let mut subscribers = 0;
        for prefix in self.uris.prefixes_of(normalized) {
            for route in self.routes.to(self.keys.text(prefix), audience) {
                let stream = &mut self.streams[route.slot];
                // A subscriber who spelled the last slash as `%2F` meant just one resource.
                let is_prefix = stream.flags[route.flag].watch.target.is_prefix();
                let is_new = match published.filter(|_| is_prefix) {
                    Some(uri) => stream.add_beneath(route.flag, uri, &mut self.wakers),
                    None => stream.raise(route.flag, &mut self.wakers),
                };
                self.totals.merged += usize::from(!is_new);
                subscribers += 1;
            }
        }
        subscribers
    }

    /// Takes the URIs that have changed beneath the stream's prefixes.
    pub(in crate::subscriptions) fn take_unchecked(&mut self, id: StreamId) -> Vec<Unchecked> {
        let Some(stream) = find(&mut self.streams, id) else { return Vec::new() };
        let beneath = std::mem::take(&mut stream.beneath);
        self.totals.sent += beneath.len();
        let with_prefix = |UriBeneath { flag, uri, place }| {
            Some(Unchecked {
                uri: uri.text,
                place,
                prefix: stream.flags[flag].watch.target.uri()?.clone(),
            })
        };
        beneath.into_iter().filter_map(with_prefix).collect()
    }
}
