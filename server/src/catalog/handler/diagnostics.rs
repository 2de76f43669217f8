//! Compile-time checks with which the attribute macros name a mistake in a handler's signature.
//!
//! A macro passes each handler through a chain like
//! `start().check::<T>().require_schema().pass(..)`. Every check exists twice: as a method of
//! [`Check`] for the types that meet a bound, and as a method of [`Fallback`], which Rust chooses
//! for all other types.
//!
//! The version that stands for a mistake requires a trait that nothing implements, so the compiler
//! prints that trait's message. It also returns a type that cannot be inferred, which keeps the
//! compiler from reporting the same mistake again in terms of the generated code.

#![allow(missing_docs, reason = "the messages say what the checks and their traits are for")]
#![allow(clippy::unused_self, reason = "the receiver's type selects each method")]

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::catalog::{FromContext, IntoContents, IntoPrompt, IntoToolResult};

/// The checks of one type in a handler's signature.
#[derive(Debug)]
pub struct Check<T: ?Sized>(PhantomData<T>);

/// Starts a chain of checks.
pub fn start() -> Check<()> {
    Check(PhantomData)
}

impl<T: ?Sized> Check<T> {
    /// Goes on to the checks of another type.
    pub fn check<Next: ?Sized>(self) -> Check<Next> {
        Check(PhantomData)
    }

    /// Ends a chain of checks, and returns `handler` unchanged.
    pub fn pass<H>(self, handler: H) -> H {
        handler
    }
}

/// Returns `future` unchanged. If it is not `Send`, the compiler points at the value to blame.
pub fn require_send<F: Future + Send>(future: F) -> impl Future<Output = F::Output> + Send {
    future
}

macro_rules! passes_if {
    ($($check:ident: $bound:ident,)*) => {$(
        impl<T: $bound> Check<T> {
            /// Succeeds, since `T` meets the bound.
            pub fn $check(self) -> Self {
                self
            }
        }
    )*};
}
passes_if! {
    require_deserialize: DeserializeOwned,
    require_serialize: Serialize,
    require_schema: JsonSchema,
    require_from_context: FromContext,
    require_state: FromContext,
    require_contents: IntoContents,
    require_tool_result: IntoToolResult,
    require_prompt: IntoPrompt,
}

/// The version of each check for the types that do not meet its bound. It is written out because
/// the compiler would quote a macro's source in every error.
pub trait Fallback<T: ?Sized>: Sized {
    /// Succeeds. It takes a reference so that Rust tries [`RefuseFromContext`] first.
    fn require_not_from_context(&self) -> Check<T> {
        Check(PhantomData)
    }

    fn require_deserialize<Unknown>(self) -> Unknown
    where
        T: ImplementsDeserialize,
    {
        unreachable!()
    }

    fn require_serialize<Unknown>(self) -> Unknown
    where
        T: ImplementsSerialize,
    {
        unreachable!()
    }

    fn require_schema<Unknown>(self) -> Unknown
    where
        T: ImplementsJsonSchema,
    {
        unreachable!()
    }

    fn require_from_context<Unknown>(self) -> Unknown
    where
        T: ImplementsFromContext,
    {
        unreachable!()
    }

    fn require_state<Unknown>(self) -> Unknown
    where
        T: IsState,
    {
        unreachable!()
    }

    fn require_contents<Unknown>(self) -> Unknown
    where
        T: ImplementsIntoContents,
    {
        unreachable!()
    }

    fn require_tool_result<Unknown>(self) -> Unknown
    where
        T: ImplementsIntoToolResult,
    {
        unreachable!()
    }

    fn require_prompt<Unknown>(self) -> Unknown
    where
        T: ImplementsIntoPrompt,
    {
        unreachable!()
    }
}

impl<T: ?Sized> Fallback<T> for Check<T> {}

/// The one check in which the types that meet the bound are the mistake.
pub trait RefuseFromContext<T>: Sized {
    /// Fails, since a client must not choose a value that should come from the server.
    fn require_not_from_context<Unknown>(self) -> Unknown
    where
        T: MarkedAsContext,
    {
        unreachable!()
    }
}

impl<T: FromContext> RefuseFromContext<T> for Check<T> {}

// Nothing implements the traits below. Each one only carries a message.

#[diagnostic::on_unimplemented(
    message = "`{Self}` implements `FromContext`, but here the client would choose its value",
    label = "put `#[context]` before this parameter",
    note = "if the client really should choose it, make it a field of an `Args<T>` struct"
)]
pub trait MarkedAsContext {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be parsed, because it does not implement `Deserialize`",
    label = "the client supplies this value",
    note = "add `#[derive(serde::Deserialize)]` to the type",
    note = "if it is the application's own state, give it to `Builder::state` and take it as \
            `mcpcast::State<{Self}>`"
)]
pub trait ImplementsDeserialize {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent as JSON, because it does not implement `Serialize`",
    label = "the client receives this value",
    note = "add `#[derive(serde::Serialize)]` to the type"
)]
pub trait ImplementsSerialize {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no schema for clients, because it does not implement `JsonSchema`",
    label = "clients are shown this type's schema",
    note = "add `#[derive(schemars::JsonSchema)]` to the type, with version 1 of schemars"
)]
pub trait ImplementsJsonSchema {}

#[diagnostic::on_unimplemented(
    message = "the server cannot supply a `{Self}`, because it does not implement `FromContext`",
    label = "this parameter is not one of the client's arguments or of the URI's variables",
    note = "take mcpcast's `State<T>`, `Caller`, `Context` or `Vars<T>`, or implement the trait",
    note = "only a `#[resource]` handler can take a variable of its URI by name"
)]
pub trait ImplementsFromContext {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a usable `mcpcast::State`",
    label = "expected `mcpcast::State<T>`",
    note = "if this is axum's `State`, import `mcpcast::State` instead",
    note = "the state must be `Clone + Send + Sync`: derive `Clone`, or wrap it in an `Arc`"
)]
pub trait IsState {}

#[diagnostic::on_unimplemented(
    message = "a resource cannot return `{Self}`",
    label = "this does not implement `IntoContents`",
    note = "return a string, bytes or `Contents`, or wrap a serializable value in \
            `mcpcast::Json` (not axum's `Json`)",
    note = "any of these may be in an `Option`, or in a `Result` whose error converts into \
            `mcpcast::Error`"
)]
pub trait ImplementsIntoContents {}

#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "this does not implement `IntoToolResult`",
    note = "return a string, `Content` or `ToolResult`, or wrap a serializable value in \
            `mcpcast::Json` (not axum's `Json`)",
    note = "any of these may be in a `Result` whose error converts into `mcpcast::Error`"
)]
pub trait ImplementsIntoToolResult {}

#[diagnostic::on_unimplemented(
    message = "a prompt cannot return `{Self}`",
    label = "this does not implement `IntoPrompt`",
    note = "return a string, one or several `PromptMessage`s, or a `PromptResult`",
    note = "any of these may be in a `Result` whose error converts into `mcpcast::Error`"
)]
pub trait ImplementsIntoPrompt {}
