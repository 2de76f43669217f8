//! Rewrites of one generated schema, which forms and tools' arguments both need.

use serde_json::{Map, Value};

/// The keywords that may list several types.
pub(super) const CHOICE_KEYWORDS: [&str; 2] = ["anyOf", "type"];

/// Turns the schema of an `Option<T>` into that of `T`.
pub(super) fn drop_null(schema: &mut Map<String, Value>) {
    for keyword in CHOICE_KEYWORDS {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| !is_null_type(choice));
        }
        inline_only_choice(schema, keyword);
    }
    if let Some(Value::Array(names)) = schema.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    if schema.get("default") == Some(&Value::Null) {
        schema.remove("default");
    }
}

/// If `keyword` lists a single choice, puts that in place of the list.
pub(super) fn inline_only_choice(schema: &mut Map<String, Value>, keyword: &str) {
    let Some([only]) = schema.get(keyword).and_then(Value::as_array).map(Vec::as_slice) else {
        return;
    };
    match only.clone() {
        Value::Object(keywords) => {
            schema.remove(keyword);
            for (keyword, value) in keywords {
                schema.entry(keyword).or_insert(value);
            }
        }
        name => schema[keyword] = name,
    }
}

/// An enum whose variants have doc comments is generated as a `oneOf`. This makes it a plain list
/// of names, and leaves out any variant that holds data.
pub(super) fn list_names(schema: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = schema.remove("oneOf") else { return };
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), variants.iter().flat_map(names_of).cloned().collect());
}

/// Returns the values that one item of a `oneOf` lists. A variant that holds data lists none.
pub(super) fn names_of(variant: &Value) -> &[Value] {
    match variant.get("const") {
        Some(name) => std::slice::from_ref(name),
        None => variant["enum"].as_array().map_or(&[], Vec::as_slice),
    }
}

fn is_null_type(choice: &Value) -> bool {
    choice == "null" || choice["type"] == "null" || choice.get("const") == Some(&Value::Null)
}
