//! Picks the line of a passage to show. It is read from the file, so it is never out of date.

use std::collections::HashSet;
use std::io::{self, BufReader, Read};

use super::passages::{Span, cut_point};
use super::query::Query;
use super::words;
use crate::sources::document::Format;
use crate::sources::text_file::TextFile;

/// A longer line is judged and shown in pieces.
const MAX_PIECE_BYTES: usize = 240;
/// A shorter line says too little, so the text after it is shown too.
const MIN_EXCERPT_BYTES: usize = 100;
const MAX_COLUMN_OFFSET: u64 = 8 << 20;

/// The part of a passage that best matches a query.
#[derive(Debug)]
pub struct Excerpt {
    /// The number of the line that it starts in.
    pub line: u64,
    /// In a long line, a character of it that is shortly before the text.
    pub column: Option<u64>,
    pub text: String,
    /// The share of the query's neighbouring terms that are neighbours in the passage too.
    pub phrase_share: f32,
}

/// A line, or a piece of a long one.
struct Piece<'a> {
    line: u64,
    text: &'a str,
    terms: Vec<String>,
}

impl Excerpt {
    /// Reads the passage at `span`. `worth` has a number for each term of `query`.
    ///
    /// Returns `None` if the passage has no term that is not weak.
    pub fn read(
        file: &TextFile,
        format: Option<Format>,
        span: Span,
        query: &Query,
        worth: &[f32],
    ) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        file.read_from(span.offset)?.take(span.length).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let text = format.map_or(text.clone(), |format| format.visible_text(&text));
        let text = words::without_colours(&text);
        let pieces = pieces(&text, span.line);

        let score = |piece: &Piece<'_>| -> f32 {
            let terms = query.terms.iter().zip(worth);
            let found = terms.filter(|(term, _)| piece.terms.contains(&term.text));
            let total: f32 = found.clone().map(|(_, worth)| worth).sum();
            if found.clone().all(|(term, _)| term.is_weak) { 0.0 } else { total }
        };
        // Of equal lines this takes the first.
        let scores = pieces.iter().map(score).enumerate().rev();
        let best = scores.filter(|(_, score)| *score > 0.0).max_by(|(_, a), (_, b)| a.total_cmp(b));
        let Some((best, _)) = best else { return Ok(None) };
        let line = pieces[best].line;
        Ok(Some(Self {
            line,
            column: if line == span.line { column_at(file, span.offset)? } else { None },
            text: join(&pieces[best..]),
            phrase_share: phrase_share(query, &pieces),
        }))
    }
}

/// Returns the column of the character at `offset`, unless a line starts there. It takes a pass
/// over all the text before, so there is none far into a file.
fn column_at(file: &TextFile, offset: u64) -> io::Result<Option<u64>> {
    if !(1..=MAX_COLUMN_OFFSET).contains(&offset) {
        return Ok(None);
    }
    let mut previous = [0];
    if file.read_from(offset - 1)?.read(&mut previous)? == 0 || previous == *b"\n" {
        return Ok(None);
    }
    let mut column = 1;
    for byte in BufReader::new(file.read_from(0)?.take(offset)).bytes() {
        match byte? {
            b'\n' => column = 1,
            // These continue a character.
            0x80..0xC0 => {}
            _ => column += 1,
        }
    }
    Ok(Some(column))
}

/// Returns the pieces of `text` that have words.
fn pieces(text: &str, first_line: u64) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    for (line, mut rest) in (first_line..).zip(text.lines().map(str::trim)) {
        while !rest.is_empty() {
            let length = rest.as_bytes().get(..MAX_PIECE_BYTES).map_or(rest.len(), cut_point);
            let (text, after) = rest.split_at(length);
            pieces.push(Piece { line, text, terms: words::terms(text) });
            rest = after;
        }
    }
    pieces.retain(|piece| !piece.terms.is_empty());
    pieces
}

/// Returns the first piece, and the next ones while that is short, as one line.
fn join(pieces: &[Piece<'_>]) -> String {
    let mut text = String::new();
    for piece in pieces {
        if text.len() >= MIN_EXCERPT_BYTES {
            break;
        }
        let is_space = |character: char| character.is_whitespace() || character.is_control();
        for word in piece.text.split(is_space).filter(|word| !word.is_empty()) {
            text.extend([word, " "]);
        }
    }
    text.trim_end().to_owned()
}

fn phrase_share(query: &Query, pieces: &[Piece<'_>]) -> f32 {
    let terms: Vec<_> = pieces.iter().flat_map(|piece| &piece.terms).collect();
    let neighbours: HashSet<[&String; 2]> = terms.array_windows().copied().collect();
    let pairs = query.sequence.array_windows();
    let found = pairs.clone().filter(|[first, second]| neighbours.contains(&[first, second]));
    found.count() as f32 / pairs.len().max(1) as f32
}
