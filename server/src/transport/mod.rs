//! The ways in which messages reach dispatch.

pub(crate) mod http;
mod pulse;
mod serve;
mod signal;
mod socket;
mod stall;
pub(crate) mod stdio;

pub use serve::Serve;
pub use signal::shutdown_signal;
