//! Doing something to many streams without sending all their clients back in one instant.

use std::time::Duration;

const STEP: Duration = Duration::from_millis(20);

/// This few clients at once do no harm, so a small number of streams is not kept waiting.
const LEAST_PER_STEP: usize = 20;

/// Passes `items` to `act` a few at a time, taking `spread` at most.
pub(super) async fn spread_over<T>(spread: Duration, items: Vec<T>, mut act: impl FnMut(&[T])) {
    let steps = (spread.div_duration_f32(STEP) as usize).max(1);
    let per_step = items.len().div_ceil(steps).max(LEAST_PER_STEP);
    let mut ticks = tokio::time::interval(STEP);
    for some in items.chunks(per_step) {
        ticks.tick().await;
        act(some);
    }
}
