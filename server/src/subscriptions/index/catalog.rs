//! Keeping open subscriptions when the catalog is replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Index, Route, SessionInfo, StreamId, find};
use crate::auth::Caller;
use crate::catalog::CompiledCatalog;
use crate::subscriptions::keys::{AudienceKey, Target};

/// Some URIs that a stream subscribes to, and the caller who must be allowed to.
#[derive(Debug)]
pub(crate) struct StreamAccess {
    pub(crate) stream: StreamId,
    pub(crate) caller: Caller,
    pub(crate) session: Option<SessionInfo>,
    pub(crate) uris: Vec<Arc<str>>,
}

/// A caller, and a URI that it subscribes to, in its own spelling.
#[derive(Debug)]
pub(crate) struct Subscriber {
    pub(crate) caller: Caller,
    pub(crate) uri: Arc<str>,
}

impl Index {
    /// Takes `catalog` into use. Other resources may now serve the URIs that start with `prefixes`.
    /// Gives the subscriptions to those URIs, whose rights must be checked again.
    pub(in crate::subscriptions) fn replace_catalog(
        &mut self,
        catalog: Arc<CompiledCatalog>,
        prefixes: &[String],
    ) -> Vec<StreamAccess> {
        let previous = std::mem::replace(&mut self.catalog, catalog);
        self.uris.tracks_changes = self.catalog.has_subscriber_hooks;
        self.follow_new_lists(&previous);

        let mut routes: Vec<Route> = Vec::new();
        for uri in self.affected_uris(prefixes) {
            routes.extend(self.routes.to(self.keys.text(&uri), AudienceKey::Everyone));
            if previous.has_subscriber_hooks || self.catalog.has_subscriber_hooks {
                self.uris.mark_changed(uri);
            }
        }
        let mut uris_by_slot = BTreeMap::<usize, Vec<Arc<str>>>::new();
        for route in routes {
            let old = &self.streams[route.slot].flags[route.flag].watch;
            let new = self.watch_for(old.target.clone());
            uris_by_slot.entry(route.slot).or_default().extend(new.target.uri().cloned());
            // The new resource may treat other spellings as the same URI than the old one did.
            if new.change_key != old.change_key {
                self.replace_watch(route.slot, route.flag, new);
            }
        }
        uris_by_slot.into_iter().map(|(slot, uris)| self.access(slot, uris)).collect()
    }

    fn affected_uris(&self, prefixes: &[String]) -> BTreeSet<Arc<str>> {
        if prefixes.is_empty() {
            return BTreeSet::new();
        }
        let under_prefixes = prefixes.iter().flat_map(|prefix| self.uris.starting_with(prefix));
        // What an escaped slash means depends on the resource that a plain one would lead to.
        let with_escaped_slashes = self.uris.iter().filter(|uri| uri.contains("%2F"));
        under_prefixes.chain(with_escaped_slashes).cloned().collect()
    }

    /// A session follows every list that the server has, so it also follows one that is new.
    fn follow_new_lists(&mut self, previous: &CompiledCatalog) {
        let new_lists: Vec<_> =
            self.catalog.offered().filter(|&list| !previous.offers(list)).collect();
        for feature in new_lists {
            for (_, id) in self.session_streams() {
                self.add_watch(id.slot, self.watch_for(Target::List(feature)));
            }
        }
    }

    pub(in crate::subscriptions) fn access_of(&mut self, id: StreamId) -> Option<StreamAccess> {
        let flags = find(&mut self.streams, id)?.flags.iter();
        let uris = flags.filter_map(|(_, flag)| flag.watch.target.uri()).cloned().collect();
        Some(self.access(id.slot, uris))
    }

    /// Ends a stream's subscription to `uri`. Its client is told once more, and so reads the URI
    /// again and learns that it no longer may.
    pub(in crate::subscriptions) fn revoke(&mut self, id: StreamId, uri: Arc<str>) {
        self.unsubscribe(id, &uri);
        if let Some(stream) = find(&mut self.streams, id) {
            stream.revoked.push(Target::Resource(uri));
            self.wakers.extend(stream.waker.take());
        }
    }

    fn access(&self, slot: usize, uris: Vec<Arc<str>>) -> StreamAccess {
        let stream = &self.streams[slot];
        let id = StreamId { slot, serial: stream.serial };
        let session = stream.session.as_ref().map(|link| link.info);
        StreamAccess { stream: id, caller: stream.caller.clone(), session, uris }
    }

    pub(in crate::subscriptions) fn any_subscriber(&self, normalized: &str) -> Option<Subscriber> {
        let route = self.routes.to(self.keys.text(normalized), AudienceKey::Everyone).next()?;
        let stream = &self.streams[route.slot];
        let uri = stream.flags[route.flag].watch.target.uri()?.clone();
        Some(Subscriber { caller: stream.caller.clone(), uri })
    }
}
