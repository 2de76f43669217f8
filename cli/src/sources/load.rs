//! Reads as much of a file as a request needs: all of it, or one window of a large text.

use std::io::{BufReader, Seek};
use std::path::Path;

use encoding_rs::Encoding;
use mcpcast::Contents;

use super::budget::Reservation;
use super::disk::{OpenFile, ReadError};
use super::text_file::{HEAD_BYTES, TextFile};
use super::version::FileVersion;

/// A window is charged as the whole file, up to this size. That also bounds how many threads one
/// caller can keep busy.
const MOST_CHARGED: usize = 1 << 20;

const BUFFER_BYTES: usize = 64 << 10;

pub enum Loaded {
    Whole(Vec<u8>),
    Window(Contents),
}

impl Loaded {
    /// Reads `opened`, whose name is `path`. `encoding` is that of text with no byte-order mark.
    pub fn from_file(
        mut opened: OpenFile,
        room: &mut Reservation,
        path: &Path,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, ReadError> {
        if let Some(window) = room.window().filter(|_| opened.size > HEAD_BYTES) {
            let copy = OpenFile { file: opened.file.try_clone()?, size: opened.size };
            if let Some(text) = TextFile::new(copy, path, encoding)? {
                room.grow_without_waiting(opened.size.min(MOST_CHARGED).min(room.max_bytes()))?;
                let open = || Ok(BufReader::with_capacity(BUFFER_BYTES, text.read_from(0)?));
                return Ok(Self::Window(window.cut(open)?));
            }
            opened.file.rewind()?;
        }
        room.read(opened.file, opened.size).map(Self::Whole)
    }

    /// Adds to `version` what is now known of the contents.
    pub fn complete(&self, version: FileVersion) -> FileVersion {
        match self {
            Self::Whole(bytes) => version.with_contents(bytes),
            Self::Window(_) => version,
        }
    }
}
