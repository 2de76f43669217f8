use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Returns pauses that start at 20 to 40 ms and double up to `max_delay`. They never run out.
///
/// They have jitter, so that nodes do not retry in step.
pub fn backoff(max_delay: Duration) -> ExponentialBackoff {
    // backon's jitter adds up to 100%, so both bounds are halved. Its own seed is a constant unless
    // its `std` feature is on, which would give every node the same pauses.
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(20))
        .with_max_delay(max_delay / 2)
        .with_jitter()
        .with_jitter_seed(fastrand::u64(..))
        .without_max_times()
        .build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_limit_and_differ_between_callers() {
        let pauses = || backoff(Duration::from_millis(250)).take(100).collect::<Vec<_>>();
        let upper_bounds = [40, 80, 160].into_iter().chain([250; 97]);
        assert_eq!(pauses().len(), 100);
        for (pause, upper) in pauses().into_iter().zip(upper_bounds) {
            // backon computes with floats, so each bound gets a millisecond of slack.
            assert!((upper / 2 - 1..=upper).contains(&pause.as_millis()), "{pause:?}");
        }
        assert_ne!(pauses(), pauses());
    }
}
