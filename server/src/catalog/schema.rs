//! JSON Schemas from Rust types, in the forms that MCP clients accept.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::simplify::{CHOICE_KEYWORDS, drop_null, inline_only_choice, list_names};

/// A schema that was generated from a type.
#[derive(Debug)]
pub(crate) struct TypeSchema {
    pub(super) schema: Value,
    /// Whether every value that deserializes into the type also fits the schema. An attribute such
    /// as `#[schemars(range(max = 100))]` adds a rule that only a validator enforces.
    pub(super) type_enforces_it: bool,
}

/// The schema of what deserializes into `T`.
pub(super) fn input<T: JsonSchema>() -> TypeSchema {
    generate::<T>(SchemaSettings::draft2020_12())
}

/// The schema of what `T` serializes into.
pub(super) fn output<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize()).schema
}

/// The schema of a form. Elicitation allows only flat fields, each of one plain type.
pub(super) fn form<T: JsonSchema>() -> TypeSchema {
    let TypeSchema { mut schema, type_enforces_it } = input::<T>();
    let mut form = json!({ "type": "object", "properties": {} });
    if let Value::Object(mut fields) = schema["properties"].take() {
        for field in fields.values_mut() {
            flatten_field(field);
        }
        form["properties"] = fields.into();
    }
    if let required @ Value::Array(_) = schema["required"].take() {
        form["required"] = required;
    }
    TypeSchema { schema: form, type_enforces_it }
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> TypeSchema {
    // Many clients and model APIs resolve no `$ref`, and take no `true` as a schema.
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut replace_booleans = ReplaceBoolSchemas::default();
    replace_booleans.skip_additional_properties = true;

    let generator = settings.with_transform(replace_booleans).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    let mut type_enforces_it = true;
    RecursiveTransform(|part: &mut Schema| {
        type_enforces_it &= only_describes_a_type(part);
        drop_number_format(part);
    })
    .transform(&mut schema);
    schema.remove("title");
    TypeSchema { schema: schema.to_value(), type_enforces_it }
}

/// Whether all the keywords of `schema`, not counting its subschemas, are ones that a plain Rust
/// type gives rise to, or that are no rules at all.
fn only_describes_a_type(schema: &Schema) -> bool {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or_default();
    let mut keywords = schema.as_object().into_iter().flatten();
    keywords.all(|(keyword, value)| match keyword.as_str() {
        "type" | "properties" | "patternProperties" | "additionalProperties" | "required" => true,
        "items" | "prefixItems" | "uniqueItems" | "enum" | "const" => true,
        "oneOf" | "anyOf" | "allOf" | "$ref" | "$defs" => true,
        "title" | "description" | "default" | "examples" | "format" => true,
        "deprecated" | "readOnly" | "writeOnly" => true,
        "minItems" | "maxItems" => schema.get("prefixItems").is_some(),
        "minimum" => match format {
            "int8" => value == i8::MIN,
            "int16" => value == i16::MIN,
            _ => format.starts_with("uint") && value == 0,
        },
        "maximum" => match format {
            "int8" => value == i8::MAX,
            "int16" => value == i16::MAX,
            "uint8" => value == u8::MAX,
            "uint16" => value == u16::MAX,
            _ => false,
        },
        other => other.starts_with("x-"),
    })
}

/// Formats such as `uint32` are schemars' own, and strict validators refuse them.
fn drop_number_format(schema: &mut Schema) {
    let format = schema.get("format").and_then(Value::as_str).unwrap_or_default();
    if ["int", "uint", "float", "double"].iter().any(|number| format.starts_with(number)) {
        schema.remove("format");
    }
}

/// Rewrites one field of a form: `Option<T>` becomes `T`, and an enum with doc comments becomes a
/// plain list of names.
fn flatten_field(field: &mut Value) {
    let Some(field) = field.as_object_mut() else { return };
    drop_null(field);
    // A field cannot offer a choice of types, so it takes the first.
    for keyword in CHOICE_KEYWORDS {
        if let Some(Value::Array(choices)) = field.get_mut(keyword) {
            choices.truncate(1);
        }
        inline_only_choice(field, keyword);
    }
    list_names(field);
    field.retain(|keyword, value| match keyword.as_str() {
        "format" => ["email", "uri", "date", "date-time"].iter().any(|known| value == known),
        _ => !value.is_null(),
    });
    if let Some(items) = field.get_mut("items") {
        flatten_field(items);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    #[expect(dead_code, reason = "only the schemas of these types are used")]
    fn only_rules_that_no_type_enforces_need_a_validator() {
        #[derive(JsonSchema)]
        struct Plain {
            small: Option<u8>,
            signed: i16,
            pair: (u64, String),
            scores: BTreeMap<String, Vec<f64>>,
        }
        #[derive(JsonSchema)]
        struct NotNegative(#[schemars(range(min = 0))] i64);
        #[derive(JsonSchema)]
        struct Short(#[schemars(length(max = 3))] Vec<String>);

        assert!(input::<Plain>().type_enforces_it);
        assert!(!input::<Vec<NotNegative>>().type_enforces_it);
        assert!(!input::<Option<Short>>().type_enforces_it);
    }
}
