//! Reads a file of any size as UTF-8, a part at a time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::disk::OpenFile;
use super::mime;

/// How much of a file decides whether it is text, and is searched for its title.
const HEAD_BYTES: usize = 32 << 10;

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
        let unmarked = declared.filter(|_| !mime::is_media(path)).unwrap_or(UTF_8);
        let (encoding, mark_length) = Encoding::for_bom(&bytes).unwrap_or((unmarked, 0));
        let head = decode_start(&bytes[mark_length..], encoding, bytes.len() < HEAD_BYTES);
        let head = head.filter(|head| !head.contains('\0'));
        Ok(head.map(|head| Self { file, size: size as u64, head, encoding, mark_length }))
    }

    /// Returns a reader of the text from `offset`, which counts bytes of UTF-8. It shares the file's
    /// position, so any earlier reader must no longer be used.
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

/// Returns `None` if `bytes` are not valid. Unless they are the whole text, they may end in the
/// middle of a character.
fn decode_start(bytes: &[u8], encoding: &'static Encoding, is_whole: bool) -> Option<String> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len())?);
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, is_whole);
    (result == DecoderResult::InputEmpty).then_some(text)
}
