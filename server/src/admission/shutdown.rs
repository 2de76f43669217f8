//! How far the node has come in leaving service.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Limits;

/// Streams end over this long at most, so that their clients do not all return in one instant.
const LONGEST_SPREAD: Duration = Duration::from_secs(3);

/// A drain has two stages. First the node fails its readiness probe and serves as usual. Then, once
/// the balancer has had time to notice, it ends its streams.
#[derive(Debug)]
pub(crate) struct Shutdown {
    is_draining: AtomicBool,
    ending_streams: CancellationToken,
    spread: Duration,
    /// How long after the second stage has begun a request may still wait for its client.
    last_wait: Duration,
}

impl Shutdown {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            is_draining: AtomicBool::new(false),
            ending_streams: CancellationToken::new(),
            spread: LONGEST_SPREAD.min(limits.drain / 4),
            last_wait: limits.drain / 4,
        }
    }

    pub(crate) fn begin_draining(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    pub(crate) fn begin_ending_streams(&self) {
        self.ending_streams.cancel();
    }

    /// Resolves when the second stage begins.
    pub(crate) async fn ending_streams(&self) {
        self.ending_streams.cancelled().await;
    }

    /// Resolves when a request must stop waiting for its client, so that there is still time to
    /// send it an error.
    pub(crate) async fn out_of_time(&self) {
        self.ending_streams().await;
        tokio::time::sleep(self.last_wait).await;
    }

    /// The time over which the ends of streams are spread.
    pub(crate) fn spread(&self) -> Duration {
        self.spread
    }
}
