//! Declaring prompts.

use serde_json::Value;

use super::handler::Requirements;
use super::options::shared_options;
use super::{BoxedHandler, Error, Handler, IntoResult, Result};
use crate::auth::Access;
use crate::protocol::{PromptArgument, PromptInfo, PromptMessage, PromptResult};

/// A conversation starter that a user picks and fills in.
///
/// This is the form for closures and for values known only at run time. For a function, the
/// [`#[prompt]`](macro@crate::prompt) attribute takes the same options.
///
/// ```
/// let review = mcpcast::Prompt::new("review", || async { "Review my last change." });
/// ```
#[derive(Debug)]
pub struct Prompt {
    pub(crate) info: PromptInfo,
    pub(crate) access: Access,
    pub(crate) get: BoxedHandler<PromptResult>,
    pub(crate) complete: Option<BoxedHandler<Vec<String>>>,
    pub(crate) guard: Option<BoxedHandler<bool>>,
}

impl Prompt {
    /// A prompt whose arguments are the fields of `handler`'s [`Args`](crate::Args).
    pub fn new<H, A>(name: impl Into<String>, handler: H) -> Self
    where
        H: Handler<A, Output: IntoPrompt + 'static>,
    {
        let get = BoxedHandler::new(handler, IntoPrompt::into_prompt);
        let arguments = match &get.requirements.arguments {
            Some(generated) => arguments(&generated.schema),
            None => Vec::new(),
        };
        let info = PromptInfo { name: name.into(), arguments, ..PromptInfo::default() };
        Self { info, access: Access::default(), get, complete: None, guard: None }
    }

    shared_options!();

    /// Suggests values for the arguments. The handler takes a [`Partial`](crate::Partial).
    pub fn complete<H, A>(mut self, handler: H) -> Self
    where
        H: Handler<A, Output: IntoResult<Vec<String>> + 'static>,
    {
        self.complete = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    /// Decides whether the caller may list and get the prompt. Where the handler returns `false`,
    /// the prompt does not exist for that caller. It is not given the arguments.
    pub fn guard<H: Handler<A, Output: IntoResult<bool> + 'static>, A>(
        mut self,
        handler: H,
    ) -> Self {
        self.guard = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    pub(super) fn requirements(&self) -> impl Iterator<Item = &Requirements> {
        let complete = self.complete.as_ref().map(|handler| &*handler.requirements);
        let guard = self.guard.as_ref().map(|handler| &*handler.requirements);
        [&*self.get.requirements].into_iter().chain(complete).chain(guard)
    }
}

/// Required arguments come first and as declared, since some hosts take arguments by position.
fn arguments(schema: &Value) -> Vec<PromptArgument> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let rank = |name: &str| required.iter().position(|other| other == name);
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut arguments: Vec<_> = properties
        .map(|(name, property)| PromptArgument {
            name: name.clone(),
            description: property["description"].as_str().map(str::to_owned),
            required: rank(name).is_some(),
        })
        .collect();
    arguments.sort_by_key(|argument| rank(&argument.name).unwrap_or(usize::MAX));
    arguments
}

/// A value that a prompt's handler may return: a string, which is one message from the user; a
/// [`PromptMessage`] or a `Vec` of them; a [`PromptResult`]; or a `Result` of any of these.
pub trait IntoPrompt {
    /// The result.
    fn into_prompt(self) -> Result<PromptResult>;
}

impl IntoPrompt for PromptResult {
    fn into_prompt(self) -> Result<PromptResult> {
        Ok(self)
    }
}

impl IntoPrompt for Vec<PromptMessage> {
    fn into_prompt(self) -> Result<PromptResult> {
        Ok(PromptResult { description: None, messages: self })
    }
}

impl IntoPrompt for PromptMessage {
    fn into_prompt(self) -> Result<PromptResult> {
        vec![self].into_prompt()
    }
}

impl IntoPrompt for String {
    fn into_prompt(self) -> Result<PromptResult> {
        PromptMessage::user(self).into_prompt()
    }
}

impl IntoPrompt for &'static str {
    fn into_prompt(self) -> Result<PromptResult> {
        self.to_owned().into_prompt()
    }
}

impl<T: IntoPrompt, E: Into<Error>> IntoPrompt for Result<T, E> {
    fn into_prompt(self) -> Result<PromptResult> {
        self.map_err(Into::into)?.into_prompt()
    }
}
