//! Splits text into the terms that are indexed and searched for.
//!
//! | Text | Terms, before they are stemmed |
//! | --- | --- |
//! | `Café` | `cafe` |
//! | `TaskGroup`, `task_group` | `task`, `group`, `taskgroup` |
//! | `os.path`, `os::path`, `os-path` | `os`, `path`, `os.path` |
//! | `東京都` | `東`, `京`, `東京`, `都`, `京都` |

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use tantivy::tokenizer::{
    AsciiFoldingFilter, LowerCaser, RemoveLongFilter, Stemmer, TextAnalyzer, Token, TokenStream,
    Tokenizer,
};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// This leaves room for a SHA-256 digest in hexadecimal, and drops most of Base64.
const MAX_TERM_BYTES: usize = 80;
/// What may stand between the words of a qualified name.
const JOINERS: [&str; 3] = [".", "::", "-"];

/// Returns the analyzer of every field and of queries.
pub fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(WordTokenizer)
        .filter(RemoveLongFilter::limit(MAX_TERM_BYTES))
        .filter(LowerCaser)
        .filter(AsciiFoldingFilter)
        .filter(Stemmer::default())
        .build()
}

/// Returns the terms of `text`, in order.
pub fn terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    analyzer().token_stream(text).process(&mut |token| terms.push(token.text.clone()));
    terms
}

/// Whether `character` belongs to a script that puts no spaces between words, or between a word and
/// its particles.
pub fn is_unspaced(character: char) -> bool {
    let is_in_script = matches!(character,
        '\u{0E00}'..='\u{0EFF}' // Thai and Lao
        | '\u{1000}'..='\u{109F}' // Myanmar
        | '\u{1780}'..='\u{17FF}' // Khmer
        | '\u{3005}'..='\u{30FF}' // Kana
        | '\u{3400}'..='\u{9FFF}' | '\u{20000}'..='\u{323AF}' // Han
        | '\u{AC00}'..='\u{D7AF}' // Hangul
    );
    is_in_script && (character.is_alphanumeric() || is_combining_mark(character))
}

#[derive(Clone)]
struct WordTokenizer;

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordStream;

    fn token_stream(&mut self, text: &str) -> WordStream {
        WordStream {
            words: split(&without_accents(&without_colours(text))).into_iter(),
            token: Token::default(),
        }
    }
}

struct WordStream {
    words: std::vec::IntoIter<String>,
    token: Token,
}

impl TokenStream for WordStream {
    fn advance(&mut self) -> bool {
        let Some(word) = self.words.next() else { return false };
        self.token.text = word;
        self.token.position = self.token.position.wrapping_add(1);
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

/// Removes the codes with which a log is coloured for a terminal. Each ends in a letter, which
/// would otherwise join the next word.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-Za-z]").expect("the pattern is valid"));
    COLOUR.replace_all(text, "")
}

/// Removes accents in either Unicode form, and replaces ligatures and full-width letters.
fn without_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let is_accent = |character: &char| ('\u{0300}'..='\u{036F}').contains(character);
    text.nfkd().filter(|character| !is_accent(character)).nfc().collect()
}

fn split(mut text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut previous: Option<&str> = None;
    while let Some(start) = text.find(char::is_alphanumeric) {
        let (gap, rest) = text.split_at(start);
        let is_spaced = !rest.starts_with(is_unspaced);
        let continues = if is_spaced { is_in_word } else { is_unspaced };
        let (run, after) = rest.split_at(rest.find(|next| !continues(next)).unwrap_or(rest.len()));
        if is_spaced {
            push_word(run, &mut words);
            if let Some(previous) = previous
                && JOINERS.contains(&gap.trim_end_matches('_'))
            {
                words.push(format!("{previous}.{run}").replace('_', ""));
            }
        } else {
            push_characters_and_pairs(run, &mut words);
        }
        previous = is_spaced.then_some(run);
        text = after;
    }
    words
}

fn is_in_word(character: char) -> bool {
    if character.is_ascii() {
        character.is_ascii_alphanumeric() || character == '_'
    } else {
        (character.is_alphanumeric() || is_combining_mark(character)) && !is_unspaced(character)
    }
}

/// Adds the parts of `word`, and then the whole if it has several.
fn push_word(word: &str, words: &mut Vec<String>) {
    let count_before = words.len();
    for part in word.split('_').filter(|part| !part.is_empty()) {
        let mut start = 0;
        for (at, _) in part.match_indices(char::is_uppercase) {
            if starts_camel_case_part(&part[..at], &part[at..]) {
                words.push(part[start..at].to_owned());
                start = at;
            }
        }
        words.push(part[start..].to_owned());
    }
    if words.len() > count_before + 1 {
        words.push(word.replace('_', ""));
    }
}

/// Whether the capital that `rest` starts with begins a part, as the `S` of `HTTPServer` does but
/// not the `L` of `URLs`.
fn starts_camel_case_part(before: &str, rest: &str) -> bool {
    let starts_word = rest.chars().skip(1).take_while(|next| next.is_lowercase()).nth(1).is_some();
    before.ends_with(char::is_lowercase) || (!before.is_empty() && starts_word)
}

/// With no dictionary to tell where words end, each pair of neighbours stands for a word.
fn push_characters_and_pairs(run: &str, words: &mut Vec<String>) {
    let mut previous = None;
    for character in run.chars() {
        words.push(character.into());
        if let Some(previous) = previous.replace(character) {
            words.push(String::from_iter([previous, character]));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::proptest;

    use super::*;

    #[test]
    fn identifiers_give_their_parts_and_their_whole() {
        for (text, expected) in [
            ("asyncio.TaskGroup", "asyncio task group taskgroup asyncio.taskgroup"),
            ("__task_group__", "task group taskgroup"),
            ("HTTPClient URLs", "http client httpclient url"),
            ("End. Start", "end start"),
            ("用Rust写東京", "用 rust 写 東 写東 京 東京"),
        ] {
            assert_eq!(terms(text).join(" "), expected);
        }
    }

    #[test]
    fn endings_accents_case_and_width_make_no_difference() {
        assert_eq!(terms("Connections CAFÉ Straße Ｗｉｄｅ"), terms("connected cafe strasse wide"));
        assert_eq!(terms("re\u{301}sume\u{301} か\u{3099}"), terms("résumé が"));
    }

    proptest! {
        #[test]
        fn any_text_can_be_split(text in "\\PC*") {
            terms(&text);
        }
    }
}
