//! What the parts of a running server share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::Extensions;
use mcpcast_hub::Hub;
use mcpcast_session::{SessionId, SessionStore, UpdateError};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Load, Registry};
use crate::Limits;
use crate::fanout::{self, Fanout};
use crate::protocol::{Failure, Fault};
use crate::resource::ReadCache;
use crate::telemetry::Telemetry;
use crate::transport::http::Policy;

/// Streams end over this long at most, so that their clients do not all return in one instant.
const DRAIN_SPREAD: Duration = Duration::from_secs(3);

/// How long an HTTP+SSE reply is given to get from its request to its stream.
const REPLY_TRANSIT: Duration = Duration::from_millis(250);

/// What the builder hands over.
pub(super) struct Parts {
    pub(super) server_info: Value,
    pub(super) instructions: Option<String>,
    pub(super) registry: Registry,
    pub(super) states: Extensions,
    pub(super) limits: Limits,
    pub(super) policy: Policy,
    pub(super) hub: Arc<dyn Hub>,
    pub(super) sessions: Arc<dyn SessionStore>,
}

pub(crate) struct Node {
    /// The server's name and version, as JSON.
    pub(crate) server_info: String,
    pub(crate) instructions: Option<String>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) states: Extensions,
    pub(crate) limits: Limits,
    pub(crate) policy: Policy,
    pub(crate) hub: Arc<dyn Hub>,
    pub(crate) sessions: Arc<dyn SessionStore>,
    pub(crate) fanout: Fanout,
    pub(crate) cache: Mutex<ReadCache>,
    pub(crate) load: Load,
    pub(crate) telemetry: Telemetry,
    draining: AtomicBool,
    /// Stops the background tasks, which hold the node only weakly.
    _alive: DropGuard,
}

impl Node {
    pub(super) fn start(parts: Parts) -> Arc<Self> {
        let (alive, registry) = (CancellationToken::new(), Arc::new(parts.registry));
        let node = Arc::new_cyclic(|node| Self {
            server_info: parts.server_info.to_string(),
            instructions: parts.instructions,
            registry: registry.clone(),
            states: parts.states,
            policy: parts.policy,
            hub: parts.hub,
            sessions: parts.sessions,
            fanout: Fanout::new(registry),
            cache: Mutex::new(ReadCache::new(parts.limits.cache_bytes)),
            load: Load::new(&parts.limits),
            limits: parts.limits,
            telemetry: Telemetry::new(node),
            draining: AtomicBool::new(false),
            _alive: alive.clone().drop_guard(),
        });
        tokio::spawn(alive.clone().run_until_cancelled_owned(fanout::follow_hub(&node)));
        tokio::spawn(alive.run_until_cancelled_owned(fanout::keep_up(&node)));
        node
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }

    /// Fails readiness, waits for the balancer to notice, and ends the streams.
    pub(crate) async fn leave_service(&self) {
        self.draining.store(true, Ordering::Relaxed);
        let last_call = tokio::time::Instant::now() + self.limits.drain.mul_f32(0.9);
        tokio::time::sleep(self.limits.drain_delay.min(self.limits.drain / 2)).await;
        self.fanout.index.lock().close();
        self.fanout.end_streams(DRAIN_SPREAD.min(self.limits.drain / 4), true).await;
        if self.fanout.index.lock().has_reply_streams() {
            let replies = async {
                self.load.idle().await;
                tokio::time::sleep(REPLY_TRANSIT).await;
            };
            _ = tokio::time::timeout_at(last_call, replies).await;
            self.fanout.end_streams(Duration::ZERO, false).await;
        }
    }

    /// Replaces a session's value if it still is `expected`, and says whether it was.
    pub(crate) async fn swap_value(
        &self,
        session: SessionId,
        key: String,
        expected: Option<Bytes>,
        value: Option<Bytes>,
    ) -> Result<bool, Failure> {
        let limit = self.limits.session_values;
        match self.sessions.swap_value(session, &key, expected, value, limit).await {
            Err(UpdateError::LimitReached) => Err(Failure::over_limit(
                Fault::OverQuota,
                "The session is full",
                "session_values",
                limit,
            )),
            result => Ok(result?),
        }
    }
}

impl From<UpdateError> for Failure {
    fn from(error: UpdateError) -> Self {
        match error {
            UpdateError::SessionGone => Self::unknown_session(),
            UpdateError::LimitReached => Self::internal(),
            UpdateError::Store(error) => error.into(),
        }
    }
}
