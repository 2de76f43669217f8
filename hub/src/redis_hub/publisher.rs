//! Sends concurrent publishes together, and owns up to writes that a failover may have lost.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use mcpcast_redis::{
    Error,
    backend::{Client, Ticker, Work},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{
    envelope::{self, Version},
    topic::{RedisTopic, Replace},
};
use crate::{Limits, Message, Position, Start, Topic};

/// An envelope is closed at this size, so that no script holds Redis for long.
const ENVELOPE_BYTES: usize = 64 << 10;

/// How long after a write its publisher watches for the primary to be replaced.
const VIGIL: Duration = Duration::from_secs(60 * 60);

type Reply = oneshot::Sender<Result<Position, Error>>;

pub(super) struct Job {
    pub topic: Topic,
    pub message: Message,
    pub reply: Reply,
}

pub(super) struct Publisher {
    client: Client,
    limits: Limits,
    /// When each Redis process last acknowledged a write to each topic.
    written: Mutex<HashMap<(Topic, Arc<str>), Instant>>,
    ticker: Ticker,
}

/// The messages of one envelope, and the callers that wait for their positions.
struct Batch {
    topic: Topic,
    version: Version,
    body: Vec<u8>,
    replies: Vec<Reply>,
}

impl Work for Publisher {
    type Job = Job;

    async fn run(self: Arc<Self>, mut jobs: Vec<Job>) {
        // The sort is stable, so each topic keeps the order of its calls.
        jobs.sort_by(|a, b| a.topic.as_str().cmp(b.topic.as_str()));
        let mut batches: Vec<Batch> = Vec::new();
        for Job { topic, message, reply } in jobs {
            let version = Version::for_message(&topic, &message.payload);
            let has_room = |batch: &Batch| {
                batch.topic == topic
                    && batch.version == version
                    && batch.body.len() < ENVELOPE_BYTES
            };
            if !batches.last().is_some_and(has_room) {
                batches.push(Batch { topic, version, body: Vec::new(), replies: Vec::new() });
            }
            if let Some(batch) = batches.last_mut() {
                envelope::encode(&message, &mut batch.body);
                batch.replies.push(reply);
            }
        }
        join_all(batches.into_iter().map(|batch| self.send(batch))).await;
    }
}

impl Publisher {
    pub fn new(client: Client, limits: Limits) -> Self {
        Self { client, limits, written: Mutex::default(), ticker: Ticker::default() }
    }

    async fn send(self: &Arc<Self>, batch: Batch) {
        let topic = &RedisTopic::new(self.client.clone(), &batch.topic, self.limits);
        let version = batch.version;
        let count = batch.replies.len();
        let body = &batch.body;
        let sent = self.client.run(topic.key(), |mut connection| async move {
            let before = topic.publish(&mut connection, version, count, body).await?;
            Ok((before, connection.run_id().clone()))
        });
        let before = sent.await.map(|(before, process)| {
            if self.client.can_fail_over() {
                self.written.lock().insert((batch.topic, process), Instant::now());
                self.ticker.ensure_started(self, Self::review);
            }
            before
        });
        for (reply, number) in batch.replies.into_iter().zip(1..) {
            // The caller may have stopped waiting.
            let _ = reply.send(before.clone().map(|before| before.plus(number)));
        }
    }

    /// Begins a new epoch on each topic whose primary is not the one that took our writes.
    async fn review(self: Arc<Self>) {
        let written = self.written.lock().clone();
        let this = &self;
        let reviews = written.into_iter().map(|(write, time)| async move {
            let replaced = this.disown(&write.0, &write.1).await;
            if replaced.is_ok_and(|replaced| replaced || time.elapsed() > VIGIL) {
                let mut written = this.written.lock();
                // A write acknowledged meanwhile needs a review of its own.
                if written.get(&write) == Some(&time) {
                    written.remove(&write);
                }
            }
        });
        join_all(reviews).await;
    }

    /// Returns whether `process` has been replaced. It costs no round trip if not.
    async fn disown(&self, topic: &Topic, process: &Arc<str>) -> Result<bool, Error> {
        let topic = &RedisTopic::new(self.client.clone(), topic, self.limits);
        let replaced = self.client.run(topic.key(), |mut connection| async move {
            let replaced = connection.run_id() != process;
            if replaced {
                topic.head(&mut connection, Replace::Any, Start::Now).await?;
            }
            Ok(replaced)
        });
        replaced.await
    }
}
