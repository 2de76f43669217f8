//! `search_resources`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::text::{ResultText, one_line};
use super::uris;
use crate::{Args, Context, Error, NodeHandle, Result, SearchHit, SearchQuery};

const DEFAULT_HITS: u32 = 10;
const MOST_HITS: u32 = 50;
const MOST_QUERY_BYTES: usize = 2_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct SearchArgs {
    /// Words, an identifier or a plain question.
    query: String,
    /// The URI of a directory or a file, to search only there.
    under: Option<String>,
    /// How many results to give, up to 50. The default is 10.
    limit: Option<u32>,
}

pub(super) async fn search(
    cx: Context,
    node: NodeHandle,
    Args(SearchArgs { query, under, limit }): Args<SearchArgs>,
) -> Result<String> {
    if query.trim().is_empty() {
        return Err(Error::message("`query` is empty. To see what there is, use list_resources."));
    }
    if query.len() > MOST_QUERY_BYTES {
        return Err(Error::message(format!("`query` may be {MOST_QUERY_BYTES} bytes at most.")));
    }
    let limit = limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_HITS).min(MOST_HITS);
    let mut query = SearchQuery::new(query, limit as usize);
    query.under = uris::resolve_under(&cx, under).await?;
    let if_none = match &query.under {
        Some(_) => {
            "Nothing was found there. Check `under` with list_resources, or try other words."
        }
        None => "Nothing was found. Try other words, or browse with list_resources.",
    };
    let found = cx.search_resources(query).await?;

    let mut result = ResultText::new(&node);
    for note in &found.notes {
        result.try_add(&format!("Note: {}", one_line(note, 500)));
    }
    if found.hits.is_empty() {
        return Ok(result.finish(if_none));
    }
    for hit in &found.hits {
        if !result.try_add(&describe(hit)) {
            return Ok(result.finish("Further results did not fit."));
        }
    }
    Ok(result.finish(""))
}

fn describe(hit: &SearchHit) -> String {
    let mut text = hit.uri.clone();
    if hit.uri.contains('{') {
        text += " (a template: fill it in)";
    }
    if let Some(title) = &hit.title {
        text += &format!(" — {}", one_line(title, 150));
    }
    let place = hit.line.map(|line| match hit.column {
        Some(column) => format!("line {line}, after column {column}"),
        None => format!("line {line}"),
    });
    let excerpt = hit.excerpt.as_deref().map(|excerpt| one_line(excerpt, 400));
    let details: Vec<_> = place.into_iter().chain(excerpt).collect();
    if details.is_empty() { text } else { format!("{text}\n  {}", details.join(": ")) }
}
