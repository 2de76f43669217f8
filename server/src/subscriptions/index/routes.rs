//! From a change to the flags that it raises.

use std::collections::BTreeSet;

use crate::admission::Identity;
use crate::subscriptions::keys::{AudienceKey, Watch};

/// Leads to the flag of one subscription.
///
/// Routes sort by their fields in this order. So the subscribers of one change are a single range,
/// whether it is for everyone, for one tenant or for one subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    change_key: u64,
    identity: Identity,
    /// The stream's slot in the index.
    pub(super) slot: usize,
    exact_key: u64,
    /// The flag's slot in the stream.
    pub(super) flag: usize,
}

impl Route {
    pub(super) fn new(watch: &Watch, identity: Identity, slot: usize, flag: usize) -> Self {
        Self { change_key: watch.change_key, identity, slot, exact_key: watch.exact_key, flag }
    }
}

#[derive(Debug, Default)]
pub(super) struct Routes(BTreeSet<Route>);

impl Routes {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn insert(&mut self, route: Route) {
        self.0.insert(route);
    }

    pub(super) fn remove(&mut self, route: &Route) {
        self.0.remove(route);
    }

    /// The routes of all the subscribers in `audience` to the change with this key.
    pub(super) fn to(
        &self,
        change_key: u64,
        audience: AudienceKey,
    ) -> impl Iterator<Item = &Route> {
        // Each field that the audience leaves open is set to `extreme`.
        let bound = |extreme: u64| {
            let identity = match audience {
                AudienceKey::Everyone => Identity { tenant: extreme, subject: extreme },
                AudienceKey::Tenant(tenant) => Identity { tenant, subject: extreme },
                AudienceKey::Subject(identity) => identity,
            };
            let slot = extreme as usize;
            Route { change_key, identity, slot, exact_key: extreme, flag: slot }
        };
        self.0.range(bound(u64::MIN)..=bound(u64::MAX))
    }

    /// The flag that the stream in `slot` has for `watch`, if it subscribes to it.
    pub(super) fn flag_of(&self, watch: &Watch, identity: Identity, slot: usize) -> Option<usize> {
        let bound = |flag| Route::new(watch, identity, slot, flag);
        self.0.range(bound(usize::MIN)..=bound(usize::MAX)).next().map(|route| route.flag)
    }
}
