//! Tells the versions of a file apart by its metadata and, where it has been read, its contents.

use std::fs::Metadata;
use std::path::Path;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

/// A larger file is not hashed, so that appending to a log stays cheap.
pub const MAX_HASHED_BYTES: usize = 4 << 20;

/// Identifies one version of a file. Nodes that share a volume compute the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileVersion {
    /// The length in bytes.
    pub size: u64,
    /// A hash of the inode, the length and the timestamps. It leaves out the device, whose number
    /// differs from host to host.
    pub digest: u64,
    /// A hash of the contents, if they were read.
    pub contents: Option<u64>,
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
        Self {
            size: metadata.size(),
            digest,
            contents: None,
            has_coarse_timestamps: metadata.ctime_nsec() == 0,
        }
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
        Self {
            size: metadata.len(),
            digest,
            contents: None,
            has_coarse_timestamps: modified.subsec_nanos() == 0,
        }
    }

    /// Returns the version of the file that `path` leads to, if there is one.
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|metadata| Self::of(&metadata))
    }

    /// Adds a hash of `bytes`, which were read after the metadata.
    pub fn with_contents(self, bytes: &[u8]) -> Self {
        Self { contents: (bytes.len() <= MAX_HASHED_BYTES).then(|| xxh3_64(bytes)), ..self }
    }

    /// Whether a reader gets the same from both. Unless both were hashed, the metadata decides.
    fn reads_like(self, other: Self) -> bool {
        match (self.contents, other.contents) {
            (Some(own), Some(others)) => own == others,
            _ => self.digest == other.digest,
        }
    }

    fn fingerprint(self) -> u64 {
        self.digest ^ self.contents.unwrap_or_default()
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
    /// The file now has this version, which gives it another title.
    Retitled(FileVersion),
    /// The file is gone, and had this version.
    Removed(FileVersion),
    /// The file looks as it did at the last scan, but a client may hold other contents.
    Unproven,
}

impl FileChange {
    /// Returns the change from `old` to `new`, if there is one. `None` stands for a missing file.
    pub fn between(old: Option<FileVersion>, new: Option<FileVersion>) -> Option<Self> {
        match (old, new) {
            (None, Some(new)) => Some(Self::Added(new)),
            (Some(old), Some(new)) if !old.reads_like(new) => Some(Self::Edited(new)),
            (Some(old), None) => Some(Self::Removed(old)),
            _ => None,
        }
    }

    /// Returns a number that is the same on every node that saw this change, and differs from that
    /// of the change before it. When several nodes announce one change, subscribers hear it once.
    pub fn fingerprint(self) -> Option<u64> {
        match self {
            Self::Added(version) | Self::Edited(version) | Self::Retitled(version) => {
                Some(version.fingerprint())
            }
            Self::Removed(version) => Some(!version.fingerprint()),
            Self::Unproven => None,
        }
    }

    /// Returns how long to wait before announcing the change, so that the announcement also covers
    /// a second write that came too soon to change the file's timestamps.
    pub fn announcement_delay(self) -> Duration {
        match self {
            Self::Added(version) | Self::Edited(version) | Self::Retitled(version) => {
                version.timestamp_resolution()
            }
            Self::Removed(_) | Self::Unproven => Duration::ZERO,
        }
    }
}
