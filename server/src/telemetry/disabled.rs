//! The calls of the `telemetry` feature, for a build without it.
#![expect(clippy::unused_self, reason = "these have the signatures of the real calls")]

use mcpcast_hub::{Change, Message};

use super::{Readings, RequestOutcome};
use crate::protocol::{Request, Revision, TraceField};

pub(crate) struct Telemetry;
pub(crate) struct RequestTimer;
pub(crate) struct FanOut;

impl Telemetry {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn observe(&self, _read: impl Fn() -> Option<Readings>) {}

    pub(crate) fn begin_request(
        &self,
        _: &Request,
        _: Revision,
        _is_declared: bool,
    ) -> RequestTimer {
        RequestTimer
    }

    pub(crate) fn in_publish_span<F: Future>(&self, _: &[TraceField], work: F) -> F {
        work
    }

    pub(crate) fn begin_fan_out(&self, _: &Message) -> FanOut {
        FanOut
    }

    pub(crate) fn cache_read(&self, _result: &'static str) {}

    pub(crate) fn refused(&self, _status: u16) {}
}

impl RequestTimer {
    pub(crate) fn in_span<F: Future + Unpin>(&self, work: F) -> F {
        work
    }

    pub(crate) fn set_outcome(&mut self, _: RequestOutcome) {}
}

impl FanOut {
    pub(crate) fn finish(self, _: &Change, _subscribers: usize) {}
}

pub(crate) fn in_current_span<F: Future>(work: F) -> F {
    work
}
