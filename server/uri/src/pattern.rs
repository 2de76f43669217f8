//! Patterns: a template with each of its optional parts either present or absent.
//!
//! `x://n{/a}{.b}` has four patterns: `x://n`, `x://n/*`, `x://n.*` and `x://n/*.*`, where `*` is a
//! wildcard. The matcher therefore needs to know only literal bytes and wildcards. It prefers the
//! pattern with the most literal bytes, so an optional part counts as present whenever it can be.

use std::collections::HashSet;

use crate::capture::Capture;
use crate::error::TemplateErrorKind;
use crate::template::{Expression, Part};
use crate::wildcard::Wildcard;

/// Each optional part can double the number of patterns, so their number needs a limit.
const MAX_PATTERNS: usize = 256;

/// One element of a [`Pattern`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Token {
    Byte(u8),
    Wildcard(Wildcard),
}

/// A sequence of literal bytes and wildcards.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pattern {
    /// Two wildcards are never next to each other.
    pub tokens: Vec<Token>,
    /// How to turn the text that each wildcard matched into variables, in the wildcards' order.
    pub captures: Vec<Capture>,
}

impl Pattern {
    /// Returns every pattern of the template that consists of `parts`, sorted by their tokens.
    pub fn all_of(parts: &[Part]) -> Result<Vec<Pattern>, TemplateErrorKind> {
        let mut patterns = vec![Pattern::default()];
        for (part_index, part) in parts.iter().enumerate() {
            let alternatives = match part {
                Part::Literal(text) => vec![Pattern::default().with_literal(text)],
                Part::Expression(expression) => alternatives(parts, part_index, expression),
            };
            patterns = combinations(&patterns, &alternatives);
            if patterns.len() > MAX_PATTERNS {
                return Err(TemplateErrorKind::TooManyPatterns(MAX_PATTERNS));
            }
        }
        patterns.sort_by(|a, b| a.tokens.cmp(&b.tokens));
        Ok(patterns)
    }

    pub fn wildcards(&self) -> impl Iterator<Item = Wildcard> {
        self.tokens.iter().filter_map(|token| match token {
            Token::Wildcard(wildcard) => Some(*wildcard),
            Token::Byte(_) => None,
        })
    }

    /// The number of literal bytes.
    pub fn literal_len(&self) -> usize {
        self.tokens.len() - self.captures.len()
    }

    fn with_literal(mut self, text: &str) -> Pattern {
        self.tokens.extend(text.bytes().map(Token::Byte));
        self
    }

    fn with_wildcard(mut self, wildcard: Wildcard, capture: Capture) -> Pattern {
        self.tokens.push(Token::Wildcard(wildcard));
        self.captures.push(capture);
        self
    }

    fn followed_by(&self, next: &Pattern) -> Pattern {
        Pattern {
            tokens: [&self.tokens[..], &next.tokens].concat(),
            captures: [&self.captures[..], &next.captures].concat(),
        }
    }
}

/// Joins each of `starts` to each of `endings`.
///
/// Of results with the same tokens only the first is kept, so `{/a}{/b}` gives a single segment
/// to `a`.
fn combinations(starts: &[Pattern], endings: &[Pattern]) -> Vec<Pattern> {
    let mut seen = HashSet::new();
    let mut combined = Vec::new();
    for start in starts {
        for ending in endings {
            let pattern = start.followed_by(ending);
            if seen.insert(pattern.tokens.clone()) {
                combined.push(pattern);
            }
        }
    }
    combined
}

/// Returns the ways in which `expression`, which is `parts[part_index]`, can appear in a URI. If it
/// is optional, the last of them is the empty pattern.
fn alternatives(parts: &[Part], part_index: usize, expression: &Expression) -> Vec<Pattern> {
    let operator = expression.operator;
    let wildcard = |variable_index| Wildcard::new(parts, part_index, expression, variable_index);
    let mut alternatives = Vec::new();
    if operator.is_named() {
        let capture = Capture::Parameters(expression.variables.clone(), operator);
        let parameters_after = |delimiter| {
            Pattern::default().with_literal(delimiter).with_wildcard(wildcard(0), capture.clone())
        };
        alternatives.push(parameters_after(operator.leading_delimiter()));
        if expression.has_continuation {
            alternatives.push(parameters_after("&"));
        }
    } else {
        let mut pattern = Pattern::default();
        for (index, variable) in expression.variables.iter().enumerate() {
            let delimiter =
                if index == 0 { operator.leading_delimiter() } else { operator.separator() };
            let capture = Capture::Value(variable.clone(), operator);
            pattern = pattern.with_literal(delimiter).with_wildcard(wildcard(index), capture);
            alternatives.push(pattern.clone());
        }
    }
    if operator.is_optional() {
        alternatives.push(Pattern::default());
    }
    alternatives
}
