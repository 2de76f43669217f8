//! Checking a subscriber's right to each URI that changed beneath one of its prefixes.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::Target;
use super::index::Unchecked;
use crate::catalog::{GUARDS_AT_ONCE, Peer, RequestState, Services, Verdict};

/// How long the checks of one update may take. The stream sends nothing else meanwhile.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The client of a stream, as the request that opened it described it.
pub(super) struct Recipient {
    /// It is weak, so that an open stream does not keep a dropped server alive.
    services: Weak<dyn Services>,
    peer: Peer,
}

impl Recipient {
    pub(super) fn of(request: &RequestState) -> Box<Self> {
        Box::new(Self { services: Arc::downgrade(&request.services), peer: request.peer.clone() })
    }

    /// Adds to `targets` those of `changes` that the client may hear of, under the catalog of now.
    ///
    /// Where that cannot be decided, because the URI is missing or its guard fails or
    /// is slow, the prefix takes its place. That gives no name away, and leaves nobody stale.
    pub(super) fn add_permitted(
        &self,
        mut targets: Vec<Target>,
        changes: Vec<Unchecked>,
    ) -> impl Future<Output = Vec<Target>> + use<> {
        let (services, peer) = (self.services.upgrade(), self.peer.clone());
        async move {
            let Some(services) = services else { return targets };
            let deadline = Instant::now() + TIME_LIMIT.min(services.limits().keep_alive);
            let catalog = services.current_catalog();
            let request = &Arc::new(RequestState::new(services, catalog, peer));
            let check = |Unchecked { uri, prefix, place }| async move {
                match timeout_at(deadline, request.may_hear_of(&uri)).await {
                    Ok(Ok(Verdict::Permitted)) => Some((place, uri)),
                    Ok(Ok(Verdict::Refused)) => None,
                    _ => Some((place, prefix)),
                }
            };
            let checked: Vec<_> =
                stream::iter(changes).map(check).buffered(GUARDS_AT_ONCE).boxed().collect().await;
            for (place, uri) in checked.into_iter().flatten().rev() {
                targets.insert(place.min(targets.len()), Target::Resource(uri));
            }
            let mut seen = HashSet::new();
            targets.retain(|target| target.uri().is_none_or(|uri| seen.insert(uri.clone())));
            targets
        }
    }
}
