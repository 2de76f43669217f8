//! A stream of changes that reconnects by itself, and reports what it may have missed.

use std::collections::VecDeque;
use std::fmt;
use std::iter::Peekable;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout_at};

use super::rpc::RpcClient;
use super::settings::Settings;
use super::subscription::{Replay, Subscription};
use super::{Change, ClientError, Event, Interest, Result};

const MAX_DELAY: Duration = Duration::from_secs(5);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(MAX_DELAY)
    .without_max_times();
/// The most that a server's `Retry-After` or `retry` can add to a delay.
const MAX_REQUESTED_DELAY: Duration = Duration::from_secs(60);
/// How long a server has to replay changes, before the rest are reported as possibly missed.
const REPLAY_WAIT: Duration = Duration::from_millis(500);

/// A subscription that survives its stream, its session and its server's restarts.
///
/// Every change after [`Client::listen`](super::Client::listen) returned is followed by an
/// [`Event::Changed`] or an [`Event::MayHaveChanged`]. It works only while [`next`](Self::next) is
/// awaited. On the session revisions it has a session of its own.
pub struct Listener {
    /// The wait for the next event is stored here, so that a cancelled `next` loses nothing.
    next_event: BoxFuture<'static, (ListenerState, Result<Event>)>,
    rpc: Arc<RpcClient>,
    refused: Arc<[String]>,
}

impl Listener {
    pub(super) async fn start(settings: Settings, wanted: Interest) -> Result<Self> {
        let subscription = Subscription::open(&settings, &wanted).await?;
        Ok(Self::from_state(ListenerState {
            refused: wanted.uris_missing_from(&subscription.accepted).into(),
            settings,
            wanted,
            subscription,
            connected_at: Some(Instant::now()),
            delays: BACKOFF.build().peekable(),
            queued: VecDeque::new(),
            maybe_missed: Vec::new(),
        }))
    }

    fn from_state(mut state: ListenerState) -> Self {
        Self {
            rpc: state.subscription.rpc.clone(),
            refused: state.refused.clone(),
            next_event: Box::pin(async move {
                let event = state.next_event().await;
                (state, event)
            }),
        }
    }

    /// The URIs that the server refused when the listener last subscribed.
    pub fn refused(&self) -> &[String] {
        &self.refused
    }

    /// Waits for the next event. It is safe to cancel.
    ///
    /// It fails only when trying again would not help, as when the token has expired.
    pub async fn next(&mut self) -> Result<Event> {
        let (state, event) = self.next_event.as_mut().await;
        *self = Self::from_state(state);
        event
    }

    /// Ends the stream and its session.
    pub async fn close(self) -> Result<()> {
        drop(self.next_event);
        self.rpc.close().await
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("refused", &self.refused).finish_non_exhaustive()
    }
}

struct ListenerState {
    settings: Settings,
    wanted: Interest,
    refused: Arc<[String]>,
    subscription: Subscription,
    /// When the stream was opened, or `None` if it has been lost.
    connected_at: Option<Instant>,
    /// The delay before each coming attempt to reconnect, without jitter.
    delays: Peekable<ExponentialBackoff>,
    queued: VecDeque<Event>,
    /// What may have changed while the stream was lost, and has not been replayed yet.
    maybe_missed: Vec<Change>,
}

impl ListenerState {
    async fn next_event(&mut self) -> Result<Event> {
        if let Some(event) = self.queued.pop_front() {
            return Ok(event);
        }
        if self.subscription.accepted.is_empty() {
            return Err(ClientError::NothingToHear);
        }
        let Some(connected_at) = self.connected_at else {
            self.reconnect().await?;
            return Ok(Event::Reconnected);
        };
        let next = if self.maybe_missed.is_empty() {
            self.subscription.next().await
        } else if let Ok(next) =
            timeout_at(connected_at + REPLAY_WAIT, self.subscription.next()).await
        {
            next
        } else {
            let first = self.maybe_missed.remove(0);
            self.report_maybe_missed();
            return Ok(Event::MayHaveChanged(first));
        };
        match next {
            Ok(change) => {
                self.maybe_missed.retain(|missed| *missed != change);
                Ok(Event::Changed(change))
            }
            Err(error) => {
                self.report_maybe_missed();
                // The delays start over only after a stream that lasted. Otherwise a server that
                // drops each stream at once would be retried in a tight loop.
                if self.delays.peek().is_none_or(|delay| connected_at.elapsed() > *delay) {
                    self.delays = BACKOFF.build().peekable();
                }
                self.connected_at = None;
                Ok(Event::Disconnected(error))
            }
        }
    }

    fn report_maybe_missed(&mut self) {
        self.queued.extend(self.maybe_missed.drain(..).map(Event::MayHaveChanged));
    }

    async fn reconnect(&mut self) -> Result<()> {
        let mut requested_delay = self.subscription.retry_delay();
        loop {
            self.back_off(requested_delay).await;
            match self.try_reconnect().await {
                Ok(()) => {
                    self.connected_at = Some(Instant::now());
                    return Ok(());
                }
                Err(ClientError::Unavailable { retry_after, .. }) => requested_delay = retry_after,
                Err(error) if error.is_transient() => requested_delay = None,
                Err(error) => return Err(error),
            }
        }
    }

    /// Waits for as long as the server asked, and then for between half and all of the next delay.
    async fn back_off(&mut self, requested_delay: Option<Duration>) {
        let delay = self.delays.next().unwrap_or(MAX_DELAY);
        // Without its `std` feature, backon would give every client the same jitter.
        let jittered = delay.mul_f64(0.5 + fastrand::f64() / 2.0);
        sleep(requested_delay.unwrap_or_default().min(MAX_REQUESTED_DELAY) + jittered).await;
    }

    /// Opens a stream again, and notes what may have been missed.
    async fn try_reconnect(&mut self) -> Result<()> {
        if self.subscription.has_live_session() {
            match self.subscription.resume().await {
                Ok(Replay::Certain) => return Ok(()),
                Ok(replay) => {
                    self.maybe_missed = self.subscription.accepted.changes().collect();
                    if replay == Replay::Impossible {
                        self.report_maybe_missed();
                    }
                    return Ok(());
                }
                Err(error) if error.is_transient() && self.subscription.has_live_session() => {
                    return Err(error);
                }
                // The old session cannot be resumed, but a new one may still work.
                Err(_) => {}
            }
        }
        let replacement = Subscription::open(&self.settings, &self.wanted).await?;
        for uri in self.subscription.accepted.uris_missing_from(&replacement.accepted) {
            self.queued.push_back(Event::Refused(uri));
        }
        self.refused = self.wanted.uris_missing_from(&replacement.accepted).into();
        self.subscription = replacement;
        self.queued.extend(self.subscription.accepted.changes().map(Event::MayHaveChanged));
        Ok(())
    }
}
