//! Checking a value against a JSON Schema.
//!
//! Without the `validation` feature there is no validator. A schema is then accepted only if
//! deserializing into its Rust type enforces all of it, so that no rule is ever skipped in silence.

use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Validator {
    #[cfg(feature = "validation")]
    compiled: jsonschema::Validator,
}

#[cfg(feature = "validation")]
impl Validator {
    /// Compiles `schema`. The error completes a sentence that begins "the schema".
    pub(super) fn new(schema: &Value, _type_enforces_it: bool) -> Result<Self, String> {
        match jsonschema::validator_for(schema) {
            Ok(compiled) => Ok(Self { compiled }),
            Err(error) => Err(format!("is invalid: {error}")),
        }
    }

    /// Returns a validator of one `format`, which other validators take only as a description.
    pub(super) fn of_format(format: &str) -> Self {
        let options = jsonschema::options().should_validate_formats(true);
        let compiled = options.build(&serde_json::json!({ "format": format }));
        Self { compiled: compiled.expect("a lone format is a valid schema") }
    }

    /// Says what is wrong with `value` and where, without repeating what may be a very large value.
    pub(crate) fn check(&self, value: &Value) -> Result<(), String> {
        self.compiled.validate(value).map_err(|error| match error.instance_path().as_str() {
            "" => error.masked().to_string(),
            path => format!("{path}: {}", error.masked()),
        })
    }
}

#[cfg(not(feature = "validation"))]
impl Validator {
    /// The error completes a sentence that begins "the schema".
    pub(super) fn new(_schema: &Value, type_enforces_it: bool) -> Result<Self, String> {
        if type_enforces_it {
            return Ok(Self {});
        }
        let reason = "has a rule such as a range, a pattern or a length (which a `char` has too): \
                      turn on mcpcast's `validation` feature";
        Err(reason.into())
    }

    pub(super) fn of_format(_format: &str) -> Self {
        Self {}
    }

    #[expect(clippy::unused_self, reason = "it has the signature of the real validator")]
    pub(crate) fn check(&self, _value: &Value) -> Result<(), String> {
        Ok(())
    }
}
