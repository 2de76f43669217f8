//! What a handler can ask of the client: a form, a model's reply, or its roots.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Context;
use crate::catalog::schema::{self, TypeSchema};
use crate::catalog::validation::Validator;
use crate::catalog::{Error, Result};
use crate::protocol::names::method;
use crate::protocol::{
    Adapt, Capability, Elicited, FailureKind, Root, Sampled, Sampling, adapt_form,
};

impl Capability {
    /// Its key in a client's capabilities.
    fn name(self) -> &'static str {
        match self {
            Self::Elicitation => "elicitation",
            Self::Sampling => "sampling",
            Self::Roots => "roots",
        }
    }

    /// The method of the request that uses it.
    fn method(self) -> &'static str {
        match self {
            Self::Elicitation => method::ELICITATION_CREATE,
            Self::Sampling => method::SAMPLING_CREATE_MESSAGE,
            Self::Roots => method::ROOTS_LIST,
        }
    }
}

/// Questions to the client. Each has a `name`, unique within the handler, under which its answer
/// is kept between runs. Questions awaited together, as with `tokio::try_join!`, go out together.
impl Context {
    /// Whether the client can be asked this. Asking when it cannot is an error.
    pub fn supports(&self, capability: Capability) -> bool {
        let revision = self.request.personal_peer().revision;
        let all = self.request.client_capabilities();
        let Some(declared) = all[capability.name()].as_object() else { return false };
        // A client that names no mode of elicitation has forms.
        let has_forms = declared.contains_key("form") || !declared.contains_key("url");
        capability != Capability::Elicitation || (revision.has_elicitation() && has_forms)
    }

    /// Shows the user a form made from `T`, a struct of strings, numbers, booleans and enums.
    ///
    /// The handler [may be run again from its
    /// start](Self#a-handler-may-be-run-again-from-its-start).
    pub async fn elicit<T>(&self, name: &str, message: &str) -> Result<Elicited<T>>
    where
        T: DeserializeOwned + JsonSchema,
    {
        self.show_form(name, message, schema::form::<T>()).await
    }

    /// Like [`elicit`](Self::elicit), with the form's JSON Schema given outright.
    #[cfg(feature = "validation")]
    pub async fn elicit_with_schema<T: DeserializeOwned>(
        &self,
        name: &str,
        message: &str,
        schema: Value,
    ) -> Result<Elicited<T>> {
        self.show_form(name, message, TypeSchema { schema, type_enforces_it: false }).await
    }

    async fn show_form<T: DeserializeOwned>(
        &self,
        name: &str,
        message: &str,
        TypeSchema { mut schema, type_enforces_it }: TypeSchema,
    ) -> Result<Elicited<T>> {
        #[derive(Deserialize)]
        #[serde(tag = "action", rename_all = "lowercase")]
        enum Answer {
            Accept { content: Option<Value> },
            Decline,
            Cancel,
        }
        let validator = Validator::new(&schema, type_enforces_it)
            .map_err(|reason| format!("the schema of the form `{name}` {reason}"))?;
        if !adapt_form(&mut schema, self.request.peer.revision) {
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
                validator.check(&content).map_err(|reason| bad_answer(name, reason))?;
                Elicited::Accepted(
                    T::deserialize(content).map_err(|reason| bad_answer(name, reason))?,
                )
            }
        })
    }

    /// Asks the client's model for a reply.
    ///
    /// The handler [may be run again from its
    /// start](Self#a-handler-may-be-run-again-from-its-start).
    pub async fn sample(&self, name: &str, mut request: Sampling) -> Result<Sampled> {
        request.messages.adapt(self.request.peer.revision);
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
        let needed = capability.name();
        if !self.supports(capability) {
            let failure = FailureKind::MissingCapability
                .because(format!("This request needs a client with the {needed} capability"))
                .with_data(json!({ "requiredCapabilities": { needed: {} } }));
            return Err(failure.into());
        }
        let answer = self.request.ask(name, capability.method(), params).await?;
        T::deserialize(answer).map_err(|reason| bad_answer(name, reason))
    }
}

fn bad_answer(name: &str, reason: impl std::fmt::Display) -> Error {
    // The host made this mistake. A tool would show `InvalidParams` to the model instead.
    FailureKind::Application(-32602).because(format!("Invalid answer to `{name}`: {reason}")).into()
}
