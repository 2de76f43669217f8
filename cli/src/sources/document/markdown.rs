//! The headings of Markdown.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::html;

/// Returns the text of each heading, those that are written as HTML included.
pub fn headings(text: &str) -> Vec<String> {
    let options = Options::ENABLE_HEADING_ATTRIBUTES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut headings = Vec::new();
    let mut heading: Option<String> = None;
    let mut events = Parser::new_ext(text, options).into_offset_iter();
    while let Some((event, range)) = events.next() {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
            (Event::End(TagEnd::Heading(_)), _) => headings.extend(heading.take()),
            (Event::Start(Tag::HtmlBlock), _) => headings.extend(html::headings(&text[range])),
            (Event::Text(part) | Event::Code(part), Some(heading)) => heading.push_str(&part),
            (Event::SoftBreak | Event::HardBreak, Some(heading)) => heading.push(' '),
            // The description of a badge is not part of the heading that it stands in.
            (Event::Start(Tag::Image { .. }), Some(_)) => {
                events.find(|(event, _)| *event == Event::End(TagEnd::Image));
            }
            _ => {}
        }
    }
    headings
}
