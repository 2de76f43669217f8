//! What is checked of each resource, tool and prompt when it is added to a catalog.

use std::sync::Arc;

use mcpcast_uri::Template;

use serde_json::Value;

use super::tool::{arguments, portable};
use super::validation::Validator;
use super::{BoxedHandler, BuildError, Prompt, Resource, Tool};
use crate::auth::Access;
use crate::protocol::MirroredArgument;

/// A resource with its template parsed.
#[derive(Clone, Debug)]
pub(super) struct CheckedResource {
    pub(super) template: Template,
    pub(super) resource: Arc<Resource>,
}

impl CheckedResource {
    pub(super) fn new(resource: Resource) -> Result<Self, BuildError> {
        let uri = &resource.info.uri;
        let template = Template::parse(uri)?;
        if resource.hint.public && resource.is_restricted() {
            let reason = "with scopes, tenants or a guard, its cache scope cannot be public";
            return Err(BuildError::invalid(uri, reason));
        }
        if template.is_fixed() && resource.list.is_some() {
            return Err(BuildError::invalid(uri, "only a template can list instances"));
        }
        check_scopes(uri, &resource.access)?;
        Ok(Self { template, resource: Arc::new(resource) })
    }
}

/// A tool with its schemas compiled.
#[derive(Debug)]
pub(crate) struct CheckedTool {
    pub(crate) tool: Tool,
    input_validator: Validator,
    /// Present for an output schema that was written by hand. A generated one always fits.
    pub(crate) output_validator: Option<Validator>,
    pub(crate) mirrored: Vec<MirroredArgument>,
}

impl CheckedTool {
    pub(super) fn new(mut tool: Tool) -> Result<Self, BuildError> {
        let name = &tool.info.name;
        let input_schema = &tool.info.input_schema;
        check_scopes(name, &tool.access)?;
        check_guard(name, tool.guard.as_ref())?;
        if input_schema["type"] != "object" {
            let reason = "its input schema must have the type \"object\"";
            return Err(BuildError::invalid(name, reason));
        }
        let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if !(1..=128).contains(&name.len()) || !name.bytes().all(is_name_byte) {
            let reason = "a tool's name is 1 to 128 letters, digits, `_`, `-` and `.`";
            return Err(BuildError::invalid(name, reason));
        }
        let input_validator = Validator::new(input_schema, tool.type_enforces_input_schema)
            .map_err(|why| BuildError::invalid(name, format!("its input schema {why}")))?;
        let output_validator = match &tool.info.output_schema {
            Some(schema) if tool.has_own_output_schema => Some(
                Validator::new(schema, false)
                    .map_err(|why| BuildError::invalid(name, format!("its output schema {why}")))?,
            ),
            _ => None,
        };
        // The validator keeps the schema as it was generated, and so still accepts a null.
        if !tool.has_own_input_schema {
            tool.info.input_schema = portable::for_models(input_schema);
        }
        let mirrored = MirroredArgument::find(&tool.info.input_schema)
            .map_err(|why| BuildError::invalid(name, why))?;
        Ok(Self { tool, input_validator, output_validator, mirrored })
    }

    /// Readies the arguments of a call for the handler, or says what is wrong with them.
    pub(crate) fn check_arguments(&self, values: &mut Value) -> Result<(), String> {
        if !self.tool.has_own_input_schema {
            arguments::review(&self.tool.info.input_schema, values, arguments::Dates::Unchecked)?;
        }
        self.input_validator.check(values)
    }
}

pub(super) fn check_prompt(prompt: Prompt) -> Result<Prompt, BuildError> {
    check_scopes(&prompt.info.name, &prompt.access)?;
    check_guard(&prompt.info.name, prompt.guard.as_ref())?;
    Ok(prompt)
}

fn check_scopes(name: &str, access: &Access) -> Result<(), BuildError> {
    // These are RFC 6749's scope characters, which a challenge header can quote as they are.
    let is_scope_byte = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    for scope in &access.scopes {
        if scope.is_empty() || !scope.bytes().all(is_scope_byte) {
            let reason =
                format!("the scope {scope:?} must be visible ASCII, with no space or quote");
            return Err(BuildError::invalid(name, reason));
        }
    }
    Ok(())
}

fn check_guard(name: &str, guard: Option<&BoxedHandler<bool>>) -> Result<(), BuildError> {
    if guard.is_some_and(|guard| guard.requirements.arguments.is_some()) {
        let reason = "its guard also runs for lists, and so cannot take `Args`: check the \
                      arguments in the handler";
        return Err(BuildError::invalid(name, reason));
    }
    Ok(())
}
