//! Handlers: plain functions whose arguments come from the request.

mod action;
mod ask;
mod context;
mod declare;
pub mod diagnostics;
mod extract;
mod questions;
mod rounds;
mod session_state;
mod strings;

pub(crate) use action::Action;
pub use action::{Handler, Outcome};
pub use context::Context;
pub(crate) use context::{Input, Scope};
pub(crate) use declare::described;
pub use declare::{Declaration, Declares};
pub use extract::{Args, FromContext, Json, Needs, Partial, State, Vars};
pub(crate) use rounds::with_answers;
pub use session_state::SessionState;
