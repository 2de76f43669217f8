//! The URIs that a model may have meant, when the one that it gave is not found.

use std::time::Duration;

use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use strsim::jaro_winkler;

use crate::Context;

const MOST_HINTS: usize = 5;

/// A URI that is less similar than this would only mislead.
const LEAST_SIMILARITY: f64 = 0.7;

/// Only this much of the end of each URI is compared, which bounds the cost.
const COMPARED_CHARACTERS: usize = 100;

/// How long the list is read. A lister may have no end of entries.
const TIME_LIMIT: Duration = Duration::from_secs(3);

struct Hint {
    uri: String,
    similarity: f64,
}

/// The listed URIs and the templates that are most like `missing`, with the best first.
pub(super) async fn nearest(cx: &Context, missing: &str) -> Vec<String> {
    let wanted = Spelling::of(missing);
    let templates = cx.all_templates().await.unwrap_or_default();
    // A model that has the scheme right does not mean a resource of another.
    let own_scheme = format!("{}:", scheme(missing));
    let knows_scheme = templates.iter().any(|info| info.uri_template.starts_with(&own_scheme));
    let mut best: Vec<Hint> = Vec::new();
    let mut listed = cx
        .resources_under(if knows_scheme { &own_scheme } else { "" })
        .take_until(Box::pin(tokio::time::sleep(TIME_LIMIT)));
    while let Some(Ok(entry)) = listed.next().await {
        let similarity = wanted.similarity(&Spelling::of(&entry.uri));
        if similarity >= LEAST_SIMILARITY && entry.uri != missing {
            let place = best.partition_point(|hint| hint.similarity >= similarity);
            best.insert(place, Hint { uri: entry.uri, similarity });
            best.truncate(MOST_HINTS);
        }
    }
    let has_similar_scheme =
        |template: &String| jaro_winkler(&scheme(template), &scheme(missing)) >= LEAST_SIMILARITY;
    let templates = templates.into_iter().map(|info| info.uri_template).filter(has_similar_scheme);
    best.into_iter().map(|hint| hint.uri).chain(templates).take(MOST_HINTS).collect()
}

fn scheme(uri: &str) -> String {
    uri.chars().take_while(|&character| character != ':').take(COMPARED_CHARACTERS).collect()
}

/// A URI without its scheme and escapes, in lower case.
struct Spelling {
    path: String,
}

impl Spelling {
    fn of(uri: &str) -> Self {
        let path = uri.split_once(':').map_or(uri, |(_, rest)| rest).trim_matches('/');
        let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
        let skipped = path.chars().count().saturating_sub(COMPARED_CHARACTERS);
        Self { path: path.chars().skip(skipped).collect() }
    }

    /// The last segment without its extension.
    fn stem(&self) -> &str {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }

    /// The name counts most, since a model often has that right and the directory wrong.
    fn similarity(&self, other: &Self) -> f64 {
        0.75 * jaro_winkler(self.stem(), other.stem())
            + 0.25 * jaro_winkler(&self.path, &other.path)
    }
}
