//! Tells the versions of a file apart by its metadata, without reading it.

use std::fs::Metadata;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

/// Identifies one version of a file. Nodes that share a volume compute the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileVersion {
    /// The length in bytes.
    pub size: u64,
    /// A hash of the inode, the length and the timestamps. It leaves out the device, whose number
    /// differs from host to host.
    digest: u64,
    /// Whether the file system seems to keep times only to the second.
    has_coarse_timestamps: bool,
}

impl FileVersion {
    /// Returns the version of the file that `metadata` describes.
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;

        let fields = [
            metadata.ino() as i64,
            metadata.size() as i64,
            metadata.mtime(),
            metadata.mtime_nsec(),
            metadata.ctime(),
            metadata.ctime_nsec(),
        ];
        let digest = xxh3_64(fields.map(i64::to_le_bytes).as_flattened());
        Self { size: metadata.size(), digest, has_coarse_timestamps: metadata.ctime_nsec() == 0 }
    }

    /// Returns the version of the file that `metadata` describes.
    #[cfg(not(unix))]
    pub fn of(metadata: &Metadata) -> Self {
        use std::time::{SystemTime, UNIX_EPOCH};

        let since_epoch = |time: std::io::Result<SystemTime>| {
            time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default()
        };
        let created = since_epoch(metadata.created());
        let modified = since_epoch(metadata.modified());
        let fields = [metadata.len().into(), created.as_nanos(), modified.as_nanos()];
        let digest = xxh3_64(fields.map(u128::to_le_bytes).as_flattened());
        Self { size: metadata.len(), digest, has_coarse_timestamps: modified.subsec_nanos() == 0 }
    }

    /// File times advance in steps, so a second write within this time may not change the version.
    fn timestamp_resolution(self) -> Duration {
        Duration::from_millis(if self.has_coarse_timestamps { 2000 } else { 20 })
    }
}

/// How a file differs from the last time it was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileChange {
    /// The file is new, and has this version.
    Added(FileVersion),
    /// The file now has this version.
    Edited(FileVersion),
    /// The file is gone, and had this version.
    Removed(FileVersion),
    /// The file is as it was at the last scan, but a client read it in another state in between.
    Restored,
}

impl FileChange {
    /// Returns the change from `old` to `new`, if there is one. `None` stands for a missing file.
    pub fn between(old: Option<FileVersion>, new: Option<FileVersion>) -> Option<Self> {
        match (old, new) {
            (None, Some(new)) => Some(Self::Added(new)),
            (Some(old), Some(new)) if old != new => Some(Self::Edited(new)),
            (Some(old), None) => Some(Self::Removed(old)),
            _ => None,
        }
    }

    /// Returns a number that is the same on every node that saw this change, and differs from that
    /// of the change before it. When several nodes announce one change, subscribers hear it once.
    pub fn fingerprint(self) -> Option<u64> {
        match self {
            Self::Added(version) | Self::Edited(version) => Some(version.digest),
            Self::Removed(version) => Some(!version.digest),
            Self::Restored => None,
        }
    }

    /// Returns how long to wait before announcing the change, so that the announcement also covers
    /// a second write that came too soon to change the file's timestamps.
    pub fn announcement_delay(self) -> Duration {
        match self {
            Self::Added(version) | Self::Edited(version) => version.timestamp_resolution(),
            Self::Removed(_) | Self::Restored => Duration::ZERO,
        }
    }
}
