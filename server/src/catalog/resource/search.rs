//! What a resource's search handler takes and gives.

use crate::catalog::{Context, FromContext, Input, Result};

/// What someone is searching for. A [search handler](super::Resource::search) takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchQuery {
    /// Words, or a plain question. It has no syntax.
    pub text: String,
    /// A prefix or one resource's URI, if only that is to be searched. See
    /// [`covers`](Self::covers).
    pub under: Option<String>,
    /// The most hits to give.
    pub limit: usize,
}

impl SearchQuery {
    /// A search of everything for `text`.
    pub fn new(text: impl Into<String>, limit: usize) -> Self {
        Self { text: text.into(), under: None, limit }
    }

    /// Whether `uri` is [`under`](Self::under) itself or lies beneath it.
    pub fn covers(&self, uri: &str) -> bool {
        let Some(under) = &self.under else { return true };
        let (uri, under) = (mcpcast_uri::canonical(uri), mcpcast_uri::canonical(under));
        uri.strip_prefix(&*under).is_some_and(|rest| {
            rest.is_empty() || rest.starts_with('/') || under.ends_with(['/', ':'])
        })
    }
}

impl FromContext for SearchQuery {
    fn from_context(cx: &Context) -> Result<Self> {
        match &*cx.input {
            Input::Search(query) => Ok(query.clone()),
            _ => Err("only a search handler can take a `SearchQuery`".into()),
        }
    }
}

/// One resource that a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SearchHit {
    /// The URI to read.
    pub uri: String,
    /// How well it answers the query, from 0 to 1. The hits of all sources are sorted by this.
    pub score: f32,
    /// Its name for people.
    pub title: Option<String>,
    /// The line of the best match, counted from 1.
    pub line: Option<u64>,
    /// In a very long line, the character to read from, counted from 1.
    pub column: Option<u64>,
    /// A little of its text, from that line on.
    pub excerpt: Option<String>,
}

impl SearchHit {
    /// A hit with no title, line or excerpt.
    pub fn new(uri: impl Into<String>, score: f32) -> Self {
        Self { uri: uri.into(), score, title: None, line: None, column: None, excerpt: None }
    }
}

/// What a search found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SearchResults {
    /// The best come first.
    pub hits: Vec<SearchHit>,
    /// Sentences for whoever searched, such as that an index is not complete yet.
    pub notes: Vec<String>,
}
