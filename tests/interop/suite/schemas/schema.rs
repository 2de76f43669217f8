//! An official schema, made to refuse the fields that it does not name.

use std::path::Path;
use std::{env, fs};

use jsonschema::Validator;
use mcpcast::Revision;
use serde_json::{Map, Value};

use super::recorder::{Received, Recording};
use crate::programs::{SETUP_HINT, command};

pub struct Schema {
    /// Checks the JSON-RPC envelope. It allows unknown fields, since the envelope does not name the
    /// fields of its contents.
    envelope: Validator,
    document: Value,
    /// Where the definitions are, which depends on the JSON Schema draft.
    section: &'static str,
}

impl Schema {
    pub async fn of(revision: Revision) -> Self {
        let mut document = match env::var_os("MCP_SCHEMAS") {
            Some(folder) => {
                let file = Path::new(&folder).join(format!("{revision}.json"));
                serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
            }
            None if revision == Revision::V2024_11_05 => {
                without_additions(bundled(Revision::V2025_03_26).await)
            }
            None => bundled(revision).await,
        };
        let section = if document.get("$defs").is_some() { "$defs" } else { "definitions" };
        let envelope =
            jsonschema::validator_for(&schema_of_definition(&document, section, "JSONRPCMessage"));
        for definition in document[section].as_object_mut().unwrap().values_mut() {
            forbid_unknown_fields(definition);
        }
        Self { envelope: envelope.unwrap(), document, section }
    }

    /// Each request that a client may send, and each request and notification that a server may.
    pub fn methods(&self) -> Vec<String> {
        let unions = [
            ("client", "ClientRequest"),
            ("server", "ServerRequest"),
            ("server", "InputRequest"),
            ("server", "ServerNotification"),
        ];
        let methods = unions.into_iter().flat_map(|(side, union)| {
            self.members(union).map(move |(method, _)| format!("{side} {method}"))
        });
        methods.collect()
    }

    pub fn violations(&self, recording: &Recording) -> Vec<String> {
        let mut violations = Vec::new();
        for Received { message, request } in &recording.received {
            let mut errors = self.check_contents(request, message);
            errors.extend(self.envelope.iter_errors(message).map(|error| error.to_string()));
            violations.extend(errors.iter().map(|error| format!("{error}\n  in {message}")));
        }
        violations
    }

    fn check_contents(&self, request: &str, message: &Value) -> Vec<String> {
        let mut contents = message.as_object().unwrap().clone();
        contents.retain(|key, _| key != "jsonrpc" && key != "id");
        if let Some(method) = message["method"].as_str() {
            let name = self.definition_name("ServerNotification", method);
            let Some(name) = name.or_else(|| self.definition_name("ServerRequest", method)) else {
                return vec![format!("a server cannot send {method}")];
            };
            let has_envelope = self.definitions()[name]["properties"].get("jsonrpc").is_some();
            return self.check(name, &if has_envelope { message.clone() } else { contents.into() });
        }
        if contents.len() != 1 {
            return vec!["a response holds only a result or an error".to_owned()];
        }
        match message.get("result") {
            Some(result) => self.check(&self.result_of(request, result), result),
            None => match message["error"]["code"].as_i64() {
                Some(-32021) => self.check("MissingRequiredClientCapabilityError", message),
                Some(-32022) => self.check("UnsupportedProtocolVersionError", message),
                _ if self.definitions().contains_key("Error") => {
                    self.check("Error", &message["error"])
                }
                _ => self.check("JSONRPCError", message),
            },
        }
    }

    fn result_of(&self, request: &str, result: &Value) -> String {
        if result["resultType"] == "input_required" {
            return "InputRequiredResult".to_owned();
        }
        let name = self
            .definition_name("ClientRequest", request)
            .map(|name| name.replace("Request", "Result"));
        let name = name.filter(|name| self.definitions().contains_key(name));
        name.unwrap_or_else(|| "EmptyResult".to_owned())
    }

    fn check(&self, name: &str, value: &Value) -> Vec<String> {
        if !self.definitions().contains_key(name) {
            return vec![format!("there is no {name}")];
        }
        let schema = schema_of_definition(&self.document, self.section, name);
        let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        let errors = validator.iter_errors(value);
        errors.map(|error| format!("{name}{}: {error}", error.instance_path())).collect()
    }

    fn definitions(&self) -> &Map<String, Value> {
        self.document[self.section].as_object().unwrap()
    }

    /// The method and the name of each message in a union.
    fn members(&self, union: &str) -> impl Iterator<Item = (&str, &str)> {
        let members = self.document[self.section][union]["anyOf"].as_array().into_iter().flatten();
        members.map(|member| {
            let name = member["$ref"].as_str().unwrap().rsplit('/').next().unwrap();
            (self.definitions()[name]["properties"]["method"]["const"].as_str().unwrap(), name)
        })
    }

    /// Returns the name of the member of `union` that has this `method`.
    fn definition_name(&self, union: &str, method: &str) -> Option<&str> {
        self.members(union).find(|(other, _)| *other == method).map(|(_, name)| name)
    }
}

/// Returns a schema that checks one of `document`'s definitions.
fn schema_of_definition(document: &Value, section: &str, name: &str) -> Value {
    let mut schema = document.clone();
    schema["$ref"] = format!("#/{section}/{name}").into();
    schema
}

/// Forbids other fields wherever `schema` names some.
fn forbid_unknown_fields(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Object(fields)) = schema.get_mut("properties")
        && !fields.is_empty()
    {
        for (name, field) in fields {
            // A tool's schemas may use all of JSON Schema.
            if name != "inputSchema" && name != "outputSchema" {
                forbid_unknown_fields(field);
            }
        }
        schema.insert("additionalProperties".into(), false.into());
    }
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            ("anyOf", Value::Array(options)) => {
                for option in options {
                    forbid_unknown_fields(option);
                }
            }
            ("items" | "additionalProperties", inner) => forbid_unknown_fields(inner),
            _ => {}
        }
    }
}

async fn bundled(revision: Revision) -> Value {
    let output = command("node").args(["schema.js", revision.as_str()]).output().await;
    let output = output.expect(SETUP_HINT);
    assert!(output.status.success(), "{}\n{SETUP_HINT}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The conformance suite lacks the schema of 2024-11-05, which is that of 2025-03-26 without audio
/// and these fields.
fn without_additions(mut schema: Value) -> Value {
    let definitions = &mut schema["definitions"];
    definitions["AudioContent"] = false.into();
    for (parent, field) in [
        ("/Tool/properties", "annotations"),
        ("/ServerCapabilities/properties", "completions"),
        ("/ProgressNotification/properties/params/properties", "message"),
    ] {
        definitions.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(field).unwrap();
    }
    schema
}
