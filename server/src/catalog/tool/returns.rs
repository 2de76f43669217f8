//! What a tool's handler may return.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::catalog::{Error, Json, Result, schema};
use crate::protocol::{Content, ToolResult};

/// A value that a tool's handler may return.
///
/// | Returned | Becomes |
/// | --- | --- |
/// | `String`, `&'static str` | one text |
/// | [`Content`], `Vec<Content>` | that content |
/// | [`Json<T>`] | structured output with `T`'s schema, and the same as text |
/// | `serde_json::Value` | structured output with no schema, and the same as text |
/// | `()` | no content |
/// | [`ToolResult`] | itself |
/// | `Result<T, E>` | an error is a result with `isError`; see [`Error`] |
#[diagnostic::on_unimplemented(note = "to return a serializable value, wrap it in `mcpcast::Json`")]
pub trait IntoToolResult {
    /// The result.
    fn into_tool_result(self) -> Result<ToolResult>;

    /// The JSON Schema of the structured output, if the type has one.
    fn output_schema() -> Option<Value> {
        None
    }
}

impl IntoToolResult for ToolResult {
    fn into_tool_result(self) -> Result<ToolResult> {
        Ok(self)
    }
}

impl IntoToolResult for () {
    fn into_tool_result(self) -> Result<ToolResult> {
        Ok(ToolResult::default())
    }
}

impl IntoToolResult for Vec<Content> {
    fn into_tool_result(self) -> Result<ToolResult> {
        Ok(ToolResult { content: self, ..ToolResult::default() })
    }
}

macro_rules! one_content {
    ($($from:ty),*) => {$(
        impl IntoToolResult for $from {
            fn into_tool_result(self) -> Result<ToolResult> {
                vec![Content::from(self)].into_tool_result()
            }
        }
    )*};
}
one_content!(Content, String, &'static str);

impl IntoToolResult for Value {
    fn into_tool_result(self) -> Result<ToolResult> {
        let content = vec![Content::text(serde_json::to_string(&self)?)];
        Ok(ToolResult { content, structured_content: Some(self), ..ToolResult::default() })
    }
}

impl<T: Serialize + JsonSchema> IntoToolResult for Json<T> {
    fn into_tool_result(self) -> Result<ToolResult> {
        serde_json::to_value(self.0)?.into_tool_result()
    }

    fn output_schema() -> Option<Value> {
        Some(schema::output::<T>())
    }
}

impl<T: IntoToolResult, E: Into<Error>> IntoToolResult for Result<T, E> {
    fn into_tool_result(self) -> Result<ToolResult> {
        self.map_err(Into::into)?.into_tool_result()
    }

    fn output_schema() -> Option<Value> {
        T::output_schema()
    }
}
