//! Reads as much of a file as a request needs: all of it, or one window of a large text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use mcpcast::Contents;

use super::budget::Reservation;
use super::disk::{OpenFile, ReadError};
use super::version::FileVersion;
use super::{contents, text};

/// A file up to this size is read whole, even for a window. A window of a larger one is charged as
/// much, which also bounds how many threads one caller can keep busy.
const LARGEST_WHOLE: usize = 1 << 20;

/// This much of the start of a large file decides whether it is text.
const SAMPLE_BYTES: u64 = 8 << 10;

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
        if let Some(window) = room.window().filter(|_| opened.size > LARGEST_WHOLE) {
            let mut sample = Vec::new();
            (&opened.file).take(SAMPLE_BYTES).read_to_end(&mut sample)?;
            let encoding = contents::applicable(encoding, path, &sample);
            if text::decode_start(&sample, encoding).is_some() {
                room.grow_without_waiting(LARGEST_WHOLE.min(room.max_bytes()))?;
                let open = || decoded(&opened.file, opened.size, encoding);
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

/// Reads `file` from its start as UTF-8. It stops at `size`, so that every pass over a growing log
/// sees the same lines.
fn decoded(
    mut file: &File,
    size: usize,
    encoding: Option<&'static Encoding>,
) -> io::Result<impl BufRead> {
    file.rewind()?;
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(true);
    Ok(BufReader::with_capacity(BUFFER_BYTES, builder.build(file.take(size as u64))))
}
