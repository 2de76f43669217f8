//! Finds the text that the change keys of many URIs start with.

use std::borrow::Cow;

use crate::normalize::canonical_escapes;
use crate::pattern::{Pattern, Token};
use crate::{change_key, local_file};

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

/// Returns text that starts the change key of every URI that starts with `prefix`.
///
/// Normalizing a whole URI may reorder its query, turn `%2F` into `/`, or decode an escape of which
/// the prefix has only a part. So the prefix is cut short before any of those, and reaches more
/// URIs rather than fewer.
pub fn prefix_key(prefix: &str) -> Cow<'_, str> {
    let partial_escape = prefix.rfind('%').filter(|at| prefix.len() - at < "%00".len());
    let uncertain = ["?", "%2F", "%2f"].into_iter().filter_map(|part| prefix.find(part));
    let certain = &prefix[..uncertain.chain(partial_escape).min().unwrap_or(prefix.len())];
    match local_file::widen_undecided_prefix(&canonical_escapes(certain)) {
        Some(wider) => wider.into(),
        None => change_key(certain),
    }
}

/// Returns the longest common prefix of the change keys of all URIs that match one of `patterns`.
///
/// That is not simply the text before the first variable. An optional part may be absent, and a
/// change key sorts the query, so a later parameter can come first. To follow [`change_key`]
/// exactly, this takes the keys of a few extreme URIs and keeps what they have in common.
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
    local_file::widen_undecided_prefix(&prefix).map_or(prefix, String::from)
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
