//! The task behind a subscription: heartbeats, barrier round trips and reconnection.

use std::{pin::pin, sync::Arc, time::Duration};

use mcpcast_redis::{
    Error,
    backend::{Backoff, Connection},
};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::{
    inbox::Inbox,
    topic::{RedisTopic, Replace},
};
use crate::{Event, Feed, Message, Position, Round, Start, Subscription, recovery::Recovery};

const HEARTBEAT: Duration = Duration::from_secs(1);

/// An answer this late fails the barriers, whose callers have a way round.
const SLOW: Duration = Duration::from_secs(1);

/// An answer this late condemns the link. That costs a gap, which a busy moment should not.
const SILENT: Duration = Duration::from_secs(4);

const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn subscribe(topic: RedisTopic, start: Start) -> Result<Subscription, Error> {
    let (link, head, log) = Link::open(&topic, start).await?;
    let (origin, recovery) = Recovery::open(start, head, log);
    let (feed, subscription) = Subscription::remote(origin);
    let feed = Arc::new(feed);
    link.inbox.go_live(recovery, feed.clone());
    tokio::spawn(Subscriber { topic, feed }.run(link));
    Ok(subscription)
}

struct Link {
    connection: Connection,
    inbox: Arc<Inbox>,
}

impl Link {
    /// Subscribes first and reads the head second, so that nothing falls between them.
    async fn open(
        topic: &RedisTopic,
        start: Start,
    ) -> Result<(Self, Position, Vec<Message>), Error> {
        let inbox = Arc::new(Inbox::new(topic.feed_channel.clone(), topic.limits.message_bytes));
        let sink = inbox.clone();
        let mut connection =
            topic.client.connect_dedicated(topic.key(), move |push| sink.accept(push)).await?;
        let handshake = timeout(SILENT, async {
            connection.subscribe(&topic.feed_channel, topic.client.is_cluster()).await?;
            connection.subscribe(&topic.plain_channel, false).await?;
            topic.head(&mut connection, Replace::Nothing, start).await
        });
        let (head, log) = handshake.await.map_err(|_| connection.timeout_error())??;
        Ok((Self { connection, inbox }, head, log))
    }
}

struct Subscriber {
    topic: RedisTopic,
    feed: Arc<Feed>,
}

/// Why a link was given up.
#[derive(Debug, thiserror::Error)]
enum Lost {
    #[error("the connection or its subscription ended")]
    Closed,
    #[error("another server is the primary")]
    Replaced,
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Subscriber {
    async fn run(self, mut link: Link) {
        let channel = &self.topic.plain_channel;
        while let Err(reason) = self.serve(&mut link).await {
            tracing::warn!(%reason, channel, "the hub lost its link to Redis");
            let Some(mut recovery) = link.inbox.retire() else { return };
            drop(link);
            self.feed.set_reachable(false);
            self.feed.push([Event::Disconnected]);

            let Some((next, head)) = self.reconnect().await else { return };
            tracing::info!(channel, "the hub is connected to Redis again");
            link = next;
            recovery.reconnect(head);
            // Before the gap, so that whoever hears of it finds the barrier working.
            self.feed.set_reachable(true);
            link.inbox.go_live(recovery, self.feed.clone());
        }
    }

    /// Returns `Ok` when the subscription is dropped.
    async fn serve(&self, link: &mut Link) -> Result<(), Lost> {
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let round = tokio::select! {
                biased;
                () = link.inbox.closed.notified() => return Err(Lost::Closed),
                _ = heartbeat.tick() => None,
                round = self.feed.next_round() => match round {
                    None => return Ok(()),
                    round => round,
                },
            };
            if round.is_none()
                && !self.topic.client.is_primary(self.topic.key(), &link.connection).await
            {
                return Err(Lost::Replaced);
            }
            self.round_trip(link, round).await?;
        }
    }

    /// One check of the position: for a barrier round, or else as a heartbeat.
    async fn round_trip(&self, link: &mut Link, mut round: Option<Round>) -> Result<(), Lost> {
        let silent = link.connection.timeout_error();
        let mut check = pin!(self.check(link, round.is_none()));
        if let Ok(result) = timeout(SLOW, &mut check).await {
            result?;
        } else {
            round = None;
            self.feed.set_reachable(false);
            timeout(SILENT - SLOW, check).await.map_err(|_| silent)??;
            self.feed.set_reachable(true);
        }
        if let Some(round) = round {
            self.feed.finish(round);
        }
        Ok(())
    }

    async fn check(&self, link: &mut Link, heartbeat: bool) -> Result<(), Lost> {
        let Link { connection, inbox } = link;
        let state = inbox.with(|recovery| (recovery.probe(), recovery.distrusted()));
        let (probe, distrusted) = state.ok_or(Lost::Closed)?;
        let peeked = if heartbeat { None } else { self.topic.peek(connection).await? };
        let head = match peeked {
            Some(head) => head,
            None => {
                let replace = distrusted.map_or(Replace::Nothing, Replace::Epoch);
                self.topic.head(connection, replace, Start::Now).await?.0
            }
        };
        inbox.with(|recovery| recovery.check(probe, head)).ok_or(Lost::Closed)
    }

    /// Returns `None` when the subscription is dropped.
    async fn reconnect(&self) -> Option<(Link, Position)> {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        while !self.feed.is_closed() {
            sleep(backoff.pause()).await;
            match Link::open(&self.topic, Start::Now).await {
                Ok((link, head, _)) => return Some((link, head)),
                Err(error) => tracing::debug!(%error, "the hub could not reconnect"),
            }
        }
        None
    }
}
