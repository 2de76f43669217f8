use async_trait::async_trait;
use bytes::Bytes;
use mcpcast::hub::{Error, Hub, Notification, Position, RedisHub, Start, Subscription, Topic};

/// The negative control: a hub that acknowledges one notification in four without sending it.
pub struct LossyHub {
    pub inner: RedisHub,
}

#[async_trait]
impl Hub for LossyHub {
    async fn send(&self, topic: Topic, payload: Bytes) -> Result<Position, Error> {
        if fastrand::u8(..4) == 0 && serde_json::from_slice::<Notification>(&payload).is_ok() {
            return Ok(Position { epoch: 0, sequence: 0 });
        }
        self.inner.send(topic, payload).await
    }

    async fn subscribe(&self, topic: Topic, start: Start) -> Result<Subscription, Error> {
        self.inner.subscribe(topic, start).await
    }
}
