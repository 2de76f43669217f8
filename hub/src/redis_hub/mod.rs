//! The hub on Redis: a script numbers and logs each message, and pub/sub delivers it.

pub(crate) mod envelope;
mod failover;
mod publisher;
mod push_handler;
mod subscriber;
mod topic;

use async_trait::async_trait;
use bytes::Bytes;
use mcpcast_redis::{
    Redis,
    backend::{Batcher, Client},
};
use tokio::sync::oneshot;

use self::{
    publisher::{PublishRequest, Publisher},
    topic::RedisTopic,
};
use crate::{Error, Hub, Limits, Message, Position, Start, Subscription, Topic};

/// A hub shared by every process that uses the same Redis and prefix. Clones are cheap.
///
/// Publishes go over the connection that [`Redis`] shares. Each subscription has one of its own.
#[derive(Clone, Debug)]
pub struct RedisHub {
    client: Client,
    limits: Limits,
    publisher: Batcher<Publisher>,
}

impl RedisHub {
    /// Creates a hub that connects when it is first used.
    pub fn new(redis: Redis) -> Self {
        Self::from_client(Client::new(redis), Limits::default())
    }

    /// Creates a hub for a [`Redis`] URL, and checks that the server answers.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let redis = Redis::new(url)?;
        redis.ping().await?;
        Ok(Self::new(redis))
    }

    /// Replaces the limits. Give every process the same ones.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self::from_client(self.client, limits)
    }

    fn from_client(client: Client, limits: Limits) -> Self {
        Self { publisher: Batcher::new(Publisher::new(client.clone(), limits)), client, limits }
    }
}

#[async_trait]
impl Hub for RedisHub {
    async fn send(&self, topic: Topic, payload: Bytes) -> Result<Position, Error> {
        self.limits.check_size(&payload)?;
        let (reply, position) = oneshot::channel();
        self.publisher.submit(PublishRequest { topic, message: Message::outgoing(payload), reply });
        Ok(position.await.unwrap_or(Err(mcpcast_redis::Error::Abandoned))?)
    }

    async fn subscribe(&self, topic: Topic, start: Start) -> Result<Subscription, Error> {
        let topic = RedisTopic::new(self.client.clone(), &topic, self.limits);
        Ok(subscriber::subscribe(topic, start).await?)
    }
}

impl From<mcpcast_redis::Error> for Error {
    fn from(error: mcpcast_redis::Error) -> Self {
        if error.is_denied() {
            Self::Denied(error.into())
        } else if error.is_unavailable() {
            Self::Unavailable(error.into())
        } else {
            Self::InvalidSetting(error.into())
        }
    }
}
