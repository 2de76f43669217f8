//! Finding resources by their URI, name, title and description.

use std::time::Duration;

use futures_util::StreamExt;
use percent_encoding::percent_decode_str;

use crate::catalog::{Context, Error, Focus, SearchHit, SearchQuery, SearchResults};
use crate::protocol::ResourceInfo;

/// How long the lists are read. A lister may have no end of entries.
const TIME_LIMIT: Duration = Duration::from_secs(5);

const MOST_WORDS: usize = 32;

/// What a word is worth in a URI, name or title, and in a description.
const IN_NAME: f32 = 0.8;
const IN_DESCRIPTION: f32 = 0.5;

/// These words of a plain question say nothing of what it is about.
const FILLER: [&str; 24] = [
    "a", "an", "and", "are", "can", "do", "does", "for", "how", "i", "in", "is", "it", "my", "of",
    "on", "or", "the", "to", "what", "when", "where", "which", "with",
];

/// Searches the resources and templates that have no search handler.
pub(super) async fn search(cx: &Context, query: &SearchQuery) -> SearchResults {
    let mut ranking = Ranking::new(query);
    let scan = async {
        let prefix = query.under.as_deref().unwrap_or_default();
        for template in cx.all_templates().await? {
            let resource = cx.request.catalog.resource_declared_as(&template.uri_template);
            if resource.is_none_or(|resource| resource.search.is_none()) {
                ranking.add(ResourceInfo {
                    title: template.title,
                    description: template.description,
                    ..ResourceInfo::new(template.uri_template, template.name)
                });
            }
        }
        let mut listed = cx.all_listed(prefix, Focus::Unsearchable);
        while let Some(entry) = listed.next().await {
            ranking.add(entry?);
        }
        Ok::<_, Error>(())
    };
    let notes = match tokio::time::timeout(TIME_LIMIT, scan).await {
        Ok(Ok(())) => Vec::new(),
        Ok(Err(error)) => vec![format!("Some resources could not be searched: {error}")],
        Err(_) => {
            vec!["Not all resources were searched in time. Narrow the search with `under`.".into()]
        }
    };
    SearchResults { hits: ranking.best, notes }
}

struct Ranking<'a> {
    query: &'a SearchQuery,
    words: Vec<String>,
    /// The best come first.
    best: Vec<SearchHit>,
}

impl<'a> Ranking<'a> {
    fn new(query: &'a SearchQuery) -> Self {
        let text = query.text.to_lowercase();
        let telling = words_of(&text).filter(|word| !FILLER.contains(word));
        Self { query, words: telling.take(MOST_WORDS).map(Into::into).collect(), best: Vec::new() }
    }

    fn add(&mut self, entry: ResourceInfo) {
        let uri = percent_decode_str(&entry.uri).decode_utf8_lossy();
        let title = entry.title.as_deref().unwrap_or_default();
        let names = format!("{uri} {} {title}", entry.name).to_lowercase();
        let description = entry.description.as_deref().unwrap_or_default().to_lowercase();
        let mut score = 0.0;
        for word in &self.words {
            if has_word(&names, word) {
                score += IN_NAME;
            } else if has_word(&description, word) {
                score += IN_DESCRIPTION;
            }
        }
        if score == 0.0 || !self.query.covers(&entry.uri) {
            return;
        }
        let score = score / f32::from(u8::try_from(self.words.len()).unwrap_or(u8::MAX));
        let place = self.best.partition_point(|hit| hit.score >= score);
        let hit = SearchHit::new(entry.uri, score);
        self.best
            .insert(place, SearchHit { title: entry.title, excerpt: entry.description, ..hit });
        self.best.truncate(self.query.limit);
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// A word also matches with a short ending, as `order` does `orders`. Outside ASCII it matches
/// anywhere, since some scripts have no spaces.
fn has_word(text: &str, wanted: &str) -> bool {
    let is_with_ending = |stem: &str, word: &str| {
        let ending = word.strip_prefix(stem).filter(|_| stem.len() >= 3);
        ending.is_some_and(|ending| ending.len() <= 3 && ending.chars().all(char::is_alphabetic))
    };
    if !wanted.is_ascii() {
        return text.contains(wanted);
    }
    words_of(text)
        .any(|word| word == wanted || is_with_ending(word, wanted) || is_with_ending(wanted, word))
}
