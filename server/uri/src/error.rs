//! The errors for a template, a set of templates, or a URI.

use thiserror::Error;

/// Text that is not a usable URI template.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("invalid URI template `{template}`: {kind}")]
pub struct TemplateError {
    pub(crate) template: String,
    pub(crate) kind: TemplateErrorKind,
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub(crate) enum TemplateErrorKind {
    #[error("it has no scheme; begin it with one, such as `app://`")]
    NoScheme,
    #[error("a `{{` is never closed")]
    Unclosed,
    #[error("a `}}` was never opened")]
    Unopened,
    #[error("it holds a control character")]
    ControlCharacter,
    #[error("a `%` does not begin an escape; write a percent sign as `%25`")]
    StrayPercent,
    #[error("an expression has no variable name")]
    NoName,
    #[error(
        "`{0}` is not a variable name: use letters, digits, `_` and escapes, \
         and `{{/name}}` or `{{?name}}` for what is optional"
    )]
    BadName(String),
    #[error("the variable `{0}` is repeated")]
    Repeated(String),
    #[error("`{0}` keeps only a prefix of its value, which cannot be matched back")]
    PrefixModifier(String),
    #[error("`{0}` cannot be matched unambiguously: put some text between it and the one before")]
    Ambiguous(String),
    #[error("`{{&...}}` continues a query, but none has begun; use `{{?...}}`")]
    NoQuery,
    #[error("`{{?...}}` begins a query after one has begun; use `{{&...}}`")]
    SecondQuery,
    #[error("a query cannot follow the fragment")]
    QueryInFragment,
    #[error("only `{{&...}}` or a fragment can follow query parameters")]
    AfterQuery,
    #[error("its optional parts combine in more than {0} ways; make some of them parameters")]
    TooManyPatterns(usize),
}

/// Two templates that match exactly the same URIs, so that neither could be preferred.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("`{first}` and `{second}` match the same URIs; change or remove one of them")]
pub struct Conflict {
    pub(crate) first: String,
    pub(crate) second: String,
}

impl Conflict {
    /// The two templates, as they were written.
    pub fn templates(&self) -> [&str; 2] {
        [&self.first, &self.second]
    }
}

/// A URI that fits a template, but gives one of its variables a value that cannot be read.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("the variable `{variable}` {kind}")]
pub struct InvalidUri {
    pub(crate) variable: String,
    pub(crate) kind: InvalidUriKind,
}

impl InvalidUri {
    /// The name of the variable at fault.
    pub fn variable(&self) -> &str {
        &self.variable
    }
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum InvalidUriKind {
    #[error("has a `%` that does not begin an escape; write a percent sign as `%25`")]
    StrayPercent,
    #[error("is not UTF-8 once its escapes are decoded")]
    NotUtf8,
    #[error("takes one value, but is given several")]
    Repeated,
}
