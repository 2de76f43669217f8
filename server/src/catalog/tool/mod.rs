//! Declaring tools.

pub(super) mod arguments;
mod dates;
pub(super) mod portable;
mod returns;

pub use returns::IntoToolResult;
use serde_json::{Value, json};

use super::handler::Requirements;
use super::options::shared_options;
use super::{BoxedHandler, Handler, IntoResult};
use crate::auth::Access;
use crate::protocol::{ToolAnnotations, ToolInfo, ToolResult};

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
    pub(crate) call: BoxedHandler<ToolResult>,
    pub(crate) guard: Option<BoxedHandler<bool>>,
    pub(super) type_enforces_input_schema: bool,
    /// Whether the input schema was written by hand, so that it is shown and applied as it is.
    pub(super) has_own_input_schema: bool,
    /// Whether the output schema was written by hand, so that results may not fit it.
    pub(super) has_own_output_schema: bool,
}

impl Tool {
    /// A tool whose schemas come from `handler`'s [`Args`](crate::Args) and return type.
    pub fn new<H, A>(name: impl Into<String>, handler: H) -> Self
    where
        H: Handler<A, Output: IntoToolResult + 'static>,
    {
        let mut call = BoxedHandler::new(handler, IntoToolResult::into_tool_result);
        let arguments = call.requirements.arguments.take();
        let type_enforces_input_schema =
            arguments.as_ref().is_none_or(|arguments| arguments.type_enforces_it);
        let mut input_schema = arguments.map_or_else(|| json!({}), |arguments| arguments.schema);
        if let Some(schema) = input_schema.as_object_mut() {
            // Some model APIs refuse a tool whose schema lacks either of these.
            schema.entry("type").or_insert("object".into());
            schema.entry("properties").or_insert(json!({}));
        }
        let output_schema = H::Output::output_schema();
        let info =
            ToolInfo { name: name.into(), input_schema, output_schema, ..ToolInfo::default() };
        Self {
            info,
            access: Access::default(),
            call,
            guard: None,
            type_enforces_input_schema,
            has_own_input_schema: false,
            has_own_output_schema: false,
        }
    }

    shared_options!();

    /// Replaces the schema that arguments are shown as and checked against.
    pub fn input_schema(mut self, schema: Value) -> Self {
        self.info.input_schema = schema;
        self.type_enforces_input_schema = false;
        self.has_own_input_schema = true;
        self
    }

    /// Replaces the schema of the structured output, against which each result is then checked.
    pub fn output_schema(mut self, schema: Value) -> Self {
        self.info.output_schema = Some(schema);
        self.has_own_output_schema = true;
        self
    }

    /// Decides whether the caller may list and call the tool. Where the handler returns `false`,
    /// the tool does not exist for that caller. It is not given the arguments.
    pub fn guard<H: Handler<A, Output: IntoResult<bool> + 'static>, A>(
        mut self,
        handler: H,
    ) -> Self {
        self.guard = Some(BoxedHandler::new(handler, IntoResult::into_result));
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

    /// Whether it may change something, so that stopping it halfway or repeating it could do harm.
    pub(crate) fn may_write(&self) -> bool {
        self.info.annotations.as_ref().and_then(|hints| hints.read_only_hint) != Some(true)
    }

    pub(super) fn requirements(&self) -> impl Iterator<Item = &Requirements> {
        let guard = self.guard.as_ref().map(|handler| &*handler.requirements);
        [&*self.call.requirements].into_iter().chain(guard)
    }

    fn annotate(mut self, set: impl FnOnce(&mut ToolAnnotations)) -> Self {
        set(self.info.annotations.get_or_insert_default());
        self
    }
}
