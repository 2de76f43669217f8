//! Which functions can be handlers.

use super::{Context, FromContext, Requirements};
use crate::catalog::{Error, Result};

/// An async function or closure with up to twelve arguments, each of them [`FromContext`].
#[diagnostic::on_unimplemented(
    note = "a handler is an `async fn` or an async closure",
    note = "each argument implements `FromContext`: take a URI's variables as `Vars<T>`, a tool's \
            arguments as `Args<T>` and a method's parameters as `Params<T>`",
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
    fn require(requirements: &mut Requirements);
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

            fn require(requirements: &mut Requirements) {
                $($argument::require(requirements);)*
            }
        }
    };
}
handlers!(A B C D E F G H I J K L);

/// A `T`, or a `Result` of one: what a lister, a completer, a guard or a hook returns.
pub trait IntoResult<T> {
    /// The value, or the handler's error.
    fn into_result(self) -> Result<T>;
}

impl<T> IntoResult<T> for T {
    fn into_result(self) -> Result<T> {
        Ok(self)
    }
}

impl<T, E: Into<Error>> IntoResult<T> for Result<T, E> {
    fn into_result(self) -> Result<T> {
        self.map_err(Into::into)
    }
}
