//! What a variable may take of a URI, which depends on what surrounds it in its template.

use crate::template::{Component, Expression, Operator, Part};

const SLASH: u8 = 1;
const QUESTION: u8 = 1 << 1;
const HASH: u8 = 1 << 2;
const AMPERSAND: u8 = 1 << 3;
const SEMICOLON: u8 = 1 << 4;
const COMMA: u8 = 1 << 5;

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

/// A run of any bytes but certain delimiters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Gap {
    may_be_empty: bool,
    stops: u8,
}

impl Gap {
    /// The gap for variable number `index` of `expression`, which is `parts[at]`. All the
    /// parameters of a named expression share one.
    pub fn new(parts: &[Part], at: usize, expression: &Expression, index: usize) -> Gap {
        let operator = expression.operator;
        let exploded = expression.variables[index].exploded;
        let own = match (Component::after(&parts[..=at]), operator) {
            (Component::Fragment, _) => 0,
            (Component::Query, Operator::Query | Operator::Continuation) => HASH,
            (_, Operator::Reserved) => 0,
            (Component::Query, _) => AMPERSAND | HASH,
            (Component::Path, Operator::Simple | Operator::Path) if exploded => QUESTION | HASH,
            (Component::Path, _) => SLASH | QUESTION | HASH,
        };
        let before_a_sibling =
            operator.separator() == "," && index + 1 < expression.variables.len();
        Gap {
            may_be_empty: !operator.lead().is_empty(),
            stops: own | claimed_by(&parts[at + 1..]) | if before_a_sibling { COMMA } else { 0 },
        }
    }

    pub fn stops_at(self, byte: u8) -> bool {
        DELIMITERS[usize::from(byte)] & self.stops != 0
    }

    pub fn shortest(self) -> usize {
        usize::from(!self.may_be_empty)
    }

    /// How much of the start of `bytes` it can take.
    pub fn longest(self, bytes: &[u8]) -> usize {
        bytes.iter().position(|&byte| self.stops_at(byte)).unwrap_or(bytes.len())
    }

    /// Whether it can match the whole of `text`.
    pub fn matches(self, text: &str) -> bool {
        text.len() >= self.shortest() && self.longest(text.as_bytes()) == text.len()
    }

    /// How many delimiters it runs through; the fewer, the more specific.
    pub fn breadth(self) -> u32 {
        self.stops.count_zeros()
    }
}

/// The delimiters whose first appearance belongs to one of the `later` parts.
fn claimed_by(later: &[Part]) -> u8 {
    let claim = |(distance, part): (usize, &Part)| match part {
        Part::Literal(text) => delimiters(text) & (QUESTION | HASH),
        Part::Expression(next) if next.continued => QUESTION | AMPERSAND,
        Part::Expression(next) if distance == 0 => delimiters(next.operator.lead()) & !SLASH,
        Part::Expression(next) => delimiters(next.operator.lead()) & (QUESTION | HASH),
    };
    later.iter().enumerate().map(claim).fold(0, |all, claim| all | claim)
}

fn delimiters(text: &str) -> u8 {
    text.bytes().fold(0, |all, byte| all | DELIMITERS[usize::from(byte)])
}
