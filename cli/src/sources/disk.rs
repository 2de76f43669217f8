//! Reads a file with a limit on its size, without blocking on a pipe or following a stray link.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Nothing is there, or something that is not a regular file.
    #[error("no such file")]
    NotFound,
    /// The file has at least `size` bytes, which is more than `limit`.
    #[error("the file is larger than {limit} bytes")]
    TooLarge { size: usize, limit: usize },
    /// Any other error from the operating system.
    #[error(transparent)]
    Io(io::Error),
}

impl ReadError {
    /// Whether the process ran out of file descriptors or memory, which says nothing of the file.
    pub fn is_shortage(&self) -> bool {
        let Self::Io(error) = self else { return false };
        #[cfg(unix)]
        {
            use rustix::io::Errno;
            if matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE)) {
                return true;
            }
        }
        error.kind() == io::ErrorKind::OutOfMemory
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
        match error.kind() {
            NotFound | NotADirectory | InvalidFilename | InvalidInput => Self::NotFound,
            _ => Self::Io(error),
        }
    }
}

/// Reads the regular file at `path`, following links.
pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>, ReadError> {
    OpenFile::at(path)?.read(limit)
}

/// A regular file, with the size that it had when it was opened.
pub struct OpenFile {
    pub file: File,
    pub size: usize,
}

impl OpenFile {
    /// Opens the file at `path`, following links.
    pub fn at(path: &Path) -> Result<Self, ReadError> {
        if !path.metadata()?.is_file() {
            return Err(ReadError::NotFound);
        }
        Self::beneath(path, Path::new(""))
    }

    /// Opens the file at `base/rest`, following no symbolic link in `rest`.
    ///
    /// It fails if someone replaces part of `rest` with a link after the caller has checked it.
    pub fn beneath(base: &Path, rest: &Path) -> Result<Self, ReadError> {
        let file = open(base, rest)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(ReadError::NotFound);
        }
        Ok(Self { file, size: usize::try_from(metadata.len()).unwrap_or(usize::MAX) })
    }

    /// Reads the whole file, unless it has more than `limit` bytes.
    pub fn read(self, limit: usize) -> Result<Vec<u8>, ReadError> {
        let Self { file, size } = self;
        if size > limit {
            return Err(ReadError::TooLarge { size, limit });
        }
        let mut bytes = Vec::with_capacity(size);
        // The file may grow while it is read.
        file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        if bytes.len() > limit {
            Err(ReadError::TooLarge { size: bytes.len(), limit })
        } else {
            Ok(bytes)
        }
    }
}

#[cfg(unix)]
fn open(base: &Path, rest: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    // Without NONBLOCK, opening a named pipe waits for a writer.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    let mut opened = rustix::fs::open(base, flags, Mode::empty())?;
    for name in rest {
        opened = rustix::fs::openat(&opened, name, flags | OFlags::NOFOLLOW, Mode::empty())?;
    }
    Ok(opened.into())
}

#[cfg(not(unix))]
fn open(base: &Path, rest: &Path) -> io::Result<File> {
    File::open(base.iter().chain(rest).collect::<std::path::PathBuf>())
}
