//! Decodes the text that a wildcard matched into variables.

use percent_encoding::percent_decode_str;

use crate::error::InvalidUriKind;
use crate::normalize::has_stray_percent;
use crate::template::{Operator, Variable};
use crate::{InvalidUri, Value, Variables};

/// How to read the text that one wildcard matched.
#[derive(Clone, Debug)]
pub(crate) enum Capture {
    /// The text is one variable's value.
    Value(Variable, Operator),
    /// The text is a list of `name=value`, in any order.
    Parameters(Vec<Variable>, Operator),
}

impl Capture {
    /// Decodes `text` and adds the variables that it holds to `into`.
    pub fn read(&self, text: &str, into: &mut Variables) -> Result<(), InvalidUri> {
        match self {
            Capture::Value(variable, _) if !variable.exploded => {
                store(variable, std::iter::once(text), "", into)
            }
            Capture::Value(variable, operator) => {
                // RFC 6570 writes `{path*}` with commas, but many people mean a path by it.
                let is_path = *operator == Operator::Simple && text.contains('/');
                let separator = if is_path { "/" } else { operator.separator() };
                store(variable, split(text, separator), separator, into)
            }
            Capture::Parameters(variables, operator) => {
                for variable in variables {
                    let values = split(text, operator.separator())
                        .filter_map(|parameter| value_if_named(parameter, &variable.name));
                    store(variable, values, ",", into)?;
                }
                Ok(())
            }
        }
    }
}

/// Returns the value of `parameter` if it is `name=value`, or an empty one if it is just `name`.
fn value_if_named<'a>(parameter: &'a str, name: &str) -> Option<&'a str> {
    if name.contains('%') {
        // Clients differ in what they escape: `page%5Bsize%5D` also comes as `page[size]`.
        let (given, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        return percent_decode_str(given).eq(percent_decode_str(name)).then_some(value);
    }
    let rest = parameter.strip_prefix(name)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('=') }
}

/// Splits at a separator of one character, without the set-up cost of a substring search.
fn split<'a>(text: &'a str, separator: &str) -> impl Iterator<Item = &'a str> {
    let separator = separator.chars().next();
    text.split(move |character| Some(character) == separator)
}

/// Decodes `items` and adds them to `into` as the value of `variable`, unless there are none.
fn store<'a>(
    variable: &Variable,
    items: impl Iterator<Item = &'a str>,
    separator: &'static str,
    into: &mut Variables,
) -> Result<(), InvalidUri> {
    let invalid = |kind| InvalidUri { variable: variable.name.to_string(), kind };
    let mut items = items.map(|item| decode(item).map_err(invalid));
    let Some(first) = items.next() else { return Ok(()) };
    let value = if variable.exploded {
        Value::Many(std::iter::once(first).chain(items).collect::<Result<_, _>>()?)
    } else if items.next().is_none() {
        Value::One(first?)
    } else {
        return Err(invalid(InvalidUriKind::Repeated));
    };
    into.push(variable.name.clone(), value, separator);
    Ok(())
}

fn decode(text: &str) -> Result<String, InvalidUriKind> {
    if !text.bytes().any(|byte| byte == b'%') {
        Ok(text.into())
    } else if has_stray_percent(text) {
        Err(InvalidUriKind::StrayPercent)
    } else {
        percent_decode_str(text)
            .decode_utf8()
            .map(String::from)
            .map_err(|_| InvalidUriKind::NotUtf8)
    }
}
