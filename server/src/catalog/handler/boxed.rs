//! A handler with its own types erased, and the one way in which handlers are run.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, poll_fn};

use super::{Context, Handler, Requirements};
use crate::background::panic_message;
use crate::catalog::Result;
use crate::protocol::{Failure, FailureKind};

type Start<T> = dyn Fn(&Context) -> Result<BoxFuture<'static, Result<T>>> + Send + Sync;

/// A handler whose result is converted to `T`.
pub(crate) struct BoxedHandler<T> {
    start: Box<Start<T>>,
    pub(crate) requirements: Box<Requirements>,
}

/// How long a handler may run, and the name of the setting that says so.
#[derive(Clone, Copy)]
pub(crate) struct TimeLimit {
    pub(crate) name: &'static str,
    pub(crate) duration: Duration,
}

impl<T: 'static> BoxedHandler<T> {
    pub(crate) fn new<H: Handler<A>, A>(
        handler: H,
        convert: impl Fn(H::Output) -> Result<T> + Copy + Send + Sync + 'static,
    ) -> Self {
        let mut requirements = Box::<Requirements>::default();
        H::require(&mut requirements);
        let start = move |cx: &Context| Ok(handler.call(cx)?.map(convert).boxed());
        Self { start: Box::new(start), requirements }
    }

    /// Runs the handler within `resource_timeout`, and reduces its error to what the client may
    /// know. `name` is for the log.
    pub(crate) async fn run(&self, cx: &Context, name: &str) -> Result<T, Failure> {
        let duration = cx.request.limits().resource_timeout;
        let limit = TimeLimit { name: "resource_timeout", duration };
        let result = self.run_within(cx, name, limit).await?;
        result.map_err(|error| cx.request.to_client_failure(error, name, cx.uri()))
    }

    /// Gives the handler's own result, or else the reason why it was stopped: it panicked, ran out
    /// of time, or has questions that only a repeat of the request can answer.
    pub(crate) async fn run_within(
        &self,
        cx: &Context,
        name: &str,
        limit: TimeLimit,
    ) -> Result<Result<T>, Failure> {
        let mut handler = pin!(AssertUnwindSafe(self.run_without_limit(cx)).catch_unwind());
        // Most handlers finish at once, and so never pay for a timer.
        let finished = match poll_fn(|task| Poll::Ready(handler.poll_unpin(task))).await {
            Poll::Ready(finished) => finished,
            Poll::Pending => loop {
                tokio::select! {
                    biased;
                    finished = &mut handler => break finished,
                    () = cx.request.needs_another_round() => {
                        return Err(FailureKind::NeedsInput.because("Input required"));
                    }
                    () = tokio::time::sleep(limit.duration) => {
                        if !cx.request.take_waited_for_client() {
                            return Err(out_of_time(name, limit));
                        }
                    }
                }
            },
        };
        finished.map_err(|panic| {
            tracing::error!(handler = name, panic = panic_message(&*panic), "a handler panicked");
            Failure::internal()
        })
    }

    /// Runs the handler with no time limit, and does not catch a panic.
    pub(crate) async fn run_without_limit(&self, cx: &Context) -> Result<T> {
        (self.start)(cx)?.await
    }
}

fn out_of_time(handler: &str, TimeLimit { name, duration }: TimeLimit) -> Failure {
    tracing::error!(handler, timeout = ?duration, "a handler ran out of time");
    let message = format!("The handler ran out of time: the limit `{name}` is {duration:?}");
    FailureKind::Internal.because(message)
}

impl<T> fmt::Debug for BoxedHandler<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxedHandler").finish_non_exhaustive()
    }
}
