//! Traces and metrics. No URI, subject or tenant is ever a metric's label.
//!
//! With the `telemetry` feature they go to the global OpenTelemetry API, where they cost next to
//! nothing until an SDK is installed. Without it, the same calls do nothing.

#[cfg(not(feature = "telemetry"))]
mod disabled;
#[cfg(feature = "telemetry")]
mod gauges;
#[cfg(feature = "telemetry")]
mod recording;
#[cfg(feature = "telemetry")]
mod request_timer;

#[cfg(not(feature = "telemetry"))]
pub(crate) use disabled::{Telemetry, in_current_span};
#[cfg(feature = "telemetry")]
pub(crate) use recording::{Telemetry, in_current_span};

use crate::protocol::Failure;

/// How a request ended.
#[cfg_attr(not(feature = "telemetry"), expect(dead_code, reason = "nothing records it"))]
pub(crate) enum RequestOutcome {
    Done,
    /// A tool ran, and its result says that it failed.
    ToolError,
    Failed(Failure),
}

/// The figures that are read off the node each time that metrics are collected.
#[cfg_attr(not(feature = "telemetry"), expect(dead_code, reason = "nothing records them"))]
pub(crate) struct Readings {
    pub(crate) streams: usize,
    pub(crate) subscriptions: usize,
    pub(crate) requests: usize,
    pub(crate) cache_bytes: usize,
    pub(crate) is_hub_connected: bool,
    pub(crate) notifications_sent: usize,
    pub(crate) notifications_merged: usize,
    pub(crate) notifications_replayed: usize,
    pub(crate) hub_gaps: usize,
}
