//! What an extension can use of the node that it runs on.

use std::fmt;
use std::sync::Arc;

use mcpcast_hub::{Hub, Notification, Topic};
use mcpcast_session::KeyValueStore;

use super::Dispatcher;
use crate::admission::{Limits, Shutdown};
use crate::catalog::{Context, FromContext, Result};

/// The node that an [`Extension`](crate::Extension) runs on, and what it shares with the others.
///
/// A background task is given one, and any handler can take one as an argument. It is cheap to
/// clone, and unlike a [`Server`](crate::Server) it does not keep the server alive.
#[derive(Clone)]
pub struct NodeHandle {
    hub: Arc<dyn Hub>,
    store: Arc<dyn KeyValueStore>,
    limits: Arc<Limits>,
    shutdown: Arc<Shutdown>,
}

impl NodeHandle {
    pub(crate) fn new(
        hub: Arc<dyn Hub>,
        store: Arc<dyn KeyValueStore>,
        limits: Arc<Limits>,
        shutdown: Arc<Shutdown>,
    ) -> Self {
        Self { hub, store, limits, shutdown }
    }

    /// The hub, which carries messages to every node.
    pub fn hub(&self) -> &Arc<dyn Hub> {
        &self.hub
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
        self.hub.publish(Topic::notifications(), notification).await?;
        Ok(())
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
