//! What streams subscribe to, what changes, and the fixed-size keys by which the two are matched.
//!
//! A key is a 64-bit hash under a random secret of this node. Nobody can construct a collision, and
//! one by chance is as unlikely as guessing a session id.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use mcpcast_hub::{Audience, Change};

use crate::admission::{Identity, IdentityHasher, Principal};
use crate::auth::Caller;
use crate::catalog::CompiledCatalog;
use crate::protocol::Feature;

/// One thing that a stream subscribes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// A resource, by its URI as the subscriber spelled it.
    Resource(Arc<str>),
    List(Feature),
}

impl Target {
    /// How many subscriptions it counts as against the limits. A long URI counts as several.
    pub(crate) fn weight(&self) -> usize {
        1 + self.uri().map_or(0, |uri| uri.len() / 256)
    }

    /// Whether it also stands for the URIs beneath it.
    pub(crate) fn is_prefix(&self) -> bool {
        self.uri().is_some_and(|uri| uri.ends_with('/'))
    }

    pub(crate) fn uri(&self) -> Option<&Arc<str>> {
        match self {
            Self::Resource(uri) => Some(uri),
            Self::List(_) => None,
        }
    }
}

/// A change from the hub, with its URI or prefix normalized.
#[derive(Debug)]
pub(crate) enum Changed<'a> {
    Resource { normalized: Cow<'a, str>, published: &'a str },
    Prefix(Cow<'a, str>),
    List(Feature),
}

impl<'a> Changed<'a> {
    /// `None` for a kind of change that this version does not know.
    pub(super) fn new(change: &'a Change, catalog: &CompiledCatalog) -> Option<Self> {
        match change {
            Change::Resource(uri) => {
                Some(Self::Resource { normalized: catalog.normalize(uri), published: uri })
            }
            Change::Prefix(prefix) => Some(Self::Prefix(mcpcast_uri::prefix_key(prefix))),
            list => {
                let feature =
                    Feature::ALL.into_iter().find(|feature| feature.list_changed() == *list);
                feature.map(Self::List)
            }
        }
    }

    /// A change to a URI without a query also reaches that URI with any query. This gives what all
    /// of those start with.
    pub(crate) fn with_any_query(&self) -> Option<String> {
        match self {
            Self::Resource { normalized: uri, .. } if !uri.contains('?') => Some(format!("{uri}?")),
            _ => None,
        }
    }
}

/// A URI that changed, as its publisher spelled it.
#[derive(Clone, Debug)]
pub(super) struct PublishedUri {
    pub(super) text: Arc<str>,
    /// The key of its normalized form.
    pub(super) key: u64,
}

/// An [`Audience`] as keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum AudienceKey {
    Everyone,
    Tenant(u64),
    Subject(Identity),
}

impl AudienceKey {
    /// Every audience that includes `identity`.
    pub(super) fn including(identity: Identity) -> [Self; 3] {
        [Self::Everyone, Self::Tenant(identity.tenant), Self::Subject(identity)]
    }
}

/// A [`Target`] together with its keys.
#[derive(Clone, Debug)]
pub(super) struct Watch {
    pub(super) target: Target,
    /// For a resource, its URI as [`CompiledCatalog::normalize`] gives it.
    pub(super) normalized: Option<Arc<str>>,
    /// The key that changes are looked up by. URIs that may mean the same resource share it.
    pub(super) change_key: u64,
    /// Two subscriptions of a stream are one if they share this key. Only URIs that surely mean the
    /// same resource do.
    pub(super) exact_key: u64,
}

#[derive(Debug, Default)]
pub(super) struct KeyHasher {
    secret: RandomState,
    identities: IdentityHasher,
}

impl KeyHasher {
    pub(super) fn identity(&self, caller: &Caller) -> Identity {
        self.identities.identity(caller.principal())
    }

    pub(super) fn audience(&self, audience: &Audience) -> AudienceKey {
        match audience {
            Audience::Everyone => AudienceKey::Everyone,
            Audience::Tenant(tenant) => {
                let principal = Principal { tenant: Some(tenant), subject: None };
                AudienceKey::Tenant(self.identities.identity(principal).tenant)
            }
            Audience::Subject { tenant, subject } => {
                let principal = Principal { tenant: tenant.as_deref(), subject: Some(subject) };
                AudienceKey::Subject(self.identities.identity(principal))
            }
        }
    }

    /// The key of a normalized URI, or of a fingerprint.
    pub(super) fn text(&self, text: &str) -> u64 {
        self.secret.hash_one(text)
    }

    pub(super) fn list(&self, feature: Feature) -> u64 {
        self.secret.hash_one(feature)
    }

    pub(super) fn watch(&self, target: Target, catalog: &CompiledCatalog) -> Watch {
        match &target {
            Target::List(feature) => {
                let key = self.list(*feature);
                Watch { target, normalized: None, change_key: key, exact_key: key }
            }
            Target::Resource(uri) => {
                let normalized = match catalog.normalize(uri) {
                    same if *same == **uri => uri.clone(),
                    other => other.into(),
                };
                Watch {
                    change_key: self.text(&normalized),
                    exact_key: self.text(&mcpcast_uri::canonical(uri)),
                    normalized: Some(normalized),
                    target,
                }
            }
        }
    }
}
