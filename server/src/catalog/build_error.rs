//! Mistakes in what a server is built from.

/// Why a server could not be built, or its catalog could not be changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// A resource's URI or template is not valid.
    #[error(transparent)]
    Template(#[from] mcpcast_uri::TemplateError),
    /// Two resources match the same URIs.
    #[error(transparent)]
    Conflict(#[from] mcpcast_uri::Conflict),
    /// The Redis URL or prefix is not valid.
    #[cfg(feature = "redis")]
    #[error(transparent)]
    Redis(#[from] mcpcast_redis::Error),
    /// A function was registered without the attribute that describes it.
    #[error("`{function}` is not a function marked with #[{attribute}]")]
    NotDeclared {
        /// The function's path.
        function: &'static str,
        /// The attribute that it lacks.
        attribute: &'static str,
    },
    /// A handler takes state that the builder was not given.
    #[error("`{handler}` takes State<{state}>: pass one to the builder's `state`")]
    MissingState {
        /// The resource, tool, prompt or method.
        handler: String,
        /// The type of the state.
        state: &'static str,
    },
    /// Two values of one type were given as state, so a handler could not say which it wants.
    #[error(
        "state of the type {state} is given twice: give it once, or wrap each value in a type of \
         its own"
    )]
    DuplicateState {
        /// The type of the state.
        state: &'static str,
    },
    /// A declaration or a setting cannot work.
    #[error("`{name}`: {reason}")]
    Invalid {
        /// The resource, tool, prompt, extension or setting.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
}

impl BuildError {
    pub(crate) fn invalid(name: &str, reason: impl Into<String>) -> Self {
        Self::Invalid { name: name.to_owned(), reason: reason.into() }
    }
}
