//! What has changed since a checkpoint, for handlers that wait for it or keep an index.

use std::fmt;
use std::pin::pin;
use std::str::FromStr;
use std::time::Duration;

use futures_util::StreamExt;
use mcpcast_hub::{InvalidPosition, Position, Topic};

use super::services::unusable;
use super::{Dispatcher, Listen, NodeHandle, Reply};
use crate::catalog::{Context, Error, Result};
use crate::protocol::names::method;
use crate::protocol::{Call, Filter};
use crate::subscriptions::{ChangeStream, MARK, Target, Update};

/// A moment in the history of changes, which means the same on every node. It is written and parsed
/// as a short token. The default is before anything that a node remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint(Position);

impl Checkpoint {
    /// A checkpoint that is no later than either.
    #[must_use]
    pub fn earlier(self, other: Self) -> Self {
        if self.0.epoch != other.0.epoch {
            Self::default()
        } else if self.0.follows(other.0) {
            other
        } else {
            self
        }
    }
}

impl Default for Checkpoint {
    fn default() -> Self {
        Self(Position { epoch: 0, sequence: 0 })
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Checkpoint {
    type Err = InvalidPosition;

    fn from_str(text: &str) -> Result<Self, InvalidPosition> {
        text.parse().map(Self)
    }
}

/// What [`NodeHandle::changes_since`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Announced {
    /// The URIs as they were published, perhaps with repeats. `None` if any may have changed.
    pub uris: Option<Vec<String>>,
    /// What to ask with the next time.
    pub checkpoint: Checkpoint,
}

/// What [`Context::wait_for_changes`] gives. The request counts as a stream until it is dropped.
#[derive(Debug)]
pub struct Changes {
    /// The URIs that changed. A prefix stands for any of those beneath it.
    pub uris: Vec<String>,
    /// False if the node has missed or forgotten something, so that they only may have changed.
    pub is_certain: bool,
    /// Whether the wait was cut short, as when the node drains. The caller should wait again.
    pub was_interrupted: bool,
    /// No change up to here is left out.
    pub checkpoint: Checkpoint,
    stream: ChangeStream,
}

impl NodeHandle {
    /// The present moment. Contents that are read after it are at least as new. While the hub is
    /// away it is the last moment that this node knows of.
    pub async fn checkpoint(&self) -> Checkpoint {
        self.catch_up().await.ok();
        Checkpoint(self.subscriptions.position())
    }

    /// The URIs starting with `prefix` that were announced to anyone after `since`, up to now. No
    /// caller's rights are checked. Use it to bring an index up to date before a search.
    pub async fn changes_since(
        &self,
        prefix: &str,
        since: Option<Checkpoint>,
    ) -> Result<Announced> {
        self.catch_up().await?;
        let (uris, now) = self.subscriptions.changed_beneath(prefix, since.unwrap_or_default().0);
        Ok(Announced { uris, checkpoint: Checkpoint(now) })
    }

    /// Applies all that has been published. A plain `PUBLISH` has no position, so no checkpoint
    /// would be after it until the next logged message. This supplies one.
    async fn catch_up(&self) -> Result<()> {
        self.subscriptions.pass_barrier().await?;
        if self.subscriptions.has_unlogged_change() {
            self.hub().send(Topic::notifications(), MARK.into()).await?;
            self.subscriptions.pass_barrier().await?;
        }
        Ok(())
    }
}

impl Context {
    /// Waits until one of `uris` has changed after `since`, or for `timeout`. A URI that ends in
    /// `/` also stands for those beneath it.
    ///
    /// It passes through the middleware and the access checks as a `subscriptions/listen`, and
    /// fails if any of `uris` is refused. From then on the request counts as a stream, and no
    /// longer as a request in flight.
    pub async fn wait_for_changes(
        &self,
        uris: Vec<String>,
        since: Checkpoint,
        timeout: Duration,
    ) -> Result<Changes> {
        let dispatcher = Dispatcher::of(&self.request);
        let (node, subscriptions) = (&dispatcher.parts.node, &dispatcher.parts.subscriptions);
        let gaps = subscriptions.statistics().gaps;
        let stream = Box::pin(self.listen(uris)).await?;
        let remembers = subscriptions.resume(stream.id(), since.0);
        self.request.begin_waiting();

        let mut changes = Changes {
            uris: Vec::new(),
            is_certain: true,
            was_interrupted: false,
            checkpoint: since,
            stream,
        };
        let mut time_is_up = pin!(tokio::time::sleep(timeout));
        while changes.uris.is_empty() && !changes.was_interrupted {
            tokio::select! {
                update = changes.stream.next() => changes.add(update),
                () = &mut time_is_up => break,
            }
        }
        // Saying that nothing has changed takes proof that this node has heard everything.
        let caught_up = Box::pin(node.catch_up()).await;
        let had_gap = subscriptions.statistics().gaps != gaps;
        if had_gap {
            // Streams are told of a gap a few at a time, and this one cannot wait for its turn.
            subscriptions.resume(changes.stream.id(), changes.checkpoint.0);
        }
        changes.add_all_owed().await;
        if changes.uris.is_empty() && !changes.was_interrupted {
            caught_up?;
        }
        changes.is_certain = remembers && !had_gap;
        Ok(changes)
    }

    async fn listen(&self, uris: Vec<String>) -> Result<ChangeStream> {
        let mut request = self.request.nested()?;
        request.peer.accepts_streams = true;
        let filter = Filter { resource_subscriptions: Some(uris.clone()), ..Filter::default() };
        let method = method::SUBSCRIPTIONS_LISTEN.into();
        let dispatcher = Dispatcher::of(&self.request);
        let Listen { granted, changes } =
            match dispatcher.run(&request.into(), method, Ok(Call::Listen(filter))).await? {
                Reply::Stream(stream) => {
                    stream.into_listen().ok_or("a wait needs the server's stream")?
                }
                other => return Err(unusable(&other).into()),
            };
        let granted = granted.resource_subscriptions.unwrap_or_default();
        let granted: Vec<_> = granted.iter().map(|uri| mcpcast_uri::canonical(uri)).collect();
        match uris.iter().find(|uri| !granted.contains(&mcpcast_uri::canonical(uri))) {
            Some(refused) => Err(Error::message(format!("Resource not found: {refused:.500}"))),
            None => Ok(changes),
        }
    }
}

impl Changes {
    fn add(&mut self, update: Option<Update>) {
        match update {
            None => self.was_interrupted = true,
            Some(Update::KeepAlive) => {}
            Some(Update::Changes { targets, position }) => {
                for uri in targets.iter().filter_map(Target::uri) {
                    if !self.uris.iter().any(|known| **known == **uri) {
                        self.uris.push(uri.to_string());
                    }
                }
                self.checkpoint = position.map_or(self.checkpoint, Checkpoint);
            }
        }
    }

    /// Adds what the stream has now, without waiting for more.
    async fn add_all_owed(&mut self) {
        self.stream.ask_for_update();
        let mut update = self.stream.next().await;
        while matches!(update, Some(Update::KeepAlive)) {
            update = self.stream.next().await;
        }
        self.add(update);
    }
}
