//! Handlers: plain functions whose arguments come from the request.

mod ask;
mod boxed;
mod context;
mod declare;
pub mod diagnostics;
mod extract;
mod function;
mod nested;
mod peer;
mod questions;
mod request_state;
mod services;
mod session_state;
mod strings;

pub(crate) use boxed::{BoxedHandler, TimeLimit};
pub use context::Context;
pub(crate) use context::Input;
pub use declare::{Declaration, Declares};
pub use extract::{Args, FromContext, Json, Params, Partial, Requirements, State, Vars};
pub use function::{Handler, IntoResult};
pub(crate) use peer::Peer;
pub(crate) use request_state::{Focus, Outbox, RequestState};
pub(crate) use services::Services;
pub use session_state::SessionState;
