//! Rewrites a generated input schema in the forms that the APIs of all the large models take.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Map, Value};

use crate::catalog::simplify::{drop_null, list_names, names_of};

/// The result accepts less than `schema` in one way: it does not offer `null` for a property that
/// can be left out.
pub(in crate::catalog) fn for_models(schema: &Value) -> Value {
    let Ok(mut schema) = Schema::try_from(schema.clone()) else { return schema.clone() };
    RecursiveTransform(|part: &mut Schema| {
        if let Some(part) = part.as_object_mut() {
            drop_nulls_of_optional_properties(part);
            list_documented_names(part);
        }
    })
    .transform(&mut schema);
    schema.to_value()
}

fn drop_nulls_of_optional_properties(object: &mut Map<String, Value>) {
    let required = object.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(properties)) = object.get_mut("properties") else { return };
    for (name, property) in properties {
        if let Some(property) = property.as_object_mut()
            && !required.iter().any(|required| required == name)
        {
            drop_null(property);
        }
    }
}

/// Makes an enum that holds no data a plain list of names, and moves its variants' doc comments
/// into its description.
fn list_documented_names(schema: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = schema.get("oneOf") else { return };
    let mut lines: Vec<_> =
        schema.get("description").and_then(Value::as_str).map(str::to_owned).into_iter().collect();
    for variant in variants {
        let names = names_of(variant);
        if names.is_empty() || !names.iter().all(Value::is_string) {
            return;
        }
        if let (Some(name), Some(text)) =
            (variant["const"].as_str(), variant["description"].as_str())
        {
            lines.push(format!("{name}: {text}"));
        }
    }
    list_names(schema);
    if !lines.is_empty() {
        schema.insert("description".into(), lines.join("\n").into());
    }
}
