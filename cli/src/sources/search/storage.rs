//! Where the indexes are kept, and how the room there is shared between folders.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use tantivy::Directory;
use tantivy::directory::{MmapDirectory, RamDirectory};

use crate::config::SearchConfig;

/// The memory that is set aside for the writer: its buffer, the text that waits for it, and a merge.
const WRITER_BYTES: u64 = 64 << 20;

/// The place of all of a node's indexes.
#[derive(Debug)]
pub struct Storage {
    /// The most that the indexes may take together.
    pub capacity: u64,
    disk: Option<LockedDirectory>,
}

/// A directory that no other node uses while this one runs.
#[derive(Debug)]
struct LockedDirectory {
    path: PathBuf,
    _lock: File,
}

impl Storage {
    /// Fails if the configured directory cannot be written.
    pub fn open(config: &SearchConfig) -> io::Result<Self> {
        let disk = config.directory.as_deref().map(LockedDirectory::claim).transpose()?;
        let capacity = match disk {
            Some(_) => config.disk_bytes as u64,
            None => (config.memory_bytes as u64).saturating_sub(WRITER_BYTES),
        };
        Ok(Self { capacity, disk })
    }

    /// The setting that limits the capacity.
    pub fn setting(&self) -> &'static str {
        if self.disk.is_some() { "search.disk_bytes" } else { "search.memory_bytes" }
    }

    /// Creates an empty place for the index of the folder with this number.
    pub fn create(&self, folder: usize) -> tantivy::Result<Box<dyn Directory>> {
        let Some(disk) = &self.disk else { return Ok(Box::new(RamDirectory::create())) };
        let path = disk.path.join(folder.to_string());
        fs::create_dir_all(&path)?;
        Ok(Box::new(MmapDirectory::open(path)?))
    }

    /// Returns the room of the folder with this number, given the size of each folder's index.
    ///
    /// Half of the capacity is promised to the folders in equal shares, so that one which grows
    /// cannot crowd out another.
    pub fn room(&self, folder: usize, sizes: &[u64]) -> Room {
        let promised = self.capacity / 2 / sizes.len() as u64;
        let claimed: u64 = sizes.iter().map(|size| promised.max(*size)).sum();
        let by_others = claimed - promised.max(sizes[folder]);
        Room { limit: self.capacity.saturating_sub(by_others).max(promised), used: sizes[folder] }
    }
}

/// How large one folder's index is, and may become.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    limit: u64,
    pub used: u64,
}

impl Room {
    /// Whether more of a file may be indexed. Large files leave a fifth of the room to the others,
    /// so that a growing log does not crowd out the documents beside it.
    pub fn admits(self, is_large: bool) -> bool {
        self.used < if is_large { self.limit / 5 * 4 } else { self.limit }
    }

    /// Whether so much is free that the files which did not fit should be tried again.
    pub fn is_ample(self) -> bool {
        self.used < self.limit / 3 * 2
    }
}

impl LockedDirectory {
    /// Takes the first directory in `parent` that no running node holds, and empties it.
    ///
    /// Its name is hidden, so that no folder serves it.
    fn claim(parent: &Path) -> io::Result<Self> {
        let mut number = 0;
        loop {
            let path = parent.join(format!(".mcpcast-index-{number}"));
            let lock = File::create(path.with_extension("lock"))?;
            match lock.try_lock() {
                Ok(()) => {
                    if path.exists() {
                        fs::remove_dir_all(&path)?;
                    }
                    let mut builder = fs::DirBuilder::new();
                    // The index holds the words of files that other users may not read.
                    #[cfg(unix)]
                    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
                    builder.create(&path)?;
                    return Ok(Self { path, _lock: lock });
                }
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_folder_leaves_another_its_share() {
        let storage = Storage { capacity: 1000, disk: None };
        assert!(storage.room(0, &[749, 0]).admits(false));
        assert!(!storage.room(0, &[749, 0]).admits(true));
        assert!(!storage.room(0, &[750, 0]).admits(false));
        assert!(storage.room(1, &[750, 249]).admits(false));
        assert!(!storage.room(1, &[750, 250]).admits(false));
    }
}
