//! Finds the title and the headings of a document.

mod front_matter;
mod html;
mod lines;
mod markdown;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::path::Path;

const MAX_TITLE_CHARS: usize = 200;
/// In plain text, an underlined line is a title only if it is among this many at the top.
const PLAIN_TITLE_LINES: usize = 4;

/// A way to mark up a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Markdown,
    ReStructuredText,
    AsciiDoc,
    Html,
    /// Text whose headings, if it has any, are underlined.
    Plain,
}

impl Format {
    /// Returns the format that the file's name suggests, or `None` if it is not a document's.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        match extension.as_str() {
            "md" | "markdown" | "mdx" | "mdown" | "qmd" | "rmd" => Some(Self::Markdown),
            "rst" | "rest" => Some(Self::ReStructuredText),
            "adoc" | "asciidoc" => Some(Self::AsciiDoc),
            "html" | "htm" | "xhtml" => Some(Self::Html),
            // Sphinx publishes its sources under names such as `index.rst.txt`.
            "txt" => Self::of(Path::new(path.file_stem()?)).or(Some(Self::Plain)),
            _ => None,
        }
    }

    /// Returns the title of the document that starts with `text`, as one line with no markup.
    pub fn title(self, text: &str) -> Option<String> {
        // A line may also end in a carriage return alone.
        let text = &text.replace("\r\n", "\n").replace('\r', "\n");
        let (declared, body) = match self {
            Self::Html => (html::title(text), text.as_str()),
            _ => front_matter::split_title(text),
        };
        let headings = || {
            if self == Self::Plain {
                let top: String = body.split_inclusive('\n').take(PLAIN_TITLE_LINES).collect();
                self.headings(&top)
            } else {
                self.headings(body)
            }
        };
        let first_heading = || headings().iter().find_map(|heading| one_line(heading));
        declared.as_deref().and_then(one_line).or_else(first_heading)
    }

    /// Returns the headings in `text`, which may be any part of a document.
    pub fn headings(self, text: &str) -> Vec<String> {
        match self {
            Self::Markdown => markdown::headings(text),
            Self::ReStructuredText | Self::Plain => lines::underlined_headings(text),
            Self::AsciiDoc => lines::asciidoc_headings(text),
            Self::Html => html::headings(text),
        }
    }

    /// Returns `text` without the markup that a reader never sees. Every line keeps its number.
    pub fn visible_text(self, text: &str) -> Cow<'_, str> {
        if self == Self::Html { html::visible_text(text).into() } else { text.into() }
    }
}

/// Returns the start of `text` with single spaces between its words, unless it has none.
fn one_line(text: &str) -> Option<String> {
    let is_space = |character: char| character.is_whitespace() || character.is_control();
    let words: Vec<_> = text.split(is_space).filter(|word| !word.is_empty()).collect();
    (!words.is_empty()).then(|| words.join(" ").chars().take(MAX_TITLE_CHARS).collect())
}
