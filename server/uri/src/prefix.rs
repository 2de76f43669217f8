//! Finds the text that the change keys of all of a template's URIs start with.
//!
//! That is not simply the text before the first variable. An optional part may be absent, and a
//! change key sorts the query, so a later parameter can come first. To follow [`change_key`]
//! exactly, this module takes the keys of a few extreme URIs and keeps what they have in common.

use crate::change_key;
use crate::pattern::{Pattern, Token};

/// A value that every variable can take, and that moves a parameter's name later in the order.
const ORDINARY_VALUE: &str = "~";

/// Between them, these values have every effect that a variable can have on the start of a key.
const EXTREME_VALUES: [&str; 7] = [
    ORDINARY_VALUE,
    // These end a parameter's name, so that it sorts as early as it can, and then differ.
    "=0",
    "=1",
    // This adds a parameter with an empty name, which sorts before every other name.
    "&=0",
    // These add nothing, end the parameter, and end the query.
    "",
    "&",
    "#",
];

/// Returns the longest common prefix of the change keys of all URIs that match one of `patterns`.
pub(crate) fn of_change_keys(patterns: &[Pattern]) -> String {
    let mut keys = patterns.iter().flat_map(|pattern| {
        EXTREME_VALUES.map(|value| change_key(&sample_uri(pattern, value)).into_owned())
    });
    let mut prefix = keys.next().unwrap_or_default();
    for key in keys {
        // Keys are ASCII, so any length is a character boundary.
        let shared = prefix.bytes().zip(key.bytes()).take_while(|(a, b)| a == b).count();
        prefix.truncate(shared);
    }
    prefix
}

/// Builds a URI that matches `pattern`, with `value` for each variable that can take it.
fn sample_uri(pattern: &Pattern, value: &str) -> String {
    let mut uri = String::new();
    for token in &pattern.tokens {
        match token {
            Token::Byte(byte) => uri.push(char::from(*byte)),
            Token::Wildcard(wildcard) if wildcard.matches(value) => uri.push_str(value),
            Token::Wildcard(_) => uri.push_str(ORDINARY_VALUE),
        }
    }
    uri
}
