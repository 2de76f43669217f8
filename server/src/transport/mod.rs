//! The ways in which messages reach dispatch and get back: HTTP, HTTP+SSE and stdio.

mod activity;
mod drain;
mod framing;
pub(crate) mod http;
mod notifications;
mod serve;
mod signal;
mod socket;
mod stall;
mod stdio;

use std::sync::Arc;

pub(crate) use drain::Drain;
pub use serve::Serve;
pub use signal::shutdown_signal;
pub(crate) use stdio::serve_lines;

use crate::admission::{Admission, Limits};
use crate::dispatch::Dispatcher;
use crate::sessions::Sessions;

/// What every transport needs in order to serve MCP.
#[derive(Clone)]
pub(crate) struct McpService {
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) admission: Arc<Admission>,
    pub(crate) limits: Arc<Limits>,
}
