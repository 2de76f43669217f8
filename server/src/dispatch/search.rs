//! A search of everything that a caller may read: by each resource's own handler, and else by name.

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Dispatcher, name_search};
use crate::catalog::{
    Context, GUARDS_AT_ONCE, Input, RequestState, Resource, Result, SearchHit, SearchQuery,
    SearchResults, Window,
};
use crate::protocol::Failure;

/// The most hits that a handler is asked for, while guards hide those that it gave.
const MOST_CANDIDATES: usize = 1_000;

/// How much text is read to confirm an excerpt.
const CONFIRMED_CHARACTERS: usize = 100_000;

impl Context {
    /// Searches the resources that the caller may read, and gives the best hits first.
    ///
    /// A resource that has a [search handler](Resource::search) is asked. The others, and their
    /// templates, are found by URI, name, title and description. A source that fails becomes a
    /// note.
    pub async fn search_resources(&self, query: SearchQuery) -> Result<SearchResults> {
        let request = &Arc::new(self.request.nested()?);
        let catalog = &request.catalog;
        let prefix = mcpcast_uri::canonical(query.under.as_deref().unwrap_or_default());
        let searchable =
            catalog.fixed_after(None).chain(catalog.templates_after(None)).filter(|resource| {
                resource.search.is_some()
                    && resource.access.admits(&request.peer.caller)
                    && catalog.reaches_under(resource, &prefix)
            });
        let searches: Vec<_> =
            searchable.map(|resource| self.search_one(request, resource, &query)).collect();
        let (mut found, by_handlers) =
            tokio::join!(name_search::search(self, &query), join_all(searches));
        for results in by_handlers {
            found.hits.extend(results.hits);
            for note in results.notes {
                if !found.notes.contains(&note) {
                    found.notes.push(note);
                }
            }
        }
        found.hits.sort_by(|one, other| other.score.total_cmp(&one.score));
        found.hits.truncate(query.limit);
        Ok(found)
    }

    async fn search_one(
        &self,
        request: &Arc<RequestState>,
        resource: &Resource,
        query: &SearchQuery,
    ) -> SearchResults {
        self.permitted_results(request, resource, query).await.unwrap_or_else(|failure| {
            let note = format!("{} could not be searched: {failure}", resource.info.uri);
            SearchResults { hits: Vec::new(), notes: vec![note] }
        })
    }

    /// Asks the handler for more and more hits, until enough of them are the caller's to see.
    async fn permitted_results(
        &self,
        request: &Arc<RequestState>,
        resource: &Resource,
        query: &SearchQuery,
    ) -> Result<SearchResults, Failure> {
        let Some(handler) = &resource.search else { return Ok(SearchResults::default()) };
        let mut limit = query.limit;
        loop {
            let cx = request.context(Input::Search(SearchQuery { limit, ..query.clone() }));
            let SearchResults { hits, notes } = handler.run(&cx, &resource.info.name).await?;
            let is_all = hits.len() < limit || limit >= MOST_CANDIDATES;
            let check = |hit: SearchHit| async move {
                let is_permitted =
                    query.covers(&hit.uri) && request.may_see_listed(&hit.uri).await?;
                Ok::<_, Failure>(if is_permitted {
                    self.through_middleware(hit).await
                } else {
                    None
                })
            };
            let checked =
                stream::iter(hits).map(check).buffered(GUARDS_AT_ONCE.min(query.limit.max(1)));
            let permitted = checked.try_filter_map(|hit| std::future::ready(Ok(hit)));
            let hits: Vec<_> = permitted.take(query.limit).boxed().try_collect().await?;
            if is_all || hits.len() == query.limit {
                return Ok(SearchResults { hits, notes });
            }
            limit = (limit * 10).min(MOST_CANDIDATES);
        }
    }

    /// Middleware may refuse a read or redact it, and a handler's index knows nothing of that. So
    /// where there is any, a hit counts only if its excerpt is in what the caller can really read.
    async fn through_middleware(&self, hit: SearchHit) -> Option<SearchHit> {
        if Dispatcher::of(&self.request).parts.middleware.is_empty() {
            return Some(hit);
        }
        let line = hit.line.and_then(|line| line.try_into().ok()).unwrap_or(1);
        let window = Window {
            line,
            column: hit.column.unwrap_or(1),
            most_lines: usize::MAX,
            most_characters: CONFIRMED_CHARACTERS,
        };
        let contents = self.read_window(&hit.uri, window).await.ok()?;
        let is_readable = |word: &str| {
            contents.iter().any(|item| item.as_text().is_some_and(|text| text.contains(word)))
        };
        let excerpt = hit.excerpt.as_deref().unwrap_or_default();
        excerpt
            .split(|character: char| !character.is_alphanumeric())
            .all(|word| word.is_empty() || is_readable(word))
            .then_some(hit)
    }
}
