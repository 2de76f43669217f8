//! `tools/call`, `prompts/get` and `completion/complete`.

use std::sync::Arc;

use mcpcast_uri::Variables;
use serde_json::Value;

use super::rounds::Round;
use super::{Reply, Sealer};
use crate::catalog::{
    CheckedTool, Context, Error, Input, Partial, Prompt, RequestState, TimeLimit,
};
use crate::protocol::{
    Completable, CompletionRequest, Failure, FailureKind, PromptInfo, Retry, Revision, TRY_AGAIN,
    ToolResult,
};

const MOST_PROMPT_ARGUMENTS: usize = 256;

pub(super) async fn call_tool(
    request: &Arc<RequestState>,
    sealer: &Sealer,
    tool: &CheckedTool,
    mut arguments: Value,
    retry: Option<Box<Retry>>,
) -> Result<Reply, Failure> {
    let validity = tool.check_arguments(&mut arguments);
    let cx = request.context(Input::Tool { arguments });
    let round = Round { cx: &cx, sealer, name: &tool.tool.info.name };
    round.begin(retry).await?;
    if let Err(reason) = validity {
        let failure = FailureKind::InvalidParams.because(format!("Invalid arguments: {reason}"));
        return show_to_model(failure, request.peer.revision).map(Reply::Tool);
    }
    match run_tool(tool, &cx).await {
        Ok(result) => Ok(Reply::Tool(result)),
        Err(failure) => round.on_failure(failure).await,
    }
}

async fn run_tool(checked: &CheckedTool, cx: &Context) -> Result<ToolResult, Failure> {
    let name = &checked.tool.info.name;
    let limit = TimeLimit { name: "tool_timeout", duration: cx.request.limits().tool_timeout };
    let result = checked.tool.call.run_within(cx, name, limit).await?;
    let error = match result.and_then(|result| check_output(checked, result)) {
        Ok(result) => return Ok(result),
        Err(error) => error,
    };
    let failure = cx.request.to_client_failure(error, name, "");
    // A 503 invites the host to repeat the call, although part of it may have been done.
    if matches!(failure.kind(), FailureKind::Unavailable) && checked.tool.may_write() {
        return Ok(ToolResult::error(format!(
            "The tool did not finish, and may have made its change all the same. Check before \
             calling it again. The cause: {}",
            failure.message().trim_end_matches(TRY_AGAIN),
        )));
    }
    show_to_model(failure, cx.request.peer.revision)
}

fn check_output(tool: &CheckedTool, result: ToolResult) -> Result<ToolResult, Error> {
    if let Some(validator) = &tool.output_validator
        && !result.is_error
    {
        let output = result.structured_content.as_ref().unwrap_or(&Value::Null);
        validator
            .check(output)
            .map_err(|reason| format!("the result does not fit the output schema: {reason}"))?;
    }
    Ok(result)
}

/// Turns a failure that the model can act on into a result, since only results reach the model. Any
/// other stays an error, for the host.
fn show_to_model(failure: Failure, revision: Revision) -> Result<ToolResult, Failure> {
    let is_for_model = match failure.kind() {
        FailureKind::Internal | FailureKind::ResourceNotFound => true,
        FailureKind::InvalidParams => revision.shows_argument_errors(),
        FailureKind::MissingCapability => !revision.has_missing_capability_error(),
        _ => false,
    };
    if is_for_model { Ok(ToolResult::error(failure.message())) } else { Err(failure) }
}

pub(super) async fn get_prompt(
    request: &Arc<RequestState>,
    sealer: &Sealer,
    prompt: &Prompt,
    arguments: Value,
    retry: Option<Box<Retry>>,
) -> Result<Reply, Failure> {
    let info = &prompt.info;
    let variables = prompt_variables(&arguments, info)?;
    let cx = request.context(Input::Prompt { arguments, variables });
    let round = Round { cx: &cx, sealer, name: &info.name };
    round.begin(retry).await?;
    match prompt.get.run(&cx, &info.name).await {
        Ok(mut result) => {
            result.description = result.description.or_else(|| info.description.clone());
            Ok(Reply::Prompt(result))
        }
        Err(failure) => round.on_failure(failure).await,
    }
}

/// A prompt's arguments as strings. The specification says that they are strings already, but a
/// number or a boolean is clear enough.
fn prompt_variables(arguments: &Value, prompt: &PromptInfo) -> Result<Variables, Failure> {
    let given = arguments.as_object().into_iter().flatten();
    if given.clone().count() > MOST_PROMPT_ARGUMENTS {
        let message = format!("A prompt takes {MOST_PROMPT_ARGUMENTS} arguments at most");
        return Err(FailureKind::InvalidParams.because(message));
    }
    let is_optional = |name: &str| {
        prompt.arguments.iter().any(|argument| argument.name == name && !argument.required)
    };
    let strings = given.filter_map(|(name, value)| {
        let text = match value {
            Value::Null => return None,
            // A form sends an optional argument that was left blank as an empty string.
            Value::String(text) if text.is_empty() && is_optional(name) => return None,
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        Some((name.as_str(), mcpcast_uri::Value::One(text)))
    });
    Ok(strings.collect())
}

pub(super) async fn complete(
    request: &Arc<RequestState>,
    CompletionRequest { of, name, value, filled }: CompletionRequest,
) -> Result<Reply, Failure> {
    let (owner, completer) = match &of {
        Completable::Template { uri } => (uri, &request.permitted_template(uri)?.complete),
        Completable::Prompt { name } => (name, &request.permitted_prompt(name).await?.complete),
    };
    let Some(completer) = completer else { return Ok(Reply::Completion(Vec::new())) };
    let partial = Partial { name, value, filled };
    let values = completer.run(&request.context(Input::Partial(partial.clone())), owner).await?;
    Ok(Reply::Completion(match &of {
        Completable::Template { uri } => {
            request.permitted_completions(uri, &partial, values).await?
        }
        Completable::Prompt { .. } => values,
    }))
}
