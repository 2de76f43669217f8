//! Rewrites a generated input schema in the forms that the APIs of all the large models take.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Map, Value};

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

fn drop_null(property: &mut Map<String, Value>) {
    if let Some(Value::Array(options)) = property.get("anyOf")
        && let [Value::Object(some), none] = &options.clone()[..]
        && (none["type"] == "null" || none.get("const") == Some(&Value::Null))
    {
        property.remove("anyOf");
        for (keyword, value) in some {
            property.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    if let Some(Value::Array(types)) = property.get("type")
        && let [some, none] = &types.clone()[..]
        && none == "null"
    {
        property.insert("type".into(), some.clone());
    }
    if let Some(Value::Array(names)) = property.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    if property.get("default") == Some(&Value::Null) {
        property.remove("default");
    }
}

/// An enum whose variants have doc comments is generated as a `oneOf`. This makes it a plain list
/// of names, and moves the comments into its description.
fn list_documented_names(schema: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = schema.get("oneOf") else { return };
    let mut names = Vec::new();
    let mut lines: Vec<_> =
        schema.get("description").and_then(Value::as_str).map(str::to_owned).into_iter().collect();
    for variant in variants {
        match (variant["const"].as_str(), variant["enum"].as_array()) {
            (Some(name), _) => {
                names.push(Value::from(name));
                lines.extend(variant["description"].as_str().map(|text| format!("{name}: {text}")));
            }
            (None, Some(plain)) if plain.iter().all(Value::is_string) => {
                names.extend(plain.clone());
            }
            _ => return,
        }
    }
    schema.remove("oneOf");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), names.into());
    if !lines.is_empty() {
        schema.insert("description".into(), lines.join("\n").into());
    }
}
