//! The text of a tool's result, which must stay within a number of characters.

use crate::NodeHandle;

/// The room that is kept for a result's last lines, which say how to go on.
const ENDING_ROOM: usize = 300;

pub(super) struct ResultText {
    text: String,
    room: usize,
}

impl ResultText {
    pub(super) fn new(node: &NodeHandle) -> Self {
        let room = node.limits().resource_tool_characters.saturating_sub(ENDING_ROOM);
        Self { text: String::new(), room: room.max(ENDING_ROOM) }
    }

    /// How many more characters fit.
    pub(super) fn room(&self) -> usize {
        self.room
    }

    /// Adds `lines` and ends the last of them, if that fits.
    pub(super) fn try_add(&mut self, lines: &str) -> bool {
        let lines = lines.strip_suffix('\n').unwrap_or(lines);
        let Some(room) = self.room.checked_sub(length(lines) + 1) else { return false };
        self.room = room;
        self.text.push_str(lines);
        self.text.push('\n');
        true
    }

    /// Adds the last lines, which must be short.
    pub(super) fn finish(self, ending: &str) -> String {
        (self.text + ending).trim_end().to_owned()
    }
}

/// Hosts that are written in JavaScript count UTF-16 code units, which are never fewer.
pub(super) fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The start of `text` on one line, so that no title or excerpt can pass for a line of the result.
pub(super) fn one_line(text: &str, most_characters: usize) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    let mut line: String = characters.by_ref().skip(1).take(most_characters).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}

/// A number of bytes as a person would say it.
pub(super) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..10_000_000 => format!("{} KB", bytes.div_ceil(1_000)),
        _ => format!("{} MB", bytes.div_ceil(1_000_000)),
    }
}

/// Some models fill in every optional argument, with an empty string where they mean none.
pub(super) fn unless_blank(argument: Option<String>) -> Option<String> {
    argument.filter(|text| !text.trim().is_empty())
}
