//! `[search]`: the full-text index of the folders.

use std::path::PathBuf;
use std::time::Duration;

use super::QueueLimits;
use super::reader::{Result, Table};

const DEFAULT_MEMORY_BYTES: usize = 256 << 20;
const DEFAULT_DISK_BYTES: usize = 2 << 30;
const DEFAULT_WAIT: Duration = Duration::from_secs(5);
const DEFAULT_QUEUE: QueueLimits =
    QueueLimits { max_requests: 4, max_queued: 1000, timeout: Duration::from_secs(15) };

/// The table `[search]`.
#[derive(Clone, Debug)]
pub struct SearchConfig {
    pub memory_bytes: usize,
    /// Where the index is kept, if not in memory.
    pub directory: Option<PathBuf>,
    pub disk_bytes: usize,
    /// How long a search waits for the index to catch up.
    pub wait: Duration,
    pub queue: QueueLimits,
}

impl SearchConfig {
    pub(super) fn read(mut table: Table<'_>) -> Result<Self> {
        let config = Self {
            memory_bytes: table.get("memory_bytes")?.unwrap_or(DEFAULT_MEMORY_BYTES),
            directory: table.existing_directory("directory")?,
            disk_bytes: table.get("disk_bytes")?.unwrap_or(DEFAULT_DISK_BYTES),
            wait: table.get("wait_ms")?.unwrap_or(DEFAULT_WAIT),
            queue: QueueLimits::read(&mut table, DEFAULT_QUEUE)?,
        };
        table.finish()?;
        Ok(config)
    }
}
