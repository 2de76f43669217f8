//! URIs, tenants and subjects as fixed-size keys.
//!
//! A key is a 64-bit hash under a random secret of this node. Nobody can construct a collision,
//! and one by chance is as unlikely as guessing a session id.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use mcpcast_hub::{Audience, Change};

use crate::protocol::{Framing, Writer};
use crate::server::Registry;

#[derive(Debug, Default)]
pub(crate) struct Keys {
    secret: RandomState,
    registry: Option<Arc<Registry>>,
}

/// Whose a stream is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Identity {
    pub(crate) tenant: u64,
    /// Covers the tenant too.
    pub(crate) subject: u64,
}

/// Whom a change is announced to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reach {
    Everyone,
    Tenant(u64),
    Subject(Identity),
}

impl Identity {
    /// Every audience that includes this caller.
    pub(super) fn audiences(self) -> [Reach; 3] {
        [Reach::Everyone, Reach::Tenant(self.tenant), Reach::Subject(self)]
    }
}

/// One thing that a stream is to be told about.
#[derive(Clone, Debug)]
pub(crate) struct Watch {
    /// What a change is announced under. URIs that may mean the same share it.
    pub(super) key: u64,
    /// What makes two subscriptions one. Only URIs that surely mean the same share it.
    pub(crate) exact: u64,
    pub(super) method: &'static str,
    /// For a resource, its URI as the subscriber spelled it: a JSON string that is ready to send.
    pub(super) uri: Option<Box<[u8]>>,
}

impl Watch {
    /// What it counts for against the limits on subscriptions.
    pub(crate) fn weight(&self) -> usize {
        1 + self.uri.as_ref().map_or(0, |uri| uri.len() / 256)
    }
}

impl Keys {
    /// Keys under which two URIs that `registry` gives the same variables are one.
    pub(super) fn routed_by(registry: Arc<Registry>) -> Self {
        Self { registry: Some(registry), ..Self::default() }
    }

    pub(crate) fn identity(&self, tenant: Option<&str>, subject: Option<&str>) -> Identity {
        Identity {
            tenant: self.secret.hash_one(tenant),
            subject: self.secret.hash_one((tenant, subject)),
        }
    }

    pub(super) fn reach(&self, audience: &Audience) -> Reach {
        match audience {
            Audience::Everyone => Reach::Everyone,
            Audience::Tenant(tenant) => Reach::Tenant(self.identity(Some(tenant), None).tenant),
            Audience::Subject { tenant, subject } => {
                Reach::Subject(self.identity(tenant.as_deref(), Some(subject)))
            }
        }
    }

    pub(crate) fn resource(&self, uri: &str) -> u64 {
        let plain = self.registry.as_ref().and_then(|registry| registry.with_plain_slashes(uri));
        self.secret.hash_one(mcpcast_uri::change_key(plain.as_deref().unwrap_or(uri)))
    }

    pub(super) fn change(&self, change: &Change) -> u64 {
        match change {
            Change::Resource(uri) => self.resource(uri),
            // Paired with a number, so that no URI hashes the same.
            list => self.secret.hash_one((list.method(), 0)),
        }
    }

    pub(super) fn fingerprint(&self, fingerprint: &str) -> u64 {
        self.secret.hash_one(fingerprint)
    }

    pub(crate) fn watch(&self, change: &Change) -> Watch {
        let (key, method) = (self.change(change), change.method());
        let Change::Resource(uri) = change else {
            return Watch { key, exact: key, method, uri: None };
        };
        let mut json = Writer::default();
        json.string(uri);
        let mut escaped = Vec::with_capacity(json.len());
        Framing::escape_line_breaks(&json.into_vec(), &mut escaped);
        let exact = self.secret.hash_one(mcpcast_uri::canonical(uri));
        Watch { key, exact, method, uri: Some(escaped.into()) }
    }
}
