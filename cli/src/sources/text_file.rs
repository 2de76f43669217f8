//! Reads a file of any size as UTF-8, a part at a time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::disk::OpenFile;
use super::{contents, text};

/// How much of a file decides whether it is text, and is searched for its title.
pub const HEAD_BYTES: usize = 32 << 10;

/// An open file that starts as text.
#[derive(Debug)]
pub struct TextFile {
    file: File,
    /// The length when it was opened. Readers stop there, so that they end although the file grows.
    pub size: u64,
    /// The start of its text.
    pub head: String,
    encoding: &'static Encoding,
    /// The length of the byte-order mark.
    mark_length: usize,
}

impl TextFile {
    /// Returns `None` if the file is not text. `declared` is the encoding of text that has no
    /// byte-order mark.
    pub fn new(
        OpenFile { file, size }: OpenFile,
        path: &Path,
        declared: Option<&'static Encoding>,
    ) -> io::Result<Option<Self>> {
        let mut bytes = Vec::with_capacity(size.min(HEAD_BYTES));
        (&file).take(HEAD_BYTES as u64).read_to_end(&mut bytes)?;
        let (encoding, mark_length) =
            text::encoding_of(&bytes, contents::applicable(declared, path, &bytes));
        let head = head_of(&bytes, path, declared);
        Ok(head.map(|head| Self { file, size: size as u64, head, encoding, mark_length }))
    }

    /// Returns a reader of the text from `offset`, which counts bytes of UTF-8. It shares the
    /// file's position, so any earlier reader must no longer be used.
    pub fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let is_utf8 = self.encoding == UTF_8;
        let start = self.mark_length as u64 + if is_utf8 { offset } else { 0 };
        let mut file = self.file.try_clone()?;
        file.seek(SeekFrom::Start(start))?;
        let bytes = file.take(self.size.saturating_sub(start));
        if is_utf8 {
            return Ok(Box::new(bytes));
        }
        let mut text = DecodeReaderBytesBuilder::new().encoding(Some(self.encoding)).build(bytes);
        io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
        Ok(Box::new(text))
    }
}

/// Returns the [`head`](TextFile::head) of the file that starts with `bytes`, if that is text.
pub fn head_of(bytes: &[u8], path: &Path, declared: Option<&'static Encoding>) -> Option<String> {
    let head = &bytes[..bytes.len().min(HEAD_BYTES)];
    let declared = contents::applicable(declared, path, head);
    if head.len() < HEAD_BYTES {
        return text::decode(head, declared);
    }
    // A sparse file or a disk image may go on for gigabytes with no word in it.
    let is_blank = head.iter().all(|&byte| byte == 0);
    text::decode_start(head, declared).filter(|_| !is_blank)
}
