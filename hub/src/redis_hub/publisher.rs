//! Sends concurrent publishes together, in as few envelopes as possible.

use std::sync::Arc;

use futures_util::future::join_all;
use mcpcast_redis::{
    Error,
    backend::{BatchHandler, Client},
};
use tokio::sync::oneshot;

use super::{
    envelope::{self, Version},
    failover::FailoverWatch,
    topic::RedisTopic,
};
use crate::{Limits, Message, Position, Topic};

/// An envelope of this size takes no more messages, so that no script blocks Redis for long.
const FULL_ENVELOPE_BYTES: usize = 64 << 10;

type Reply = oneshot::Sender<Result<Position, Error>>;

pub(super) struct PublishRequest {
    pub topic: Topic,
    pub message: Message,
    pub reply: Reply,
}

pub(super) struct Publisher {
    client: Client,
    limits: Limits,
    failover_watch: Arc<FailoverWatch>,
}

/// The encoded messages of one envelope, and the callers that wait for their positions.
struct PendingEnvelope {
    topic: Topic,
    version: Version,
    body: Vec<u8>,
    replies: Vec<Reply>,
}

impl BatchHandler for Publisher {
    type Request = PublishRequest;

    async fn handle(self: Arc<Self>, mut requests: Vec<PublishRequest>) {
        // The sort is stable, so each topic keeps the order of its calls.
        requests.sort_by(|a, b| a.topic.as_str().cmp(b.topic.as_str()));
        let mut envelopes: Vec<PendingEnvelope> = Vec::new();
        for PublishRequest { topic, message, reply } in requests {
            let version = Version::for_message(&topic, &message.payload);
            let pending = match envelopes.last_mut() {
                Some(last) if last.accepts(&topic, version) => last,
                _ => envelopes.push_mut(PendingEnvelope::new(topic, version)),
            };
            envelope::encode(&message, &mut pending.body);
            pending.replies.push(reply);
        }
        join_all(envelopes.into_iter().map(|pending| self.send(pending))).await;
    }
}

impl Publisher {
    pub fn new(client: Client, limits: Limits) -> Self {
        let failover_watch = Arc::new(FailoverWatch::new(client.clone(), limits));
        Self { client, limits, failover_watch }
    }

    async fn send(&self, pending: PendingEnvelope) {
        let PendingEnvelope { topic, version, body, replies } = pending;
        let redis_topic = &RedisTopic::new(self.client.clone(), &topic, self.limits);
        let count = replies.len();
        let body = &body;
        let published = self.client.run(redis_topic.state_key(), |mut connection| async move {
            let before = redis_topic.publish(&mut connection, version, count, body).await?;
            Ok((before, connection.run_id().clone()))
        });
        // Sending a reply fails only if its caller has stopped waiting.
        match published.await {
            Ok((before, run_id)) => {
                self.failover_watch.record_write(topic, run_id);
                for (reply, number) in replies.into_iter().zip(1..) {
                    let _ = reply.send(Ok(before.plus(number)));
                }
            }
            Err(error) => {
                for reply in replies {
                    let _ = reply.send(Err(error.clone()));
                }
            }
        }
    }
}

impl PendingEnvelope {
    fn new(topic: Topic, version: Version) -> Self {
        Self { topic, version, body: Vec::new(), replies: Vec::new() }
    }

    fn accepts(&self, topic: &Topic, version: Version) -> bool {
        self.topic == *topic && self.version == version && self.body.len() < FULL_ENVELOPE_BYTES
    }
}
