//! Expands a template into a URI.

use percent_encoding::percent_encode_byte;

use crate::Variables;
use crate::normalize::{is_reserved, is_unreserved};
use crate::template::{Expression, Operator, Part};
use crate::wildcard::Wildcard;

pub(crate) fn uri(parts: &[Part], variables: &Variables) -> String {
    let mut uri = String::new();
    for (part_index, part) in parts.iter().enumerate() {
        match part {
            Part::Literal(text) => uri.push_str(text),
            Part::Expression(expression) => {
                let wildcard_of = |index| Wildcard::new(parts, part_index, expression, index);
                push_expression(&mut uri, expression, wildcard_of, variables);
            }
        }
    }
    uri
}

/// Appends the expansion of `expression`. `wildcard_of` returns the wildcard that would match the
/// variable at an index, so that whatever would end the match early can be escaped.
fn push_expression(
    uri: &mut String,
    expression: &Expression,
    wildcard_of: impl Fn(usize) -> Wildcard,
    variables: &Variables,
) {
    let operator = expression.operator;
    let mut delimiter = operator.leading_delimiter();
    for (index, variable) in expression.variables.iter().enumerate() {
        let Some(value) = variables.get(&variable.name) else { continue };
        let wildcard = wildcard_of(index);
        let stays_raw = |byte| {
            let ends_the_item = wildcard.stops_at(byte) || (variable.exploded && byte == b',');
            is_unreserved(byte)
                || (operator.keeps_delimiters() && is_reserved(byte) && !ends_the_item)
        };
        for (position, item) in value.items().iter().enumerate() {
            if position > 0 && !variable.exploded {
                uri.push(',');
            } else {
                uri.push_str(delimiter);
                delimiter = operator.separator();
                if operator.is_named() {
                    uri.push_str(&variable.name);
                    // RFC 6570 writes an empty matrix parameter as `;name`, with no `=`.
                    let is_empty =
                        item.is_empty() && (variable.exploded || value.items().len() == 1);
                    if operator != Operator::Matrix || !is_empty {
                        uri.push('=');
                    }
                }
            }
            push_escaped(uri, item, stays_raw);
        }
    }
}

fn push_escaped(uri: &mut String, text: &str, stays_raw: impl Fn(u8) -> bool) {
    for byte in text.bytes() {
        if stays_raw(byte) {
            uri.push(char::from(byte));
        } else {
            uri.push_str(percent_encode_byte(byte));
        }
    }
}
