//! Parses a template's text into literals and expressions.

use std::borrow::Cow;
use std::collections::HashSet;

use percent_encoding::percent_decode_str;

use crate::error::TemplateErrorKind;
use crate::normalize::{canonical, canonical_escapes, has_scheme, has_stray_percent};
use crate::template::{Component, Expression, Operator, Part, Variable};

pub(crate) fn parts(text: &str) -> Result<Vec<Part>, TemplateErrorKind> {
    if !has_scheme(text) {
        return Err(TemplateErrorKind::NoScheme);
    }
    let mut parts = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        if let Some(opened) = rest.strip_prefix('{') {
            let closed = opened.split_once('}').filter(|(inside, _)| !inside.contains('{'));
            let (inside, after) = closed.ok_or(TemplateErrorKind::Unclosed)?;
            push_expression(&mut parts, expression(inside)?)?;
            rest = after;
        } else {
            let (literal, after) = rest.split_at(rest.find('{').unwrap_or(rest.len()));
            push_literal(&mut parts, literal)?;
            rest = after;
        }
    }
    let mut names = HashSet::new();
    for variable in parts.iter().flat_map(Part::variables) {
        if !names.insert(Cow::from(percent_decode_str(&variable.name))) {
            return Err(TemplateErrorKind::Repeated(variable.name.to_string()));
        }
    }
    Ok(parts)
}

/// Parses the text between a pair of braces.
fn expression(inside: &str) -> Result<Expression, TemplateErrorKind> {
    let operator = match inside.bytes().next() {
        Some(b'+') => Operator::Reserved,
        Some(b'#') => Operator::Fragment,
        Some(b'.') => Operator::Label,
        Some(b'/') => Operator::Path,
        Some(b';') => Operator::Matrix,
        Some(b'?') => Operator::Query,
        Some(b'&') => Operator::Continuation,
        _ => Operator::Simple,
    };
    let list = if operator == Operator::Simple { inside } else { &inside[1..] };
    let variables = list.split(',').map(variable).collect::<Result<_, _>>()?;
    Ok(Expression { operator, variables, has_continuation: false })
}

fn variable(text: &str) -> Result<Variable, TemplateErrorKind> {
    let name = text.strip_suffix('*').unwrap_or(text);
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'%');
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(is_name_byte) && !has_stray_percent(word);
    if name.is_empty() {
        Err(TemplateErrorKind::NoName)
    } else if name.split('.').all(is_word) {
        Ok(Variable { name: name.into(), exploded: name != text })
    } else if name.split_once(':').is_some_and(|(_, length)| length.parse::<u16>().is_ok()) {
        Err(TemplateErrorKind::PrefixModifier(text.into()))
    } else {
        Err(TemplateErrorKind::BadName(text.into()))
    }
}

fn push_literal(parts: &mut Vec<Part>, text: &str) -> Result<(), TemplateErrorKind> {
    if text.contains('}') {
        return Err(TemplateErrorKind::Unopened);
    } else if text.contains(char::is_control) {
        return Err(TemplateErrorKind::ControlCharacter);
    } else if has_stray_percent(text) {
        return Err(TemplateErrorKind::StrayPercent);
    } else if ends_in_query_parameters(parts) && !text.starts_with('#') {
        return Err(TemplateErrorKind::AfterQuery);
    }
    let text = if parts.is_empty() { canonical(text) } else { canonical_escapes(text) };
    parts.push(Part::Literal(text.into_owned()));
    Ok(())
}

/// Appends `next` to `parts`, unless it cannot follow them.
fn push_expression(parts: &mut Vec<Part>, next: Expression) -> Result<(), TemplateErrorKind> {
    use Operator::{Continuation, Fragment, Matrix, Query};

    match (next.operator, Component::after(parts)) {
        (Query | Continuation, Component::Fragment) => {
            return Err(TemplateErrorKind::QueryInFragment);
        }
        (Query, Component::Query) => return Err(TemplateErrorKind::SecondQuery),
        (Continuation, Component::Path) => return Err(TemplateErrorKind::NoQuery),
        (Continuation | Fragment, _) => {}
        _ if ends_in_query_parameters(parts) => return Err(TemplateErrorKind::AfterQuery),
        _ if is_ambiguous(parts, &next) => {
            return Err(TemplateErrorKind::Ambiguous(next.variables[0].name.to_string()));
        }
        _ => {}
    }
    // Adjacent lists of parameters become one, since parameters may come in any order.
    match (parts.last_mut(), next.operator) {
        (Some(Part::Expression(last)), Matrix | Continuation)
            if last.operator.separator() == next.operator.separator() =>
        {
            last.has_continuation = last.operator == Query;
            last.variables.extend(next.variables);
        }
        _ => parts.push(Part::Expression(next)),
    }
    Ok(())
}

fn ends_in_query_parameters(parts: &[Part]) -> bool {
    matches!(
        parts.last(),
        Some(Part::Expression(Expression {
            operator: Operator::Query | Operator::Continuation,
            ..
        }))
    )
}

/// Whether nothing in a URI could show where `next` begins.
fn is_ambiguous(parts: &[Part], next: &Expression) -> bool {
    match parts {
        [.., Part::Expression(_)] if next.operator.leading_delimiter().is_empty() => true,
        [.., Part::Expression(last)] => spans_segments(last) && spans_segments(next),
        [.., Part::Expression(last), Part::Literal(between)] => {
            between == "/" && spans_segments(last) && spans_segments(next)
        }
        _ => false,
    }
}

/// Whether `expression` can match several segments of a path.
fn spans_segments(expression: &Expression) -> bool {
    match expression.operator {
        Operator::Reserved => true,
        Operator::Simple | Operator::Path => {
            expression.variables.iter().any(|variable| variable.exploded)
        }
        _ => false,
    }
}
