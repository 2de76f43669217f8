//! The identity behind a request.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mcpcast_hub::Audience;

use crate::admission::Principal;

/// Who made a request: a subject, perhaps in a tenant, with some scopes. Cheap to clone.
///
/// A handler takes it as an argument. A result that depends on it is never shared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller(Option<Arc<Claims>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Claims {
    subject: Option<String>,
    tenant: Option<String>,
    scopes: Vec<String>,
    expiry: Option<SystemTime>,
}

impl Caller {
    /// A caller with no subject, tenant or scope.
    pub fn anonymous() -> Self {
        Self(None)
    }

    /// The caller known as `subject`.
    pub fn new(subject: impl Into<String>) -> Self {
        Self(None).with(|claims| claims.subject = Some(subject.into()))
    }

    /// Places the caller in a tenant. One subject in two tenants is two callers.
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        self.with(|claims| claims.tenant = Some(tenant.into()))
    }

    /// Adds scopes.
    pub fn with_scopes(self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.with(|claims| claims.scopes.extend(scopes.into_iter().map(Into::into)))
    }

    /// Sets when the caller's token expires, which ends the streams that it opened.
    pub fn with_expiry(self, expiry: SystemTime) -> Self {
        self.with(|claims| claims.expiry = Some(expiry))
    }

    /// Whom this caller's requests and sessions belong to, whichever token it holds.
    pub(crate) fn principal(&self) -> Principal<'_> {
        Principal { tenant: self.tenant(), subject: self.subject() }
    }

    fn with(self, change: impl FnOnce(&mut Claims)) -> Self {
        let mut claims = self.0.unwrap_or_default();
        change(Arc::make_mut(&mut claims));
        Self(Some(claims))
    }

    /// The subject, unless the caller is anonymous.
    pub fn subject(&self) -> Option<&str> {
        self.0.as_ref()?.subject.as_deref()
    }

    /// The tenant, if the caller has one.
    pub fn tenant(&self) -> Option<&str> {
        self.0.as_ref()?.tenant.as_deref()
    }

    /// The caller's scopes.
    pub fn scopes(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |claims| &claims.scopes)
    }

    /// Whether the caller holds `scope`.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes().iter().any(|held| held == scope)
    }

    /// This caller alone, as the audience of a notification. `None` if it is anonymous.
    pub fn audience(&self) -> Option<Audience> {
        let subject = self.subject()?.to_owned();
        Some(Audience::Subject { tenant: self.tenant().map(str::to_owned), subject })
    }

    /// When the caller's token expires.
    pub fn expiry(&self) -> Option<SystemTime> {
        self.0.as_ref()?.expiry
    }

    /// How long the caller's token is still valid for, if it expires.
    pub(crate) fn time_to_expiry(&self) -> Option<Duration> {
        Some(self.expiry()?.duration_since(SystemTime::now()).unwrap_or_default())
    }
}
