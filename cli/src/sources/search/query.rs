//! Turns what a caller typed into terms. A query has no syntax, so none is a mistake.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::words;

/// The rest of a longer query is ignored.
const MAX_QUERY_BYTES: usize = 1024;
const MAX_TERMS: usize = 64;

/// The words that make a question out of a topic.
static STOP_WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let text = "a about an and are as at be by can could do does for from how i if in into is it \
        me my of on or s should so that the there this to was we what when where which who why \
        will with would you your";
    words::terms(text).into_iter().collect()
});

/// The terms to search for.
#[derive(Debug)]
pub struct Query {
    /// Each term once.
    pub terms: Vec<QueryTerm>,
    /// The terms in the order in which they were typed.
    pub sequence: Vec<String>,
    /// The text in lower case, which may be a file's name or path.
    pub as_path: String,
    /// Whether the end of the text was ignored.
    pub is_cut: bool,
}

/// One term of a query.
#[derive(Debug)]
pub struct QueryTerm {
    pub text: String,
    /// Whether it says so little that it counts for less, and finds nothing by itself.
    pub is_weak: bool,
}

impl Query {
    /// Takes about the same time however long `text` is.
    pub fn parse(text: &str) -> Self {
        let start = &text[..text.floor_char_boundary(MAX_QUERY_BYTES)];
        let mut sequence = words::terms(start);
        let is_cut = text.len() > MAX_QUERY_BYTES || sequence.len() > MAX_TERMS;
        sequence.truncate(MAX_TERMS);

        let has_only_stop_words = sequence.iter().all(|term| STOP_WORDS.contains(term));
        let mut terms: Vec<QueryTerm> = Vec::new();
        for text in &sequence {
            if terms.iter().all(|term| term.text != *text) {
                let is_stop_word = STOP_WORDS.contains(text) && !has_only_stop_words;
                let is_half_of_pair = text.starts_with(words::is_unspaced)
                    && sequence.iter().any(|other| other != text && other.contains(text));
                terms.push(QueryTerm {
                    text: text.clone(),
                    is_weak: is_stop_word || is_half_of_pair,
                });
            }
        }
        Self { terms, sequence, as_path: start.trim().to_lowercase(), is_cut }
    }

    /// If the query names the file at `path`, with or without its extension, returns the share of
    /// the two paths that agrees, counted from the end. Otherwise returns 0.
    pub fn path_share(&self, path: &str) -> f32 {
        let path = path.to_lowercase();
        let (typed, own) = (self.as_path.rsplit('/'), path.rsplit('/'));
        let longest = typed.clone().count().max(own.clone().count());
        let agrees = |(typed, own): &(&str, &str)| {
            own.strip_prefix(typed).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        typed.zip(own).take_while(agrees).count() as f32 / longest as f32
    }
}
