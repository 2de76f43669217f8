//! Any suitable function as a handler, and the one way in which handlers are run.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, poll};

use super::{Context, FromContext, Needs};
use crate::protocol::{Failure, Fault};
use crate::{Error, Result};

/// An async function or closure with up to twelve arguments, each of them [`FromContext`].
#[diagnostic::on_unimplemented(
    note = "a handler returns a future, and each of its arguments implements `FromContext`",
    note = "`State` and `Json` must be mcpcast's, not axum's"
)]
pub trait Handler<Arguments>: Send + Sync + 'static {
    /// What the function returns, once awaited.
    type Output;
    #[doc(hidden)]
    type Future: Future<Output = Self::Output> + Send + 'static;

    #[doc(hidden)]
    fn call(&self, cx: &Context) -> Result<Self::Future>;

    #[doc(hidden)]
    fn needs(needs: &mut Needs);
}

macro_rules! handlers {
    () => { handlers!(@impl); };
    ($first:ident $($rest:ident)*) => {
        handlers!(@impl $first $($rest)*);
        handlers!($($rest)*);
    };
    (@impl $($argument:ident)*) => {
        #[allow(unused_variables, reason = "a handler may have no arguments")]
        impl<Function, Fut, $($argument: FromContext),*> Handler<($($argument,)*)> for Function
        where
            Function: Fn($($argument),*) -> Fut + Send + Sync + 'static,
            Fut: Future + Send + 'static,
        {
            type Output = Fut::Output;
            type Future = Fut;

            fn call(&self, cx: &Context) -> Result<Fut> {
                Ok(self($($argument::from_context(cx)?),*))
            }

            fn needs(needs: &mut Needs) {
                $($argument::needs(needs);)*
            }
        }
    };
}
handlers!(A B C D E F G H I J K L);

/// A `T`, or a `Result` of one: what a lister, completer or guard returns.
pub trait Outcome<T> {
    /// The value, or the handler's error.
    fn into_result(self) -> Result<T>;
}

impl<T> Outcome<T> for T {
    fn into_result(self) -> Result<T> {
        Ok(self)
    }
}

impl<T, E: Into<Error>> Outcome<T> for Result<T, E> {
    fn into_result(self) -> Result<T> {
        self.map_err(Into::into)
    }
}

type Start<T> = dyn Fn(&Context) -> Result<BoxFuture<'static, Result<T>>> + Send + Sync;

/// A handler whose own types are forgotten.
pub(crate) struct Action<T> {
    start: Box<Start<T>>,
    pub(crate) needs: Box<Needs>,
}

impl<T: 'static> Action<T> {
    pub(crate) fn new<H: Handler<A>, A>(
        handler: H,
        convert: impl Fn(H::Output) -> Result<T> + Copy + Send + Sync + 'static,
    ) -> Self {
        let mut needs = Box::<Needs>::default();
        H::needs(&mut needs);
        Self { start: Box::new(move |cx| Ok(handler.call(cx)?.map(convert).boxed())), needs }
    }

    /// Runs the handler under the limit that all but tools have, and hides what its error hides.
    pub(crate) async fn run(&self, cx: &Context, name: &str) -> Result<T, Failure> {
        let limit = ("resource_timeout", cx.scope.node.limits.resource_timeout);
        self.run_within(cx, name, limit).await?.map_err(|error| error.into_failure(name, cx.uri()))
    }

    /// The outer error says that the handler was stopped: it panicked, ran out of time, or must
    /// wait for a retry that answers its questions.
    pub(crate) async fn run_within(
        &self,
        cx: &Context,
        name: &str,
        (limit, timeout): (&str, Duration),
    ) -> Result<Result<T>, Failure> {
        let mut handler = pin!(AssertUnwindSafe(async { (self.start)(cx)?.await }).catch_unwind());
        let questions = &cx.scope.questions;
        // Most handlers finish at once, and so never pay for a timer.
        let finished = match poll!(&mut handler) {
            Poll::Ready(finished) => finished,
            Poll::Pending => loop {
                tokio::select! {
                    biased;
                    finished = &mut handler => break finished,
                    () = questions.raised() => return Err(Fault::NeedsInput.because("Input required")),
                    () = tokio::time::sleep(timeout) => if !questions.excuse_delay() {
                        tracing::error!(handler = name, ?timeout, "a handler ran out of time");
                        let message = format!("The handler ran out of time: the limit `{limit}` is {timeout:?}");
                        return Err(Fault::Internal.because(message));
                    }
                }
            },
        };
        finished.map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let panic = text.or(panic.downcast_ref::<&str>().copied());
            tracing::error!(handler = name, panic, "a handler panicked");
            Failure::internal()
        })
    }
}

impl<T> fmt::Debug for Action<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Action").finish_non_exhaustive()
    }
}
