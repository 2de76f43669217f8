//! The scopes and tenants that a resource, tool or prompt is restricted to.

use super::Caller;
use crate::protocol::{Failure, FailureKind};

#[derive(Debug, Default)]
pub(crate) struct Access {
    /// A caller needs all of these.
    pub(crate) scopes: Vec<String>,
    /// A caller must be in one of these. An empty list admits nobody.
    pub(crate) tenants: Option<Vec<String>>,
}

impl Access {
    pub(crate) fn is_open(&self) -> bool {
        self.scopes.is_empty() && self.tenants.is_none()
    }

    pub(crate) fn admits(&self, caller: &Caller) -> bool {
        self.admits_tenant(caller) && self.scopes.iter().all(|scope| caller.has_scope(scope))
    }

    /// Refuses a caller that is not admitted. One from another tenant may not learn that the thing
    /// exists, so it gets `not_found`.
    pub(crate) fn check(
        &self,
        caller: &Caller,
        not_found: impl FnOnce() -> Failure,
    ) -> Result<(), Failure> {
        if self.admits(caller) {
            return Ok(());
        }
        if !self.admits_tenant(caller) {
            return Err(not_found());
        }
        let scopes = self.scopes.join(" ");
        let message = format!("Insufficient scope: this needs {scopes}");
        Err(FailureKind::InsufficientScope(scopes.into()).because(message))
    }

    fn admits_tenant(&self, caller: &Caller) -> bool {
        let Some(tenants) = &self.tenants else { return true };
        tenants.iter().any(|tenant| caller.tenant() == Some(tenant))
    }
}
