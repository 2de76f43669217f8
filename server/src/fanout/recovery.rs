//! Getting back in step after the hub or the store has been away, without a stampede.

use std::sync::Arc;
use std::time::Duration;

use mcpcast_redis::backend::backoff;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::index::{Loading, StreamId};
use super::session;
use crate::protocol::{Failure, Fault};
use crate::server::Node;

/// After a gap, subscribers are told over this long at most.
const REFRESH_SPREAD: Duration = Duration::from_secs(3);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const STEP: Duration = Duration::from_millis(20);
/// So few streams are no stampede, and are not kept waiting.
const LEAST_PER_STEP: usize = 20;

/// Tells every stream to read everything again, fetching its session first if it has one.
pub(super) async fn refresh(node: Arc<Node>, mut streams: Vec<StreamId>) {
    // The next gap starts over, so a fixed order could starve the last streams.
    fastrand::shuffle(&mut streams);
    let mut reloads = JoinSet::new();
    paced(streams, REFRESH_SPREAD, |ids| {
        node.fanout.update(|index| {
            for &id in ids {
                match index.loading(id) {
                    Some(loading) => _ = reloads.spawn(reload(node.clone(), loading)),
                    None => index.raise_all(id),
                }
            }
        });
    })
    .await;
    reloads.join_all().await;
}

async fn reload(node: Arc<Node>, loading: Loading) {
    if persist(&node, || session::reload(&node, &loading)).await.is_err() {
        node.fanout.update(|index| index.end(loading.stream));
    }
}

/// Passes `items` to `act` a few at a time, over `spread` at most.
pub(super) async fn paced<T>(items: Vec<T>, spread: Duration, mut act: impl FnMut(&[T])) {
    let steps = (spread.div_duration_f32(STEP) as usize).max(1);
    let mut ticks = tokio::time::interval(STEP);
    for some in items.chunks(items.len().div_ceil(steps).max(LEAST_PER_STEP)) {
        ticks.tick().await;
        act(some);
    }
}

/// Repeats `attempt` while what it needs is unavailable or full, for as long as an outage may last.
pub(crate) async fn persist<T, F>(node: &Node, mut attempt: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let (started, mut backoff) = (Instant::now(), backoff(LONGEST_PAUSE));
    loop {
        match attempt().await {
            Err(failure)
                if matches!(failure.fault(), Fault::Unavailable | Fault::OverQuota)
                    && started.elapsed() < node.limits.hub_outage => {}
            done => return done,
        }
        tokio::time::sleep(backoff.next().unwrap_or_default()).await;
    }
}
