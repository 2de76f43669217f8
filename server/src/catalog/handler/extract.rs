//! The arguments that a handler can take.

use std::any::{TypeId, type_name};
use std::collections::BTreeMap;

use mcpcast_uri::Variables;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, Input, strings};
use crate::auth::Caller;
use crate::catalog::schema::{self, TypeSchema};
use crate::catalog::tool::arguments::{Dates, review};
use crate::catalog::tool::portable;
use crate::catalog::{Error, Page, Result};

/// A value that a handler can take as an argument.
///
/// ```
/// use mcpcast::{Context, Error, FromContext, Result};
///
/// struct Tenant(String);
///
/// impl FromContext for Tenant {
///     fn from_context(cx: &Context) -> Result<Self> {
///         let tenant = cx.caller().tenant().ok_or_else(Error::not_found)?;
///         Ok(Self(tenant.to_owned()))
///     }
/// }
/// ```
pub trait FromContext: Sized {
    /// Takes the value from the request. An error is the handler's result.
    fn from_context(cx: &Context) -> Result<Self>;

    #[doc(hidden)]
    fn require(_: &mut Requirements) {}
}

/// What a handler's arguments ask for, so that it can be checked and advertised before any call.
#[derive(Debug, Default)]
pub struct Requirements {
    pub(in crate::catalog) states: Vec<StateType>,
    pub(in crate::catalog) arguments: Option<TypeSchema>,
    /// For a handler that parses the URI's variables, how to bring them into one spelling.
    pub(in crate::catalog) respell: Option<fn(&Variables) -> Option<Variables>>,
    /// For such a handler, whether they parse.
    pub(in crate::catalog) parses: Option<fn(&Variables) -> bool>,
}

#[derive(Debug)]
pub(in crate::catalog) struct StateType {
    pub(in crate::catalog) id: TypeId,
    pub(in crate::catalog) name: &'static str,
}

/// A clone of the value of this type that was given to [`Builder::state`](crate::Builder::state).
#[derive(Clone, Copy, Debug)]
pub struct State<T>(pub T);

impl<T: Clone + Send + Sync + 'static> FromContext for State<T> {
    fn from_context(cx: &Context) -> Result<Self> {
        match cx.request.catalog.states.get::<T>() {
            Some(state) => Ok(Self(state.clone())),
            None => Err(format!("the server has no state of type {}", type_name::<T>()).into()),
        }
    }

    fn require(requirements: &mut Requirements) {
        requirements.states.push(StateType { id: TypeId::of::<T>(), name: type_name::<T>() });
    }
}

/// The variables of a URI template, as one struct or map.
///
/// A field is a string, number, `bool`, enum of plain variants, or anything that deserializes from
/// a string. `Option` suits a variable that may be absent, and `Vec` an exploded one.
#[derive(Clone, Copy, Debug)]
pub struct Vars<T>(pub T);

impl<T: DeserializeOwned> FromContext for Vars<T> {
    fn from_context(cx: &Context) -> Result<Self> {
        strings::parse(cx.variables()).map(Self)
    }

    fn require(requirements: &mut Requirements) {
        requirements.respell = Some(strings::respell::<T>);
        requirements.parses = Some(|variables| strings::parse::<T>(variables).is_ok());
    }
}

/// The arguments of a tool or prompt, as one struct. Its schema is what clients are shown.
#[derive(Clone, Copy, Debug)]
pub struct Args<T>(pub T);

impl<T: DeserializeOwned + JsonSchema> FromContext for Args<T> {
    fn from_context(cx: &Context) -> Result<Self> {
        match &*cx.input {
            Input::Tool { arguments } => parse_json(arguments, "arguments")
                .map(Self)
                .map_err(|error| explain_bad_date::<T>(arguments).unwrap_or(error)),
            _ => strings::parse(cx.variables()).map(Self),
        }
    }

    fn require(requirements: &mut Requirements) {
        requirements.arguments = Some(schema::input::<T>());
    }
}

/// The `params` of an [`Extension`](crate::Extension)'s method, without their `_meta`.
#[derive(Clone, Copy, Debug)]
pub struct Params<T>(pub T);

impl<T: DeserializeOwned> FromContext for Params<T> {
    fn from_context(cx: &Context) -> Result<Self> {
        match &*cx.input {
            Input::Method { params } => parse_json(params, "params").map(Self),
            _ => Err("only the method of an extension can take `Params`".into()),
        }
    }
}

/// A date type's own error seldom says what would do, and inside a tagged enum it has no path.
fn explain_bad_date<T: JsonSchema>(arguments: &Value) -> Option<Error> {
    let schema = portable::for_models(&schema::input::<T>().schema);
    let mistake = review(&schema, &mut arguments.clone(), Dates::Checked).err()?;
    Some(Error::invalid_params(format!("Invalid arguments: {mistake}")))
}

fn parse_json<T: DeserializeOwned>(json: &Value, what: &str) -> Result<T> {
    // Tracking the path costs time, so it is done only to explain a failure.
    T::deserialize(json).or_else(|_| {
        serde_path_to_error::deserialize(json)
            .map_err(|error| Error::invalid_params(format!("Invalid {what}: {error}")))
    })
}

/// A value to return as JSON: `application/json` from a resource, structured output from a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

/// The variable or argument that a completer is asked about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partial {
    /// Which one is being typed.
    pub name: String,
    /// What has been typed so far.
    pub value: String,
    /// The ones that are filled in already.
    pub filled: BTreeMap<String, String>,
}

impl FromContext for Partial {
    fn from_context(cx: &Context) -> Result<Self> {
        match &*cx.input {
            Input::Partial(partial) => Ok(partial.clone()),
            _ => Err("only a completer can take a `Partial`".into()),
        }
    }
}

impl FromContext for Page {
    fn from_context(cx: &Context) -> Result<Self> {
        match &*cx.input {
            Input::Page(page) => Ok(page.clone()),
            _ => Err("only a lister can take a `Page`".into()),
        }
    }
}

impl FromContext for Context {
    fn from_context(cx: &Context) -> Result<Self> {
        Ok(cx.clone())
    }
}

impl FromContext for Caller {
    fn from_context(cx: &Context) -> Result<Self> {
        Ok(cx.caller().clone())
    }
}
