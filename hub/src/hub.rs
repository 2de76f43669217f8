use std::{
    fmt,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use serde::Serialize;

use crate::{Error, Position, Subscription};

/// How long a topic's counter and log outlive its last publish and its last subscriber.
pub(crate) const TOPIC_TTL: Duration = Duration::from_secs(24 * 60 * 60);

/// Ordered topics whose subscribers know when they may have missed something.
///
/// Once a publish has returned `Ok`, every subscription of its topic yields that message, or a
/// [`Gap`](crate::Event::Gap) later than the publish. All subscribers see one order.
#[async_trait]
pub trait Hub: Send + Sync + 'static {
    /// Publishes any value, as JSON.
    ///
    /// After an error that [is unavailable](Error::is_unavailable) the message may or may not have
    /// been published: repeat the call.
    fn publish(
        &self,
        topic: Topic,
        message: impl Serialize,
    ) -> impl Future<Output = Result<Position, Error>> + Send
    where
        Self: Sized,
    {
        let payload = serde_json::to_vec(&message);
        async move { self.send(topic, payload?.into()).await }
    }

    /// Publishes JSON that is already encoded.
    async fn send(&self, topic: Topic, payload: Bytes) -> Result<Position, Error>;

    /// Subscribes to a topic.
    ///
    /// This fails quickly when the backend is unreachable. Once it has succeeded, the subscription
    /// reconnects by itself for as long as it is kept.
    async fn subscribe(&self, topic: Topic, start: Start) -> Result<Subscription, Error>;
}

#[async_trait]
impl<H: Hub + ?Sized> Hub for Arc<H> {
    async fn send(&self, topic: Topic, payload: Bytes) -> Result<Position, Error> {
        H::send(self, topic, payload).await
    }

    async fn subscribe(&self, topic: Topic, start: Start) -> Result<Subscription, Error> {
        H::subscribe(self, topic, start).await
    }
}

/// The name of one ordered sequence of messages. It may be any text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic(Arc<str>);

impl Topic {
    /// Names a topic of the application's own.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }

    /// Returns the topic on which mcpcast nodes hear each [`Notification`](crate::Notification).
    pub fn notifications() -> Self {
        static TOPIC: LazyLock<Topic> = LazyLock::new(|| Topic::new("notifications"));
        TOPIC.clone()
    }

    /// Returns the name as it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where a subscription begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// With the next message.
    Now,
    /// With the message after this one, or with a `Gap` if the log no longer has it.
    After(Position),
    /// With the oldest message that the log still has.
    Oldest,
}

/// The sizes that a hub allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest message, as JSON: 64 KiB by default.
    pub message_bytes: usize,
    /// The most entries in a topic's log: 10,000 by default. Concurrent publishes may share an
    /// entry.
    pub log_entries: usize,
    /// The most bytes in a topic's log: 8 MiB by default. A replay must fit in the 32 MiB that a
    /// subscription queues, and in Redis's output buffer for a subscriber.
    pub log_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { message_bytes: 64 << 10, log_entries: 10_000, log_bytes: 8 << 20 }
    }
}

impl Limits {
    /// Returns [`Error::TooLarge`] if `payload` exceeds [`message_bytes`](Self::message_bytes). A
    /// backend calls this before it publishes.
    pub fn check_size(&self, payload: &[u8]) -> Result<(), Error> {
        if payload.len() > self.message_bytes {
            return Err(Error::TooLarge { size: payload.len(), limit: self.message_bytes });
        }
        Ok(())
    }
}
