//! Sessionless requests that take several rounds, because their handler asks the client questions.
//!
//! The node keeps nothing between rounds. The answers so far travel through the client, sealed in
//! the result's `requestState`.

use serde_json::json;

use super::seal::SealTerms;
use super::{Reply, Sealer};
use crate::catalog::{Context, Input};
use crate::protocol::{Failure, FailureKind, Meta, Retry};

/// One attempt at a request whose handler may ask questions.
pub(super) struct Round<'a> {
    pub(super) cx: &'a Context,
    pub(super) sealer: &'a Sealer,
    /// The URI, tool or prompt that the request is for.
    pub(super) name: &'a str,
}

impl Round<'_> {
    /// Lets the handler ask questions, and gives it the answers so far.
    pub(super) async fn begin(&self, retry: Option<Box<Retry>>) -> Result<(), Failure> {
        let request = &self.cx.request;
        // The questions of a nested operation belong to the rounds of the client's own request.
        if !request.is_nested() {
            request.questions().allow();
        }
        if let Some(retry) = retry {
            request.questions().set_answers(Box::pin(self.all_answers(*retry)).await?);
        }
        Ok(())
    }

    /// If the handler stopped at a question that has no answer yet, gives the reply that asks it.
    /// Any other failure stays one.
    pub(super) async fn on_failure(&self, failure: Failure) -> Result<Reply, Failure> {
        if *failure.kind() != FailureKind::NeedsInput || self.cx.request.is_nested() {
            return Err(failure);
        }
        let round = self.cx.request.questions().take_round();
        let state = Box::pin(self.sealer.seal(&self.terms(), round.used_answers)).await?;
        Ok(Reply::InputRequired(Meta::from_iter([
            ("inputRequests".into(), round.questions.into()),
            ("requestState".into(), state.into()),
        ])))
    }

    /// The answers of this round together with those of the earlier ones.
    async fn all_answers(&self, Retry { mut answers, state }: Retry) -> Result<Meta, Failure> {
        if let Some(state) = state {
            let Some(earlier) = self.sealer.open::<Meta>(&self.terms(), &state).await? else {
                return Err(FailureKind::InvalidParams.because(
                    "Invalid `requestState`: it has expired, was altered, or belongs to another request",
                ));
            };
            // An earlier answer cannot be changed, since the later questions depended on it.
            answers.extend(earlier);
        }
        Ok(answers)
    }

    fn terms(&self) -> SealTerms<'_> {
        let purpose = match &*self.cx.input {
            Input::Tool { arguments } => json!(["tool", self.name, arguments]),
            Input::Prompt { arguments, .. } => json!(["prompt", self.name, arguments]),
            _ => json!(["resource", self.name]),
        };
        let request = &self.cx.request;
        SealTerms {
            caller: &request.peer.caller,
            purpose,
            lifetime: request.limits().answer_timeout,
        }
    }
}
