//! The three ways in which RFC 8089 lets a URI name a local file.

/// The start of the canonical spelling.
const EMPTY_HOST: &str = "file:///";
const LOCALHOST: &str = "file://localhost/";
const NO_HOST: &str = "file:/";
/// The start of every canonical `file:` URI that has an absolute path.
const ANY_HOST: &str = "file://";

/// Returns the canonical spelling of `uri`, if it has one of the other two.
pub(crate) fn with_empty_host(uri: &str) -> Option<String> {
    let path = match uri.split_at_checked(LOCALHOST.len()) {
        Some((start, path)) if start.eq_ignore_ascii_case(LOCALHOST) => path,
        _ => uri.strip_prefix(NO_HOST).filter(|path| !path.starts_with('/'))?,
    };
    Some(format!("{EMPTY_HOST}{path}"))
}

/// Returns the other spellings of a canonical URI. Only a local file has any.
pub(crate) fn other_spellings(uri: &str) -> Vec<String> {
    let Some(path) = uri.strip_prefix(EMPTY_HOST) else { return Vec::new() };
    let mut spellings = vec![format!("{LOCALHOST}{path}")];
    if !path.starts_with('/') {
        spellings.push(format!("{NO_HOST}{path}"));
    }
    spellings
}

/// If `prefix` ends too early to show whether a file is local, returns a prefix that covers the
/// canonical URIs of both cases.
pub(crate) fn widen_undecided_prefix(prefix: &str) -> Option<&'static str> {
    let is_undecided = (NO_HOST.len()..LOCALHOST.len()).contains(&prefix.len())
        && prefix.eq_ignore_ascii_case(&LOCALHOST[..prefix.len()]);
    is_undecided.then_some(ANY_HOST)
}
