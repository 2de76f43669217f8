//! Cuts a text of any length into passages of a few paragraphs.

use std::io::{self, BufReader, Read};

use xxhash_rust::xxh3::Xxh3Default;

use crate::sources::text_file::TextFile;

const MAX_PASSAGE_BYTES: usize = 1536;

/// Where a passage is in the text of its file.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// How many bytes of UTF-8 come before it.
    pub offset: u64,
    pub length: u64,
    /// The number of the line that it starts in, from 1.
    pub line: u64,
}

/// A part of a text.
#[derive(Debug)]
pub struct Passage {
    pub text: String,
    pub span: Span,
    /// Whether it ends the text, so that it would change if more were appended.
    pub is_last: bool,
}

/// A place between two passages, from which a file can be read on if it has only grown.
#[derive(Clone, Copy, Debug)]
pub struct Bookmark {
    pub offset: u64,
    line: u64,
    /// A hash of the text before it.
    digest: u64,
}

/// Reads the passages of one file in order.
pub struct Passages {
    text: BufReader<Box<dyn Read + Send>>,
    /// What has been read beyond `offset`.
    ahead: Vec<u8>,
    offset: u64,
    line: u64,
    hasher: Xxh3Default,
}

impl Passages {
    /// Starts at the top of `file`.
    pub fn new(file: &TextFile) -> io::Result<Self> {
        let text = BufReader::new(file.read_from(0)?);
        Ok(Self { text, ahead: Vec::new(), offset: 0, line: 1, hasher: Xxh3Default::new() })
    }

    /// Starts at `bookmark`, or returns `None` if the text before it has changed.
    pub fn resume(file: &TextFile, bookmark: Bookmark) -> io::Result<Option<Self>> {
        let mut passages =
            Self { offset: bookmark.offset, line: bookmark.line, ..Self::new(file)? };
        let mut before = passages.text.by_ref().take(bookmark.offset);
        let mut buffer = vec![0; 64 << 10];
        while let count @ 1.. = before.read(&mut buffer)? {
            passages.hasher.update(&buffer[..count]);
        }
        Ok((passages.hasher.digest() == bookmark.digest).then_some(passages))
    }

    /// Returns the place after the passages that have been read, but before the text's last.
    pub fn bookmark(&self) -> Bookmark {
        Bookmark { offset: self.offset, line: self.line, digest: self.hasher.digest() }
    }

    /// Returns the next passage. The caller stops after the one that is last.
    pub fn read(&mut self) -> io::Result<Passage> {
        let missing = MAX_PASSAGE_BYTES - self.ahead.len();
        self.text.by_ref().take(missing as u64).read_to_end(&mut self.ahead)?;
        let is_last = self.ahead.len() < MAX_PASSAGE_BYTES;
        let length = if is_last { self.ahead.len() } else { cut_point(&self.ahead) };
        let bytes: Vec<u8> = self.ahead.drain(..length).collect();
        let span = Span { offset: self.offset, length: length as u64, line: self.line };
        if !is_last {
            self.hasher.update(&bytes);
            self.offset += span.length;
            self.line += bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        }
        Ok(Passage { text: String::from_utf8_lossy(&bytes).into_owned(), span, is_last })
    }
}

/// Returns the best place in the second half of `text` to end a part: after a paragraph, a line, a
/// word or a character, in that order.
pub fn cut_point(text: &[u8]) -> usize {
    let is_separator = |byte: &u8| byte.is_ascii_punctuation() && !b"_.-:".contains(byte);
    let places: [&dyn Fn(usize) -> bool; 5] = [
        &|at| text[..at].ends_with(b"\n\n") || text[..at].ends_with(b"\n\r\n"),
        &|at| text[at - 1] == b'\n',
        &|at| text[at - 1].is_ascii_whitespace(),
        &|at| is_separator(&text[at - 1]),
        // In UTF-8, only the later bytes of a character start with these two bits.
        &|at| text[at] >> 6 != 0b10,
    ];
    let second_half = text.len() / 2..text.len();
    places.iter().find_map(|fits| second_half.clone().rfind(|&at| fits(at))).unwrap_or(text.len())
}
