//! Declaring tools.

mod resources;
mod returns;

pub(crate) use resources::resource_tools;
pub use returns::IntoToolResult;
use serde_json::{Value, json};

use crate::auth::Access;
use crate::handler::{Action, described};
pub(crate) use crate::protocol::Mirrored;
use crate::{Handler, ToolAnnotations, ToolInfo, ToolResult};

/// Something for a model to call.
///
/// This is the form for closures and for values known only at run time. For a function, the
/// [`#[tool]`](macro@crate::tool) attribute takes the same options.
///
/// ```
/// use mcpcast::{Args, Tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Greet {
///     name: String,
/// }
///
/// let greet = Tool::new("greet", |Args(greet): Args<Greet>| async move {
///     format!("Hello, {}", greet.name)
/// })
/// .read_only(true);
/// ```
#[derive(Debug)]
pub struct Tool {
    pub(crate) info: ToolInfo,
    pub(crate) access: Access,
    pub(crate) call: Action<ToolResult>,
    pub(crate) checks_output: bool,
}

impl Tool {
    /// A tool whose schemas come from `handler`'s [`Args`](crate::Args) and return type.
    pub fn new<H, A>(name: impl Into<String>, handler: H) -> Self
    where
        H: Handler<A, Output: IntoToolResult + 'static>,
    {
        let mut call = Action::new(handler, IntoToolResult::into_tool_result);
        let mut input_schema = call.needs.arguments.take().unwrap_or_else(|| json!({}));
        if let Some(schema) = input_schema.as_object_mut() {
            // Some model APIs refuse a tool that lacks either.
            schema.entry("type").or_insert("object".into());
            schema.entry("properties").or_insert(json!({}));
        }
        let output_schema = H::Output::output_schema();
        let info =
            ToolInfo { name: name.into(), input_schema, output_schema, ..ToolInfo::default() };
        Self { info, access: Access::default(), call, checks_output: false }
    }

    described!();

    /// Replaces the schema that arguments are shown as and checked against.
    pub fn input_schema(mut self, schema: Value) -> Self {
        self.info.input_schema = schema;
        self
    }

    /// Replaces the schema of the structured output, against which each result is then checked.
    pub fn output_schema(mut self, schema: Value) -> Self {
        (self.info.output_schema, self.checks_output) = (Some(schema), true);
        self
    }

    /// Says whether the tool changes nothing.
    pub fn read_only(self, hint: bool) -> Self {
        self.annotate(|hints| hints.read_only_hint = Some(hint))
    }

    /// Says whether the tool may delete or overwrite.
    pub fn destructive(self, hint: bool) -> Self {
        self.annotate(|hints| hints.destructive_hint = Some(hint))
    }

    /// Says whether repeating a call has no further effect.
    pub fn idempotent(self, hint: bool) -> Self {
        self.annotate(|hints| hints.idempotent_hint = Some(hint))
    }

    /// Says whether the tool reaches systems beyond the server's own.
    pub fn open_world(self, hint: bool) -> Self {
        self.annotate(|hints| hints.open_world_hint = Some(hint))
    }

    fn annotate(mut self, set: impl FnOnce(&mut ToolAnnotations)) -> Self {
        set(self.info.annotations.get_or_insert_default());
        self
    }
}
