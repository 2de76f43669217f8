//! Runs one search of a snapshot, and turns its best matches into hits.

use std::collections::HashSet;
use std::path::Path;

use mcpcast::{SearchHit, SearchQuery, SearchResults};

use super::excerpt::Excerpt;
use super::query::Query;
use super::ranking::{Match, Ranking, Searched};
use super::snapshot::Snapshot;
use super::{Files, weights};
use crate::sources::disk::ReadError;
use crate::sources::document::Format;

/// This many more matches are read than were asked for, since reading may change their order.
const SPARE_MATCHES: usize = 10;

/// Searches `snapshot`, whose contents of the `stale` files must not be used.
pub fn find(
    files: &dyn Files,
    snapshot: &Snapshot,
    stale: &HashSet<String>,
    request: &SearchQuery,
) -> anyhow::Result<SearchResults> {
    let is_covered = |path: &str| request.under.is_none() || request.covers(&files.uri(path));
    let mut searched = vec![Searched::Nothing; snapshot.files.capacity()];
    let mut covered = 0;
    let mut past_cap = 0;
    for (number, file) in snapshot.files.iter().filter(|(_, file)| is_covered(&file.path)) {
        let is_stale = stale.contains(&*file.path);
        searched[number] = if is_stale { Searched::PathOnly } else { Searched::Everything };
        covered += 1;
        past_cap += usize::from(file.is_past_cap && !is_stale);
    }

    let query = Query::parse(&request.text);
    let ranking = Ranking::new(snapshot, &searched, &query)?;
    let is_one_file =
        covered == 1 && request.under.as_ref().is_some_and(|under| !under.ends_with(['/', ':']));
    let mut hits = Vec::new();
    for found in ranking.best(request.limit.saturating_add(SPARE_MATCHES), is_one_file)? {
        let path = &snapshot.files[found.file].path;
        match read_hit(files, path, &found, &query, &ranking.passage_worth) {
            Ok(hit) if is_one_file && hit.line.is_none() && !hits.is_empty() => {}
            Ok(hit) => hits.push(hit),
            Err(error) if error.is_shortage() => return Err(error.into()),
            // The file has gone, or can no longer be read.
            Err(_) => {}
        }
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    hits.truncate(request.limit);

    let waiting = stale.iter().filter(|path| is_covered(path)).count();
    Ok(SearchResults { hits, notes: notes(&files.uri(""), &query, waiting, past_cap) })
}

fn read_hit(
    files: &dyn Files,
    path: &str,
    found: &Match,
    query: &Query,
    worth: &[f32],
) -> Result<SearchHit, ReadError> {
    let mut hit = SearchHit::new(files.uri(path), found.score);
    hit.title = files.title(path);
    if let (Some(file), Some(span)) = (files.open(path)?, found.span)
        && let Some(excerpt) =
            Excerpt::read(&file, Format::of(Path::new(path)), span, query, worth)?
    {
        hit.score += weights::PHRASE * excerpt.phrase_share;
        hit.line = Some(excerpt.line);
        hit.column = excerpt.column;
        hit.excerpt = Some(excerpt.text);
    }
    // A good match in the text alone gets about a quarter of the most. The root keeps the order,
    // and puts such a match level with another source's resource whose name has some of the words.
    hit.score = hit.score.sqrt().min(1.0);
    Ok(hit)
}

fn notes(prefix: &str, query: &Query, waiting: usize, past_cap: usize) -> Vec<String> {
    let count = |files| if files == 1 { "1 file".into() } else { format!("{files} files") };
    let mut notes = Vec::new();
    if query.is_cut {
        notes.push("The query is long, so only its start was searched for.".into());
    }
    if waiting > 0 {
        notes.push(format!(
            "The index of {prefix} is still incomplete: it lacks the contents of {}. \
             Search again shortly.",
            count(waiting)
        ));
    }
    if past_cap > 0 {
        notes.push(format!(
            "The index of {prefix} is full: {} can be found by name only, or only in part.",
            count(past_cap)
        ));
    }
    notes
}
