//! The keys that limit the requests to an upstream, or to the search index.

use std::time::Duration;

use super::reader::{Result, Table};
use super::value::Positive;

/// How many requests run at once on a node, and how the others wait.
#[derive(Clone, Copy, Debug)]
pub struct QueueLimits {
    pub max_requests: usize,
    pub max_queued: usize,
    pub timeout: Duration,
}

impl QueueLimits {
    pub(super) fn read(table: &mut Table<'_>, defaults: Self) -> Result<Self> {
        let max_requests = table.get("max_requests")?;
        let max_queued = table.get("max_queued")?;
        let timeout = table.get("queue_timeout_ms")?;
        Ok(Self {
            max_requests: max_requests.map_or(defaults.max_requests, |Positive(count)| count),
            max_queued: max_queued.unwrap_or(defaults.max_queued),
            timeout: timeout.map_or(defaults.timeout, |Positive(time)| time),
        })
    }
}
