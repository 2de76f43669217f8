//! The text of HTML. Search reads a page in parts, so this works on any part of one.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Matches a script, a style sheet, a comment or a tag, even if the text ends inside it. It also
/// matches the rest of a tag that the text starts inside.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"<script[\s>].*?(?:</script>|\z)|<style[\s>].*?(?:</style>|\z)|<!--.*?(?:-->|\z)",
        r"|<[a-z/!?][^<>]*(?:>|\z)|\A[^<>]*>",
    ))
});
static TITLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"<title[^>]*>(.*?)</title>"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"<h[1-6][^>]*>(.*?)</h[1-6]>"));

/// The elements that may start or end in the middle of a word.
const INLINE_ELEMENTS: [&str; 8] = ["a", "b", "code", "em", "i", "span", "strong", "tt"];

/// Returns the text of the `title` element.
pub fn title(html: &str) -> Option<String> {
    Some(visible_text(&TITLE.captures(html)?[1]))
}

/// Returns the text of each heading.
pub fn headings(html: &str) -> Vec<String> {
    HEADING.captures_iter(html).map(|heading| visible_text(&heading[1])).collect()
}

/// Removes the markup but not its line breaks, and decodes character references.
pub fn visible_text(html: &str) -> String {
    let text = MARKUP.replace_all(html, |markup: &Captures<'_>| {
        let name = markup[0].trim_start_matches(['<', '/']).split([' ', '>']).next();
        let is_inline = name.is_some_and(|name| INLINE_ELEMENTS.contains(&name));
        let gap = if is_inline { "" } else { " " };
        "\n".repeat(markup[0].matches('\n').count()) + gap
    });
    // A reference to a line break must not add a line.
    let decode = |line| html_escape::decode_html_entities(line).replace('\n', " ");
    text.split('\n').map(decode).collect::<Vec<_>>().join("\n")
}

/// Compiles a pattern that ignores case, and in which `.` matches a line break too.
fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?is){text}")).expect("the pattern is valid")
}
