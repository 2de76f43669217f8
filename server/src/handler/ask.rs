//! What a handler can ask of the client: a form, a model's reply, or its roots.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Context;
use crate::model::{Capability, Elicited, Root, Sampled, Sampling};
use crate::protocol::{Adapt, Fault};
use crate::{Error, Result, schema};

impl Capability {
    fn name_and_method(self) -> (&'static str, &'static str) {
        match self {
            Self::Elicitation => ("elicitation", "elicitation/create"),
            Self::Sampling => ("sampling", "sampling/createMessage"),
            Self::Roots => ("roots", "roots/list"),
        }
    }
}

/// Questions to the client. Each has a `name`, unique within the handler, under which its answer
/// is kept between runs. Questions awaited together, as with `tokio::try_join!`, go out together.
impl Context {
    /// Whether the client can be asked this. Asking when it cannot is an error.
    pub fn supports(&self, capability: Capability) -> bool {
        let peer = self.scope.personal_peer();
        let all: Value = serde_json::from_str(&peer.capabilities).unwrap_or_default();
        let Some(declared) = all[capability.name_and_method().0].as_object() else { return false };
        let has_forms = declared.contains_key("form") || !declared.contains_key("url");
        capability != Capability::Elicitation || (peer.revision.has_elicitation() && has_forms)
    }

    /// Shows the user a form made from `T`, a struct of strings, numbers, booleans and enums.
    ///
    /// The handler [may be run again from its
    /// start](Self#a-handler-may-be-run-again-from-its-start).
    pub async fn elicit<T>(&self, name: &str, message: &str) -> Result<Elicited<T>>
    where
        T: DeserializeOwned + JsonSchema,
    {
        self.elicit_with_schema(name, message, schema::form::<T>()).await
    }

    /// Like [`elicit`](Self::elicit), with the form's JSON Schema given outright.
    pub async fn elicit_with_schema<T: DeserializeOwned>(
        &self,
        name: &str,
        message: &str,
        mut schema: Value,
    ) -> Result<Elicited<T>> {
        #[derive(Deserialize)]
        #[serde(tag = "action", rename_all = "lowercase")]
        enum Answer {
            Accept { content: Option<Value> },
            Decline,
            Cancel,
        }
        let validator = jsonschema::validator_for(&schema)?;
        if !self.scope.peer.revision.adapt_form(&mut schema) {
            return Err(Error::message(
                "This client's forms cannot offer a choice of several values",
            ));
        }
        let params = json!({ "message": message, "requestedSchema": schema });
        Ok(match self.question(Capability::Elicitation, name, params).await? {
            Answer::Decline => Elicited::Declined,
            Answer::Cancel => Elicited::Cancelled,
            Answer::Accept { content } => {
                let content = content.unwrap_or_else(|| json!({}));
                schema::check(&validator, &content).map_err(|why| bad_answer(name, why))?;
                Elicited::Accepted(T::deserialize(content).map_err(|why| bad_answer(name, why))?)
            }
        })
    }

    /// Asks the client's model for a reply.
    ///
    /// The handler [may be run again from its
    /// start](Self#a-handler-may-be-run-again-from-its-start).
    pub async fn sample(&self, name: &str, mut request: Sampling) -> Result<Sampled> {
        request.messages.adapt(self.scope.peer.revision);
        self.question(Capability::Sampling, name, json!(request)).await
    }

    /// Asks which folders the client works in.
    ///
    /// The handler [may be run again from its
    /// start](Self#a-handler-may-be-run-again-from-its-start).
    pub async fn roots(&self, name: &str) -> Result<Vec<Root>> {
        #[derive(Deserialize)]
        struct Answer {
            roots: Vec<Root>,
        }
        Ok(self.question::<Answer>(Capability::Roots, name, json!({})).await?.roots)
    }

    async fn question<T: DeserializeOwned>(
        &self,
        capability: Capability,
        name: &str,
        params: Value,
    ) -> Result<T> {
        let (needed, method) = capability.name_and_method();
        if !self.supports(capability) {
            let failure = Fault::MissingCapability
                .because(format!("This request needs a client with the {needed} capability"))
                .with_data(json!({ "requiredCapabilities": { needed: {} } }));
            return Err(failure.into());
        }
        let answer = self.scope.ask(name, method, params).await?;
        T::deserialize(answer).map_err(|why| bad_answer(name, why))
    }
}

fn bad_answer(name: &str, why: impl std::fmt::Display) -> Error {
    // Not `InvalidParams`, which a tool would pass to the model: the host made this mistake.
    Fault::Application(-32602).because(format!("Invalid answer to `{name}`: {why}")).into()
}
