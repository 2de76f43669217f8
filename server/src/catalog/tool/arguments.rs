//! A tool's arguments as models send them: forgiven where the meaning is clear, and otherwise
//! refused with the place of the mistake and with what would do.
//!
//! This goes by the generated schema that clients are shown. It only looks for the usual mistakes;
//! the validator and the Rust type have the last word.

use serde_json::{Map, Value};

use super::dates;

/// How much of an unknown name an error repeats.
const LONGEST_QUOTED_NAME: usize = 64;

/// Gemini CLI adds this argument to every tool for its own use, and passes it on to the server.
const ADDED_BY_A_HOST: &str = "wait_for_previous";

/// A mistake, and the path to it from the innermost step outwards.
#[derive(Debug)]
struct Mistake {
    reversed_path: Vec<String>,
    reason: String,
}

impl Mistake {
    fn new(reason: String) -> Self {
        Self { reversed_path: Vec::new(), reason }
    }

    fn within(mut self, step: &impl ToString) -> Self {
        self.reversed_path.push(step.to_string());
        self
    }
}

/// Whether to hold dates and times to their format. Many Rust types take more than their format
/// promises, so that is done only to explain why a type has refused.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::catalog) enum Dates {
    Unchecked,
    Checked,
}

/// Drops an argument that only the host has a use for, turns `30.0` into `30` where an integer is
/// wanted, and says what is wrong if anything is.
pub(in crate::catalog) fn review(
    schema: &Value,
    arguments: &mut Value,
    dates: Dates,
) -> Result<(), String> {
    if let Value::Object(fields) = arguments
        && schema["properties"].get(ADDED_BY_A_HOST).is_none()
    {
        fields.remove(ADDED_BY_A_HOST);
    }
    review_value(schema, arguments, dates).map_err(|Mistake { reversed_path, reason }| {
        let path: Vec<_> = reversed_path.into_iter().rev().collect();
        if path.is_empty() { reason } else { format!("/{}: {reason}", path.join("/")) }
    })
}

fn review_value(schema: &Value, value: &mut Value, dates: Dates) -> Result<(), Mistake> {
    // The schema that clients see does not say where a null is accepted.
    if value.is_null() {
        return Ok(());
    }
    if let Some(allowed) = schema["enum"].as_array()
        && !allowed.contains(value)
    {
        return Err(Mistake::new(format!("expected one of {}", listed(allowed))));
    }
    match value {
        Value::Number(number) if schema["type"] == "integer" && number.is_f64() => {
            if let Some(whole) = number.as_f64().and_then(exact_integer) {
                *value = whole.into();
            }
            Ok(())
        }
        Value::Array(items) => items.iter_mut().enumerate().try_for_each(|(index, item)| {
            review_value(&schema["items"], item, dates).map_err(|mistake| mistake.within(&index))
        }),
        Value::Object(fields) => review_object(schema, fields, dates),
        Value::String(_) if dates == Dates::Checked => {
            dates::check(&schema["format"], value).map_err(Mistake::new)
        }
        _ => Ok(()),
    }
}

fn review_object(
    schema: &Value,
    fields: &mut Map<String, Value>,
    dates: Dates,
) -> Result<(), Mistake> {
    let properties = schema["properties"].as_object();
    // Beside a flattened enum, a name may belong to either part.
    if properties.is_none()
        && let Some(variant) = tagged_variant(schema, fields)?
    {
        return review_object(variant, fields, dates);
    }
    let other_sources = ["patternProperties", "oneOf", "anyOf", "allOf", "$ref"];
    let takes_other_names = schema["additionalProperties"].is_object()
        || schema["additionalProperties"] == true
        || other_sources.iter().any(|keyword| schema.get(keyword).is_some());
    for (name, value) in fields.iter_mut() {
        let field_schema = match properties {
            Some(known) if known.contains_key(name) => &known[name],
            Some(known) if !known.is_empty() && !takes_other_names => {
                let name: String = name.chars().take(LONGEST_QUOTED_NAME).collect();
                let known: Vec<_> = known.keys().cloned().map(Value::from).collect();
                let reason = format!("{name:?} is unknown; the names are {}", listed(&known));
                return Err(Mistake::new(reason));
            }
            _ => &schema["additionalProperties"],
        };
        review_value(field_schema, value, dates).map_err(|mistake| mistake.within(name))?;
    }
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match required.find(|name| !fields.contains_key(*name)) {
        Some(name) => Err(Mistake::new(format!("{name:?} is a required property"))),
        None => Ok(()),
    }
}

/// If `schema` is that of an enum with a tag field, the variant that `fields` name.
fn tagged_variant<'a>(
    schema: &'a Value,
    fields: &Map<String, Value>,
) -> Result<Option<&'a Value>, Mistake> {
    let Some(variants) = schema["oneOf"].as_array() else { return Ok(None) };
    let tag_of = |variant: &'a Value, name: &str| variant["properties"][name].get("const");
    let first_properties = variants.first().and_then(|variant| variant["properties"].as_object());
    let mut names = first_properties.into_iter().flat_map(Map::keys);
    let Some(tag) = names.find(|name| variants.iter().all(|each| tag_of(each, name).is_some()))
    else {
        return Ok(None);
    };
    if let Some(variant) = variants.iter().find(|each| tag_of(each, tag) == fields.get(tag)) {
        return Ok(Some(variant));
    }
    let tags: Vec<_> = variants.iter().filter_map(|each| tag_of(each, tag)).cloned().collect();
    Err(Mistake::new(format!("expected one of {}", listed(&tags))).within(tag))
}

/// From 2^53 on, a float may already have been rounded, so it is not taken for an integer.
#[expect(clippy::cast_possible_truncation, reason = "the value is whole and in range")]
fn exact_integer(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < 2_f64.powi(53)).then_some(number as i64)
}

fn listed(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}
