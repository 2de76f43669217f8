//! What an extension can use of the node that it runs on.

use std::fmt;
use std::sync::Arc;

use mcpcast_hub::{Hub, Notification};
use mcpcast_session::KeyValueStore;

use super::{Dispatcher, Notifier};
use crate::admission::{Limits, Shutdown};
use crate::catalog::{Context, FromContext, Result};
use crate::subscriptions::Subscriptions;

/// The node that an [`Extension`](crate::Extension) runs on, and what it shares with the others.
///
/// A background task is given one, and any handler can take one as an argument. It is cheap to
/// clone, and unlike a [`Server`](crate::Server) it does not keep the server alive.
#[derive(Clone)]
pub struct NodeHandle {
    pub(super) notifier: Arc<Notifier>,
    pub(super) subscriptions: Arc<Subscriptions>,
    store: Arc<dyn KeyValueStore>,
    limits: Arc<Limits>,
    shutdown: Arc<Shutdown>,
}

impl NodeHandle {
    pub(crate) fn new(
        notifier: Arc<Notifier>,
        subscriptions: Arc<Subscriptions>,
        store: Arc<dyn KeyValueStore>,
        limits: Arc<Limits>,
        shutdown: Arc<Shutdown>,
    ) -> Self {
        Self { notifier, subscriptions, store, limits, shutdown }
    }

    /// The hub, which carries messages to every node.
    pub fn hub(&self) -> &Arc<dyn Hub> {
        self.notifier.hub()
    }

    /// The expiring key-value store that all nodes share.
    pub fn store(&self) -> &Arc<dyn KeyValueStore> {
        &self.store
    }

    /// The node's limits.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Tells subscribers on every node of a change, as [`Server::notify`](crate::Server::notify)
    /// does.
    pub async fn notify(&self, notification: Notification) -> Result<(), mcpcast_hub::Error> {
        self.notifier.notify(notification).await
    }

    /// Resolves once the node is draining and has begun to end its streams.
    pub async fn draining(&self) {
        self.shutdown.ending_streams().await;
    }
}

impl FromContext for NodeHandle {
    fn from_context(cx: &Context) -> Result<Self> {
        Ok(Dispatcher::of(&cx.request).parts.node.clone())
    }
}

impl fmt::Debug for NodeHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeHandle").finish_non_exhaustive()
    }
}
