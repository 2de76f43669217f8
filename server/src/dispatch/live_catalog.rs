//! Changing the catalog while the server runs.

use std::fmt;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use mcpcast_hub::Notification;
use parking_lot::Mutex;

use super::Dispatcher;
use crate::catalog::{BuildError, Catalog, CompiledCatalog, Difference, GUARDS_AT_ONCE};
use crate::protocol::Feature;
use crate::subscriptions::StreamAccess;

/// The catalog of a running server, from [`Server::catalog`](crate::Server::catalog).
#[derive(Clone)]
pub struct LiveCatalog {
    dispatcher: Arc<Dispatcher>,
}

/// Why an update of the catalog did not go through entirely.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UpdateError {
    /// The new catalog has a mistake. Nothing has changed.
    #[error(transparent)]
    Invalid(#[from] BuildError),
    /// The new catalog is in force, but clients have not been told yet. Do not repeat the update:
    /// while the hub is unavailable, the node keeps trying to tell them.
    #[error("the catalog has changed, but that could not be announced yet")]
    NotAnnounced(#[source] mcpcast_hub::Error),
}

/// The catalogs that the compiled one is made from.
pub(crate) struct CatalogSource {
    /// The lock is held for the whole of a replacement, so that no update is lost.
    application: Mutex<Catalog>,
    /// What the builder and the extensions brought, which no update touches.
    permanent: Catalog,
}

impl CatalogSource {
    pub(crate) fn new(application: Catalog, permanent: Catalog) -> Result<Self, BuildError> {
        let application = Mutex::new(application.into_checked()?);
        Ok(Self { application, permanent: permanent.into_checked()? })
    }

    pub(crate) fn compile(
        &self,
        always_offered: &[Feature],
    ) -> Result<CompiledCatalog, BuildError> {
        let whole = self.application.lock().with_permanent(&self.permanent)?;
        CompiledCatalog::new(whole, always_offered.iter().copied())
    }
}

/// What remains to be done once the catalog has been replaced.
struct Aftermath {
    streams_to_recheck: Vec<StreamAccess>,
    notifications: Vec<Notification>,
}

impl LiveCatalog {
    pub(crate) fn new(dispatcher: Arc<Dispatcher>) -> Self {
        Self { dispatcher }
    }

    /// Changes the catalog of this node, and gives what `change` returns. With several nodes, the
    /// application makes the same update on each.
    ///
    /// Requests see all of the update or none of it. Open subscriptions stay open. Clients hear of
    /// each list that changed, and subscribers hear of each URI whose resource was added, replaced
    /// or removed. A stream ends only if its caller may no longer read something that it subscribes
    /// to.
    ///
    /// ```
    /// # use mcpcast::{Server, Tool};
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let server = Server::builder("tracker", "1.0").build().await?;
    /// let triage = Tool::new("triage", || async { "Nothing is urgent." });
    /// server.catalog().update(|catalog| catalog.add_tool(triage)).await?;
    /// # Ok(()) }
    /// ```
    pub async fn update<T>(
        &self,
        change: impl FnOnce(&mut Catalog) -> T,
    ) -> Result<T, UpdateError> {
        let (value, aftermath) = self.replace(change)?;
        // Clients must be told even if this future is dropped, so a task does the rest.
        match tokio::spawn(finish_update(self.dispatcher.clone(), aftermath)).await {
            Ok(Err(error)) => Err(UpdateError::NotAnnounced(error)),
            _ => Ok(value),
        }
    }

    fn replace<T>(
        &self,
        change: impl FnOnce(&mut Catalog) -> T,
    ) -> Result<(T, Aftermath), BuildError> {
        let parts = &self.dispatcher.parts;
        let mut application = parts.catalog_source.application.lock();
        let mut draft = application.draft();
        let value = change(&mut draft);
        let draft = draft.into_checked()?;

        let previous = parts.catalog.get();
        let permanent = &parts.catalog_source.permanent;
        let whole = draft.with_permanent(permanent)?;
        let difference = Difference::between(&application.with_permanent(permanent)?, &whole);
        // Clients have been told of the features so far, so a feature stays when its list empties.
        let mut compiled = CompiledCatalog::new(whole, previous.offered())?;
        parts.methods.check_states(&compiled)?;
        compiled.resources_version =
            previous.resources_version + u64::from(difference.changes_resources());
        let compiled = Arc::new(compiled);

        *application = draft;
        parts.catalog.replace(compiled.clone());
        if difference.changes_resources() {
            parts.cached_reads.clear();
        }
        let streams_to_recheck =
            parts.subscriptions.replace_catalog(compiled, &difference.prefixes());
        Ok((value, Aftermath { streams_to_recheck, notifications: difference.notifications() }))
    }
}

/// Announces the update, and deals with the streams that have lost a right.
async fn finish_update(
    dispatcher: Arc<Dispatcher>,
    aftermath: Aftermath,
) -> Result<(), mcpcast_hub::Error> {
    let recheck = |access| dispatcher.clone().recheck(access);
    // Guards may be slow, so the announcement does not wait for them.
    let (result, ()) = tokio::join!(
        dispatcher.parts.node.notifier.notify_all(aftermath.notifications),
        stream::iter(aftermath.streams_to_recheck).for_each_concurrent(GUARDS_AT_ONCE, recheck),
    );
    result
}

impl fmt::Debug for LiveCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveCatalog").finish_non_exhaustive()
    }
}
