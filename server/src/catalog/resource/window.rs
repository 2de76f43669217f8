//! A part of a text, and how to cut it from a source of any size.

use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};

use crate::protocol::{Contents, Meta};

/// The key in `_meta` of the [`Extent`] of contents that are only a part.
const EXTENT_KEY: &str = "mcpcast/extent";

/// Lines after the window are counted only this far, so that a large file starts as fast as any.
const MOST_COUNTED_BYTES: u64 = 16 << 20;

/// The part of a text that is asked for. See [`Context::window`](crate::Context::window).
///
/// ```
/// let last_two = mcpcast::Window { line: -2, column: 1, most_lines: 100, most_characters: 100 };
/// let part = last_two.cut(|| Ok("a\nb\nc\n".as_bytes()))?;
/// assert_eq!(part.as_text(), Some("b\nc\n"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The first line, counted from 1, or from the end if it is negative.
    pub line: i64,
    /// The first character of that line, counted from 1.
    pub column: u64,
    /// The most lines to give.
    pub most_lines: usize,
    /// The most text to give, in UTF-16 code units. Only the first line is ever cut to fit.
    pub most_characters: usize,
}

/// Where the contents that [`Window::cut`] gave lie in the whole text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Extent {
    /// The line on which they begin.
    pub first_line: u64,
    /// The line on which the rest begins.
    pub next_line: u64,
    /// The character of that line at which the rest begins.
    pub next_column: u64,
    /// Whether there is any rest.
    pub has_more: bool,
    /// How many lines the whole text has, if that is known.
    pub total_lines: Option<u64>,
}

impl Extent {
    /// The extent of `contents`, unless they are whole.
    pub fn of(contents: &Contents) -> Option<Self> {
        Self::deserialize(contents.meta.as_ref()?.get(EXTENT_KEY)?).ok()
    }
}

impl Window {
    /// Cuts the window from the UTF-8 text that `open` gives, in memory that does not grow with the
    /// text. A window that counts from the end opens the text twice.
    pub fn cut<R: BufRead>(&self, mut open: impl FnMut() -> io::Result<R>) -> io::Result<Contents> {
        let first_line = match self.line {
            ..0 => (skip_lines(&mut open()?, u64::MAX)? + 1).saturating_add_signed(self.line),
            _ => self.line.unsigned_abs(),
        };
        let first_line = first_line.max(1);
        let first_column = self.column.max(1);
        let mut reader = open()?;
        let lines_before = skip_lines(&mut reader, first_line - 1)?;
        let skipped = skip_characters(&mut reader, first_column - 1)?;

        // No code unit takes more than three bytes, so this is always more than fits.
        let most_bytes = (self.most_characters as u64).saturating_mul(3).saturating_add(4);
        let mut bytes = Vec::new();
        reader.by_ref().take(most_bytes).read_to_end(&mut bytes)?;
        let candidate = String::from_utf8_lossy(&bytes);
        let (text, after) = candidate.split_at(self.fitting_len(&candidate));

        let whole_lines = text.matches('\n').count() as u64;
        let last_piece = text.rsplit('\n').next().unwrap_or_default().chars().count() as u64;
        let mut rest = bytes.as_slice().chain(reader).take(MOST_COUNTED_BYTES);
        let lines_from_here = skip_lines(&mut rest, u64::MAX)?.max(u64::from(skipped > 0));
        let extent = Extent {
            first_line,
            next_line: first_line + whole_lines,
            next_column: last_piece + if whole_lines == 0 { skipped + 1 } else { 1 },
            has_more: !after.is_empty(),
            total_lines: (rest.limit() > 0).then_some(lines_before + lines_from_here),
        };
        let meta = Meta::from_iter([(EXTENT_KEY.to_owned(), serde_json::to_value(extent)?)]);
        let mut contents = Contents::text(text.to_owned());
        contents.meta = Some(meta);
        Ok(contents)
    }

    /// The length of the whole lines of `text` that fit, or else of the part of its first that
    /// does.
    fn fitting_len(&self, text: &str) -> usize {
        let mut units = 0;
        let is_too_much = |&(_, character): &(usize, char)| {
            units += character.len_utf16();
            units > self.most_characters
        };
        let room = text.char_indices().find(is_too_much).map_or(text.len(), |(index, _)| index);
        let mut len = 0;
        for line in text.split_inclusive('\n').take(self.most_lines.max(1)) {
            if len + line.len() > room {
                return if len == 0 { room } else { len };
            }
            len += line.len();
        }
        len
    }
}

/// Skips up to `count` lines, and gives how many there were. The last need not end in a line feed.
fn skip_lines(reader: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let mut skipped = 0;
    while skipped < count && reader.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}

/// Skips up to `count` characters of the current line, and gives how many there were.
fn skip_characters(reader: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let mut skipped = 0;
    loop {
        let buffer = reader.fill_buf()?;
        let stop = buffer.iter().position(|&byte| {
            let begins_character = byte & 0b1100_0000 != 0b1000_0000;
            let is_done = byte == b'\n' || (begins_character && skipped == count);
            skipped += u64::from(begins_character && !is_done);
            is_done
        });
        let len = buffer.len();
        reader.consume(stop.unwrap_or(len));
        if stop.is_some() || len == 0 {
            return Ok(skipped);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use proptest::prelude::*;

    use super::*;

    fn cut(text: &str, window: Window) -> (String, Extent) {
        let part = window.cut(|| Ok(BufReader::with_capacity(3, text.as_bytes()))).unwrap();
        (part.as_text().unwrap().to_owned(), Extent::of(&part).unwrap())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn windows_that_follow_each_other_give_the_whole_text_once(
            text in "[aé語😀\r\n]{0,60}",
            most_lines in 1..4_usize,
            most_characters in 2..12_usize,
        ) {
            let mut window = Window { line: 1, column: 1, most_lines, most_characters };
            let mut joined = String::new();
            loop {
                let (part, extent) = cut(&text, window);
                prop_assert!(part.encode_utf16().count() <= most_characters);
                prop_assert!(part.lines().count() <= most_lines);
                prop_assert_eq!(extent.total_lines, Some(text.lines().count() as u64));
                joined += &part;
                if !extent.has_more {
                    break;
                }
                window.line = extent.next_line.try_into().unwrap();
                window.column = extent.next_column;
            }
            prop_assert_eq!(joined, text);
        }

        #[test]
        fn a_negative_line_counts_from_the_end(text in "[a\n]{0,20}", count in 1..25_usize) {
            let line = -i64::try_from(count).unwrap();
            let window = Window { line, column: 1, most_lines: 99, most_characters: 99 };
            let lines: Vec<_> = text.split_inclusive('\n').collect();
            let skipped = lines.len().saturating_sub(count);
            let (part, extent) = cut(&text, window);
            prop_assert_eq!((part, extent.first_line), (lines[skipped..].concat(), skipped as u64 + 1));
        }
    }
}
