use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Error, Session, SessionId, Snapshot, Subscription, UpdateError};

/// Stores sessions, so that any node can serve them.
///
/// Each call is atomic, and sees every call that returned before it began, on any node. `None` and
/// [`UpdateError::SessionGone`] mean that the session does not exist. A store that cannot tell
/// returns an [`Error`].
///
/// A store that several callers share should limit what the sessions of each may hold, and refuse
/// more with [`Error::OverShare`] or [`Error::TooLarge`].
#[async_trait]
pub trait SessionStore: Send + Sync + 'static {
    /// Stores a new session, which ends after `idle` unless it is renewed.
    async fn create(&self, id: SessionId, session: &Session, idle: Duration) -> Result<(), Error>;

    /// Reads a session. `Some(idle)` restarts its idle time, which no other call does.
    async fn load(&self, id: SessionId, renew: Option<Duration>) -> Result<Option<Session>, Error>;

    /// Reads a session's stream number, subscriptions and value names.
    async fn snapshot(&self, id: SessionId) -> Result<Option<Snapshot>, Error>;

    /// Adds a subscription, unless the session already has `limit` of them.
    ///
    /// A repeat of the same `key` takes the new spelling, keeps the first `since`, and never counts
    /// against the limit.
    async fn subscribe(
        &self,
        id: SessionId,
        subscription: Subscription,
        limit: usize,
    ) -> Result<(), UpdateError>;

    /// Removes the subscription to the canonical URI `key`, if there is one.
    async fn unsubscribe(&self, id: SessionId, key: &str) -> Result<(), UpdateError>;

    /// Records an `initialize` that came after the session began, as on HTTP+SSE: the negotiated
    /// revision, and the client's capabilities as JSON text.
    async fn set_protocol(
        &self,
        id: SessionId,
        revision: &str,
        capabilities: &str,
    ) -> Result<(), UpdateError>;

    /// Sets the least severe log level that the client wants.
    async fn set_log_level(&self, id: SessionId, level: &str) -> Result<(), UpdateError>;

    /// Counts a new stream, and returns its number. The first is 1.
    async fn open_stream(&self, id: SessionId) -> Result<u64, UpdateError>;

    /// Replaces a named value if it equals `expected`, and returns whether it did.
    ///
    /// `None` stands for an absent value, so it creates as `expected` and removes as `value`. No
    /// value is created while the session already has `limit` of them.
    async fn swap_value(
        &self,
        id: SessionId,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
        limit: usize,
    ) -> Result<bool, UpdateError>;

    /// Reads a named value. Returns `None` if the value or the session does not exist.
    async fn value(&self, id: SessionId, key: &str) -> Result<Option<Bytes>, Error>;

    /// Ends a session, if it exists.
    async fn delete(&self, id: SessionId) -> Result<(), Error>;

    /// Agrees on a secret among all nodes: the first candidate wins. It lasts until `ttl` after
    /// the latest call.
    async fn secret(
        &self,
        name: &str,
        candidate: [u8; 32],
        ttl: Duration,
    ) -> Result<[u8; 32], Error>;
}

#[async_trait]
impl<S: SessionStore + ?Sized> SessionStore for Arc<S> {
    async fn create(&self, id: SessionId, session: &Session, idle: Duration) -> Result<(), Error> {
        S::create(self, id, session, idle).await
    }

    async fn load(&self, id: SessionId, renew: Option<Duration>) -> Result<Option<Session>, Error> {
        S::load(self, id, renew).await
    }

    async fn snapshot(&self, id: SessionId) -> Result<Option<Snapshot>, Error> {
        S::snapshot(self, id).await
    }

    async fn subscribe(
        &self,
        id: SessionId,
        subscription: Subscription,
        limit: usize,
    ) -> Result<(), UpdateError> {
        S::subscribe(self, id, subscription, limit).await
    }

    async fn unsubscribe(&self, id: SessionId, key: &str) -> Result<(), UpdateError> {
        S::unsubscribe(self, id, key).await
    }

    async fn set_protocol(
        &self,
        id: SessionId,
        revision: &str,
        capabilities: &str,
    ) -> Result<(), UpdateError> {
        S::set_protocol(self, id, revision, capabilities).await
    }

    async fn set_log_level(&self, id: SessionId, level: &str) -> Result<(), UpdateError> {
        S::set_log_level(self, id, level).await
    }

    async fn open_stream(&self, id: SessionId) -> Result<u64, UpdateError> {
        S::open_stream(self, id).await
    }

    async fn swap_value(
        &self,
        id: SessionId,
        key: &str,
        expected: Option<Bytes>,
        value: Option<Bytes>,
        limit: usize,
    ) -> Result<bool, UpdateError> {
        S::swap_value(self, id, key, expected, value, limit).await
    }

    async fn value(&self, id: SessionId, key: &str) -> Result<Option<Bytes>, Error> {
        S::value(self, id, key).await
    }

    async fn delete(&self, id: SessionId) -> Result<(), Error> {
        S::delete(self, id).await
    }

    async fn secret(
        &self,
        name: &str,
        candidate: [u8; 32],
        ttl: Duration,
    ) -> Result<[u8; 32], Error> {
        S::secret(self, name, candidate, ttl).await
    }
}
