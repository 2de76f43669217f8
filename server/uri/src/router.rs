//! Finds the template that serves a URI.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::capture::Capture;
use crate::pattern::Pattern;
use crate::trie::Trie;
use crate::wildcard::Wildcard;
use crate::{Conflict, InvalidUri, Template, Variables, canonical, local_file};

/// Finds which of many templates a URI belongs to.
///
/// A look-up takes time linear in the URI. Templates that do not fit the URI cost it nothing.
#[derive(Debug)]
pub struct Router<T> {
    values: Vec<T>,
    /// Maps the canonical form of each fixed URI to its index in `values`.
    fixed: HashMap<Box<str>, usize>,
    /// The patterns of all the other templates.
    trie: Trie,
    /// The route of each pattern in `trie`, indexed by the pattern's rank.
    pattern_routes: Vec<PatternRoute>,
}

/// Where a pattern leads, and how to read its variables.
#[derive(Debug)]
struct PatternRoute {
    value_index: usize,
    captures: Vec<Capture>,
}

impl<T> Router<T> {
    /// Builds a router, unless two of the templates match exactly the same URIs.
    pub fn new(routes: impl IntoIterator<Item = (Template, T)>) -> Result<Self, Conflict> {
        let (templates, values): (Vec<Template>, Vec<T>) = routes.into_iter().unzip();
        let fixed = index_fixed_uris(&templates)?;
        refuse_equal_patterns(&templates)?;

        let mut candidates = Vec::new();
        for (value_index, template) in templates.iter().enumerate() {
            for pattern in &template.patterns {
                candidates.push(Candidate { value_index, template, pattern });
            }
        }
        candidates.sort_by_cached_key(Candidate::preference);
        let trie = Trie::new(candidates.iter().map(|candidate| &*candidate.pattern.tokens));
        let pattern_routes = candidates.iter().map(Candidate::route).collect();
        Ok(Router { values, fixed, trie, pattern_routes })
    }

    /// The route for `uri` and its decoded variables, or `None` if no template matches.
    ///
    /// A fixed URI wins, then the template with the most literal text, then the one with the
    /// narrowest variables. The order in which they were given never counts.
    pub fn find(&self, uri: &str) -> Result<Option<(&T, Variables)>, InvalidUri> {
        let uri = canonical(uri);
        if let Some(&value_index) = self.fixed.get(&*uri) {
            return Ok(Some((&self.values[value_index], Variables::default())));
        }
        if let Some(found) = self.find_pattern(&uri)? {
            return Ok(Some(found));
        }
        // A template such as `file://{host}/{name}` fits only another spelling of a local file.
        for spelling in local_file::other_spellings(&uri) {
            if let Some(found) = self.find_pattern(&spelling)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn find_pattern(&self, uri: &str) -> Result<Option<(&T, Variables)>, InvalidUri> {
        let Some(found) = self.trie.find(uri) else { return Ok(None) };
        let route = &self.pattern_routes[found.rank];
        let mut variables = Variables::default();
        for (capture, span) in route.captures.iter().zip(&found.spans) {
            capture.read(&uri[span.start..span.end], &mut variables)?;
        }
        Ok(Some((&self.values[route.value_index], variables)))
    }
}

/// A pattern that has yet to be ranked.
struct Candidate<'a> {
    value_index: usize,
    template: &'a Template,
    pattern: &'a Pattern,
}

impl<'a> Candidate<'a> {
    /// Returns a key that sorts the preferred pattern first.
    fn preference(&self) -> impl Ord + use<'a> {
        let most_literal_text = Reverse(self.pattern.literal_len());
        let narrowest_variables: u32 = self.pattern.wildcards().map(Wildcard::breadth).sum();
        // A byte sorts before a wildcard.
        let earliest_literal_text = &self.pattern.tokens;
        let fewest_optional_parts = self.template.patterns.len();
        // The template's text breaks any tie, so that the order of registration never does.
        let text = self.template.as_str();
        (most_literal_text, narrowest_variables, earliest_literal_text, fewest_optional_parts, text)
    }

    fn route(&self) -> PatternRoute {
        PatternRoute { value_index: self.value_index, captures: self.pattern.captures.clone() }
    }
}

/// Maps each fixed URI to its index in `templates`. Fails if one appears twice.
fn index_fixed_uris(templates: &[Template]) -> Result<HashMap<Box<str>, usize>, Conflict> {
    let mut indexes = HashMap::default();
    for (index, template) in templates.iter().enumerate() {
        if template.is_fixed() {
            let uri = template.expand(&Variables::default());
            if let Some(earlier) = indexes.insert(uri.into(), index) {
                return Err(conflict(&templates[earlier], template));
            }
        }
    }
    Ok(indexes)
}

/// Fails if two templates with variables have exactly the same patterns.
fn refuse_equal_patterns(templates: &[Template]) -> Result<(), Conflict> {
    let mut seen = HashMap::default();
    for template in templates.iter().filter(|template| !template.is_fixed()) {
        let tokens: Vec<_> = template.patterns.iter().map(|pattern| &pattern.tokens).collect();
        if let Some(earlier) = seen.insert(tokens, template) {
            return Err(conflict(earlier, template));
        }
    }
    Ok(())
}

fn conflict(first: &Template, second: &Template) -> Conflict {
    Conflict { first: first.to_string(), second: second.to_string() }
}
