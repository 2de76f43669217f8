//! Wildcards: the text that a variable can match, which depends on where it is in its template.

use crate::template::{Component, Expression, Operator, Part};

// Each delimiter that can end a value has one bit, so that a set of them is a `u8`.
const SLASH: u8 = 1;
const QUESTION: u8 = 1 << 1;
const HASH: u8 = 1 << 2;
const AMPERSAND: u8 = 1 << 3;
const SEMICOLON: u8 = 1 << 4;
const COMMA: u8 = 1 << 5;

/// Maps a byte to its delimiter bit, or to 0 if it is not a delimiter.
static DELIMITERS: [u8; 256] = {
    let mut delimiters = [0; 256];
    delimiters[b'/' as usize] = SLASH;
    delimiters[b'?' as usize] = QUESTION;
    delimiters[b'#' as usize] = HASH;
    delimiters[b'&' as usize] = AMPERSAND;
    delimiters[b';' as usize] = SEMICOLON;
    delimiters[b',' as usize] = COMMA;
    delimiters
};

/// Matches a run of any bytes except certain delimiters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Wildcard {
    may_be_empty: bool,
    /// The set of delimiters that end the run.
    terminators: u8,
}

impl Wildcard {
    /// Returns the wildcard for a variable of `expression`, which is `parts[part_index]`.
    ///
    /// The parameters of an expression such as `{?a,b}` all share one wildcard.
    pub fn new(
        parts: &[Part],
        part_index: usize,
        expression: &Expression,
        variable_index: usize,
    ) -> Wildcard {
        let operator = expression.operator;
        let exploded = expression.variables[variable_index].exploded;
        let mut terminators = match (Component::after(&parts[..=part_index]), operator) {
            (Component::Fragment, _) => 0,
            (Component::Query, Operator::Query | Operator::Continuation) => HASH,
            (_, Operator::Reserved) => 0,
            (Component::Query, _) => AMPERSAND | HASH,
            (Component::Path, Operator::Simple | Operator::Path) if exploded => QUESTION | HASH,
            (Component::Path, _) => SLASH | QUESTION | HASH,
        };
        terminators |= delimiters_needed_by(&parts[part_index + 1..]);
        let is_last_variable = variable_index + 1 == expression.variables.len();
        if operator.separator() == "," && !is_last_variable {
            terminators |= COMMA;
        }
        Wildcard { may_be_empty: operator.is_optional(), terminators }
    }

    pub fn stops_at(self, byte: u8) -> bool {
        DELIMITERS[usize::from(byte)] & self.terminators != 0
    }

    pub fn min_len(self) -> usize {
        usize::from(!self.may_be_empty)
    }

    /// Returns the length of the longest start of `bytes` that holds no terminator.
    pub fn longest_match(self, bytes: &[u8]) -> usize {
        bytes.iter().position(|&byte| self.stops_at(byte)).unwrap_or(bytes.len())
    }

    /// Whether it can match the whole of `text`.
    pub fn matches(self, text: &str) -> bool {
        text.len() >= self.min_len() && self.longest_match(text.as_bytes()) == text.len()
    }

    /// Grows with the number of delimiters that it can match. A narrower wildcard is preferred.
    pub fn breadth(self) -> u32 {
        self.terminators.count_zeros()
    }
}

/// Returns the delimiters that a variable must stop at, because they begin one of the parts that
/// follow it. In `{+path}{?q}`, for example, the first `?` belongs to the query.
fn delimiters_needed_by(later_parts: &[Part]) -> u8 {
    let mut needed = 0;
    for (index, part) in later_parts.iter().enumerate() {
        let is_adjacent = index == 0;
        needed |= match part {
            Part::Literal(text) => delimiters_in(text) & (QUESTION | HASH),
            Part::Expression(expression) if expression.has_continuation => QUESTION | AMPERSAND,
            Part::Expression(expression) => {
                let leading = delimiters_in(expression.operator.leading_delimiter());
                if is_adjacent { leading & !SLASH } else { leading & (QUESTION | HASH) }
            }
        };
    }
    needed
}

fn delimiters_in(text: &str) -> u8 {
    text.bytes().fold(0, |set, byte| set | DELIMITERS[usize::from(byte)])
}
