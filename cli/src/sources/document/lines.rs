//! The headings of reStructuredText, `AsciiDoc` and plain text, which show in the shape of lines.

use std::sync::LazyLock;

use regex::Regex;

/// Matches the name of a role, as in `` :mod:`os` ``, and the marks around code and strong text.
static INLINE_MARKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(:[a-z:]+:)?`[~!]?|\*\*").expect("the pattern is valid"));

/// An underline this long counts even if its heading is longer, as it does for docutils.
const LONG_UNDERLINE: usize = 4;

/// Returns each line that starts a paragraph and is underlined with punctuation.
pub fn underlined_headings(text: &str) -> Vec<String> {
    let lines: Vec<_> = [""].into_iter().chain(text.lines().map(str::trim_end)).collect();
    let mut headings = Vec::new();
    for &[above, line, below] in lines.array_windows() {
        let starts_paragraph = is_rule(above) || (above.is_empty() && !line.starts_with(' '));
        let is_underlined = is_rule(below) && below.len() >= line.len().min(LONG_UNDERLINE);
        if starts_paragraph && is_underlined && line.contains(char::is_alphanumeric) {
            headings.push(without_markup(line));
        }
    }
    headings
}

/// Returns the lines that start with equals signs, or else those that are underlined.
pub fn asciidoc_headings(text: &str) -> Vec<String> {
    let marked = text.lines().filter(|line| line.starts_with('='));
    let titles = marked.filter_map(|line| line.trim_start_matches('=').strip_prefix(' '));
    let headings: Vec<_> = titles.map(without_markup).collect();
    if headings.is_empty() { underlined_headings(text) } else { headings }
}

/// Whether `line` is one punctuation mark, repeated.
fn is_rule(line: &str) -> bool {
    let Some(mark) = line.bytes().next() else { return false };
    mark.is_ascii_punctuation() && line.bytes().all(|byte| byte == mark)
}

fn without_markup(line: &str) -> String {
    INLINE_MARKUP.replace_all(line, "").into_owned()
}
