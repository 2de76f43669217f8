//! The task behind a subscription: heartbeats, barrier round trips and reconnection.

use std::{pin::pin, sync::Arc, time::Duration};

use mcpcast_redis::{
    Error,
    backend::{Connection, backoff},
};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::{
    push_handler::PushHandler,
    topic::{BumpEpoch, RedisTopic, TopicState},
};
use crate::{BarrierBatch, Event, EventSender, Position, Start, Subscription, recovery::Recovery};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// Barriers fail if Redis takes this long to answer, since their callers can do without them.
const BARRIER_TIMEOUT: Duration = Duration::from_secs(1);

/// The connection is replaced if Redis takes this long to answer. That causes a gap, so the limit
/// is long enough to outlast a busy moment.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(4);

const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(1);

pub(super) async fn subscribe(topic: RedisTopic, start: Start) -> Result<Subscription, Error> {
    let (pubsub, state) = PubSub::open(&topic, start).await?;
    let recovery = Recovery::new(start, state.head, state.log);
    let (sender, subscription) = Subscription::remote(recovery.origin());
    let sender = Arc::new(sender);
    pubsub.pushes.start_forwarding(recovery, state.head, sender.clone());
    tokio::spawn(Subscriber { topic, sender }.run(pubsub));
    Ok(subscription)
}

/// A connection that is subscribed to a topic's channels.
struct PubSub {
    connection: Connection,
    pushes: Arc<PushHandler>,
}

impl PubSub {
    /// Subscribes first and reads the topic's state second, so that no message falls between them.
    async fn open(topic: &RedisTopic, start: Start) -> Result<(Self, TopicState), Error> {
        let pushes =
            Arc::new(PushHandler::new(topic.envelope_channel.clone(), topic.limits.message_bytes));
        let handler = pushes.clone();
        let mut connection = topic
            .client
            .connect_dedicated(topic.state_key(), move |push| handler.handle(push))
            .await?;
        let handshake = timeout(CONNECTION_TIMEOUT, async {
            connection.subscribe(&topic.envelope_channel, topic.client.shards_channels()).await?;
            connection.subscribe(&topic.plain_channel, false).await?;
            topic.renew(&mut connection, BumpEpoch::No, start).await
        });
        let state = handshake.await.map_err(|_| connection.timeout_error())??;
        Ok((Self { connection, pushes }, state))
    }
}

struct Subscriber {
    topic: RedisTopic,
    sender: Arc<EventSender>,
}

/// Why a connection was given up.
#[derive(Debug, thiserror::Error)]
enum ConnectionLost {
    #[error("the connection or its subscription ended")]
    Closed,
    #[error("another server is the primary")]
    PrimaryChanged,
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Subscriber {
    async fn run(self, mut pubsub: PubSub) {
        let channel = &self.topic.plain_channel;
        while let Err(reason) = self.serve(&mut pubsub).await {
            tracing::warn!(%reason, channel, "the hub lost its link to Redis");
            let Some(mut recovery) = pubsub.pushes.stop() else { return };
            drop(pubsub);
            self.sender.set_reachable(false);
            self.sender.send([Event::Disconnected]);

            let Some((reconnected, head)) = self.reconnect().await else { return };
            tracing::info!(channel, "the hub is connected to Redis again");
            pubsub = reconnected;
            recovery.reconnected(head);
            // This comes before the gap is sent, so that whoever hears of it can use the barrier.
            self.sender.set_reachable(true);
            pubsub.pushes.start_forwarding(recovery, head, self.sender.clone());
        }
    }

    /// Sends heartbeats and answers barriers. Returns `Ok` when the subscription is dropped.
    async fn serve(&self, pubsub: &mut PubSub) -> Result<(), ConnectionLost> {
        let mut heartbeat = interval(HEARTBEAT_INTERVAL);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                () = pubsub.pushes.closed() => return Err(ConnectionLost::Closed),
                _ = heartbeat.tick() => self.heartbeat(pubsub).await?,
                barriers = self.sender.next_barriers() => match barriers {
                    Some(barriers) => self.round_trip(pubsub, Some(barriers)).await?,
                    None => return Ok(()),
                },
            }
        }
    }

    async fn heartbeat(&self, pubsub: &mut PubSub) -> Result<(), ConnectionLost> {
        if !self.topic.client.is_primary(self.topic.state_key(), &pubsub.connection).await {
            return Err(ConnectionLost::PrimaryChanged);
        }
        self.round_trip(pubsub, None).await
    }

    /// Checks the head within the time limits, for `barriers` or else as a heartbeat.
    async fn round_trip(
        &self,
        pubsub: &mut PubSub,
        barriers: Option<BarrierBatch>,
    ) -> Result<(), ConnectionLost> {
        let timeout_error = pubsub.connection.timeout_error();
        let mut check = pin!(self.check_head(pubsub, barriers.is_none()));
        if let Ok(result) = timeout(BARRIER_TIMEOUT, &mut check).await {
            result?;
            if let Some(barriers) = barriers {
                self.sender.complete_barriers(barriers);
            }
        } else {
            // Redis is slow. Barriers fail until it answers, but the connection gets more time.
            drop(barriers);
            self.sender.set_reachable(false);
            timeout(CONNECTION_TIMEOUT - BARRIER_TIMEOUT, check)
                .await
                .map_err(|_| timeout_error)??;
            self.sender.set_reachable(true);
        }
        Ok(())
    }

    /// Compares what has been received with the topic's head. A heartbeat also renews the topic.
    async fn check_head(
        &self,
        pubsub: &mut PubSub,
        is_heartbeat: bool,
    ) -> Result<(), ConnectionLost> {
        let PubSub { connection, pushes } = pubsub;
        let (probe, regressed_epoch) = pushes
            .with_recovery(|recovery| (recovery.probe(), recovery.regressed_epoch()))
            .ok_or(ConnectionLost::Closed)?;
        let head = if !is_heartbeat && let Some(head) = self.topic.read_head(connection).await? {
            head
        } else {
            let bump = regressed_epoch.map_or(BumpEpoch::No, BumpEpoch::IfCurrent);
            self.topic.renew(connection, bump, Start::Now).await?.head
        };
        pushes.wait_for_head(probe, head).await;
        pushes
            .with_recovery(|recovery| recovery.check_head(probe, head))
            .ok_or(ConnectionLost::Closed)
    }

    /// Returns a new connection and the topic's head, or `None` once the subscription is dropped.
    async fn reconnect(&self) -> Option<(PubSub, Position)> {
        for pause in backoff(MAX_RECONNECT_DELAY) {
            if self.sender.is_closed() {
                break;
            }
            sleep(pause).await;
            match PubSub::open(&self.topic, Start::Now).await {
                Ok((pubsub, state)) => return Some((pubsub, state.head)),
                Err(error) => tracing::debug!(%error, "the hub could not reconnect"),
            }
        }
        None
    }
}
