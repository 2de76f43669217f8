//! A parsed template and its parts.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::pattern::Pattern;
use crate::{TemplateError, Variables, change_key, expand, parse, prefix};

/// An RFC 6570 URI template, or a fixed URI. The [crate's page](crate) says what it matches.
#[derive(Clone)]
pub struct Template {
    text: Box<str>,
    parts: Vec<Part>,
    /// Empty for a fixed URI, which the router finds in a hash map.
    pub(crate) patterns: Vec<Pattern>,
}

impl Template {
    /// Parses a template, refusing one that could not be matched back from its expansions.
    pub fn parse(text: &str) -> Result<Template, TemplateError> {
        let to_error = |kind| TemplateError { template: text.into(), kind };
        let parts = parse::parts(text).map_err(to_error)?;
        let mut template = Template { text: text.into(), parts, patterns: Vec::new() };
        if !template.is_fixed() {
            template.patterns = Pattern::all_of(&template.parts).map_err(to_error)?;
        }
        Ok(template)
    }

    /// The template as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it has no variables, and so names one URI.
    pub fn is_fixed(&self) -> bool {
        self.variables().next().is_none()
    }

    /// The names of its variables, in the order written.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().flat_map(Part::variables).map(|variable| &*variable.name)
    }

    /// The URI with these values, in [canonical](crate::canonical) form.
    ///
    /// It departs from RFC 6570 only where the result would not match back: `{+x}` and `{#x}`
    /// escape every `%` and any delimiter that would end the value, and the first parameter
    /// present in `{?a}{&b}` gets the `?`.
    pub fn expand(&self, variables: &Variables) -> String {
        expand::uri(&self.parts, variables)
    }

    /// The longest text that the [`change_key`] of every matching URI starts with.
    ///
    /// For a fixed URI that is its whole key. The result is already spelled as a key, so compare
    /// it with keys as it is.
    ///
    /// ```
    /// use mcpcast_uri::Template;
    ///
    /// assert_eq!(Template::parse("orders://eu/{id}")?.literal_prefix(), "orders://eu/");
    /// // An optional part may be absent.
    /// assert_eq!(Template::parse("orders://eu{/id}")?.literal_prefix(), "orders://eu");
    /// // A key sorts the query, so another parameter may come before `v`.
    /// assert_eq!(Template::parse("orders://eu?v=2{&page}")?.literal_prefix(), "orders://eu?");
    /// # Ok::<(), mcpcast_uri::TemplateError>(())
    /// ```
    pub fn literal_prefix(&self) -> String {
        if self.is_fixed() {
            change_key(&self.expand(&Variables::default())).into_owned()
        } else {
            prefix::of_change_keys(&self.patterns)
        }
    }
}

impl FromStr for Template {
    type Err = TemplateError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Template::parse(text)
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.text).finish()
    }
}

/// A template is a sequence of these.
#[derive(Clone, Debug)]
pub(crate) enum Part {
    /// Text in canonical form.
    Literal(String),
    Expression(Expression),
}

impl Part {
    pub fn variables(&self) -> &[Variable] {
        match self {
            Part::Literal(_) => &[],
            Part::Expression(expression) => &expression.variables,
        }
    }
}

/// The text between a pair of braces. Adjacent lists of parameters, such as `{?a}{&b}`, are merged
/// into one expression.
#[derive(Clone, Debug)]
pub(crate) struct Expression {
    pub operator: Operator,
    pub variables: Vec<Variable>,
    /// Whether it was written as `{?a}{&b}`. Other libraries expand that to `&b=1` when `a` is
    /// absent, so that must match too.
    pub has_continuation: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: Arc<str>,
    /// Whether it was written with `*`, and so holds a list.
    pub exploded: bool,
}

/// The kind of an expression, which its first character gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    /// `{x}`
    Simple,
    /// `{+x}`
    Reserved,
    /// `{#x}`
    Fragment,
    /// `{.x}`
    Label,
    /// `{/x}`
    Path,
    /// `{;x}`
    Matrix,
    /// `{?x}`
    Query,
    /// `{&x}`
    Continuation,
}

impl Operator {
    /// The delimiter before the first value, which is empty for `{x}` and `{+x}`.
    pub fn leading_delimiter(self) -> &'static str {
        match self {
            Operator::Simple | Operator::Reserved => "",
            Operator::Fragment => "#",
            Operator::Query => "?",
            _ => self.separator(),
        }
    }

    /// Whether the expression may be absent from a URI, which its leading delimiter would show.
    pub fn is_optional(self) -> bool {
        !self.leading_delimiter().is_empty()
    }

    /// The delimiter between values.
    pub fn separator(self) -> &'static str {
        match self {
            Operator::Simple | Operator::Reserved | Operator::Fragment => ",",
            Operator::Label => ".",
            Operator::Path => "/",
            Operator::Matrix => ";",
            Operator::Query | Operator::Continuation => "&",
        }
    }

    /// Whether values are written as `name=value`.
    pub fn is_named(self) -> bool {
        matches!(self, Operator::Matrix | Operator::Query | Operator::Continuation)
    }

    /// Whether delimiters in a value stay raw.
    pub fn keeps_delimiters(self) -> bool {
        matches!(self, Operator::Reserved | Operator::Fragment)
    }
}

/// The component of a URI that a part of a template lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Component {
    Path,
    Query,
    Fragment,
}

impl Component {
    /// The component in which `parts` end.
    pub fn after(parts: &[Part]) -> Component {
        let opened = |part: &Part| match part {
            Part::Literal(text) => Component::opened_by(text),
            Part::Expression(expression) => {
                Component::opened_by(expression.operator.leading_delimiter())
            }
        };
        parts.iter().map(opened).max().unwrap_or(Component::Path)
    }

    fn opened_by(text: &str) -> Component {
        if text.contains('#') {
            Component::Fragment
        } else if text.contains('?') {
            Component::Query
        } else {
            Component::Path
        }
    }
}
