//! Tells a model how to write a date or a time.

use std::sync::LazyLock;

use serde_json::Value;

use crate::catalog::validation::Validator;

/// One of JSON Schema's formats.
struct Format {
    name: &'static str,
    example: &'static str,
    validator: Validator,
}

static FORMATS: LazyLock<[Format; 3]> = LazyLock::new(|| {
    [("date", "2026-01-31"), ("date-time", "2026-01-31T09:30:00Z"), ("time", "09:30:00Z")]
        .map(|(name, example)| Format { name, example, validator: Validator::of_format(name) })
});

/// Gives an example if `format` is that of a date or a time, and `value` does not have it.
pub(super) fn check(format: &Value, value: &Value) -> Result<(), String> {
    match FORMATS.iter().find(|known| format == known.name) {
        Some(Format { name, example, validator }) if validator.check(value).is_err() => {
            Err(format!("expected a valid {name} such as {example:?}"))
        }
        _ => Ok(()),
    }
}
