//! Work that runs apart from any request.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures_util::FutureExt;

/// The longest pause between two attempts at something that has failed.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Pauses that double up to about `longest` and never run out. They are jittered, so that nodes do
/// not retry in step.
pub(crate) fn backoff(longest: Duration) -> ExponentialBuilder {
    // The jitter adds up to as much again.
    let longest_before_jitter = longest / 2;
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(20).min(longest_before_jitter))
        .with_max_delay(longest_before_jitter)
        .with_jitter()
        .with_jitter_seed(fastrand::u64(..))
        .without_max_times()
}

/// Runs the future that `start` gives until it succeeds, starting it again after each error or
/// panic. Failures are logged under `name`.
pub(crate) async fn restart_on_failure<Task, E>(name: &str, start: impl Fn() -> Task)
where
    Task: Future<Output = Result<(), E>>,
    E: Display,
{
    let attempt = || async {
        match AssertUnwindSafe(async { start().await }).catch_unwind().await {
            Ok(result) => result.map_err(|error| format!("{error:#}")),
            Err(panic) => Err(format!("it panicked: {}", panic_message(&*panic))),
        }
    };
    let log_failure = |error: &String, _pause| {
        tracing::error!(task = name, error, "a background task failed, and will start again");
    };
    let retried = attempt.retry(backoff(5 * LONGEST_PAUSE)).sleep(tokio::time::sleep);
    retried.notify(log_failure).await.ok();
}

/// The text that a caught panic was given.
pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    match panic.downcast_ref::<String>() {
        Some(message) => message,
        None => panic.downcast_ref::<&str>().copied().unwrap_or("(no message)"),
    }
}

/// Spawns `work` from a destructor. It does nothing if the runtime has been dropped too.
pub(crate) fn spawn_from_drop(work: impl Future<Output: Send> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(work);
    }
}
