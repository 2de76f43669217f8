//! The numbers that ranking rests on. `bench/search/ranking.py` measures the effect of a change.
//!
//! Apart from the bonuses the weights add up to 1, so a score is the share of the most that the
//! query could get.

use super::query::{Query, QueryTerm};

/// One of the places in which a term is counted.
#[derive(Debug)]
pub struct Part {
    weight: f32,
    /// How many occurrences give half of the weight at the usual length. BM25 calls it `k1`.
    saturation: f32,
    /// How much a greater length counts against a match, from 0 to 1. BM25 calls it `b`.
    length_penalty: f32,
    /// It is fixed, so that scores compare between folders and one huge file changes no others.
    usual_length: f32,
}

/// A file's path. Its length is in terms.
pub const PATH: Part =
    Part { weight: 0.08, saturation: 0.5, length_penalty: 0.5, usual_length: 6.0 };
/// A file's title. Its length is in terms.
pub const TITLE: Part =
    Part { weight: 0.13, saturation: 0.5, length_penalty: 0.75, usual_length: 5.0 };
/// All headings of a file. The length is the file's, in bytes.
pub const HEADINGS: Part =
    Part { weight: 0.09, saturation: 0.6, length_penalty: 0.5, usual_length: 16_000.0 };
/// All text of a file. Its length is in bytes.
pub const TEXT: Part =
    Part { weight: 0.38, saturation: 3.0, length_penalty: 0.6, usual_length: 16_000.0 };
/// The text of one passage. Its length is in terms.
pub const PASSAGE: Part =
    Part { weight: 0.17, saturation: 0.8, length_penalty: 0.3, usual_length: 200.0 };
/// The headings in one passage. Their length is in terms.
pub const PASSAGE_HEADINGS: Part =
    Part { weight: 0.07, saturation: 0.5, length_penalty: 0.5, usual_length: 5.0 };
/// The weight of having the query's terms next to each other, in their order.
pub const PHRASE: f32 = 0.08;
/// What is added for the file whose path is the query, so that it beats those that mention it.
const PATH_BONUS: f32 = 0.75;
/// The same for a query with no `/` or `.`, which is more likely meant as a topic.
const NAME_BONUS: f32 = 0.25;
/// What a weak term is worth beside another that is as rare.
const WEAK_TERM: f32 = 0.2;

impl Part {
    /// Returns BM25's score for a term that occurs `count` times, from 0 to the part's weight.
    pub fn score(&self, count: f32, length: f32) -> f32 {
        let stretch = 1.0 - self.length_penalty + self.length_penalty * length / self.usual_length;
        self.weight * count / (count + self.saturation * stretch)
    }
}

/// Returns what `term` is worth if `count` of `total` files or passages have it. The rarer it is,
/// the more: this is BM25's inverse document frequency.
pub fn worth(term: &QueryTerm, count: usize, total: usize) -> f32 {
    let without = total.saturating_sub(count) as f32;
    let rarity = ((without + 0.5) / (count as f32 + 0.5)).ln_1p();
    if term.is_weak { rarity * WEAK_TERM } else { rarity }
}

/// Returns what is added to the score of the file at `path` if `query` names it.
pub fn bonus(query: &Query, path: &str) -> f32 {
    let most = if query.as_path.contains(['/', '.']) { PATH_BONUS } else { NAME_BONUS };
    most * query.path_share(path)
}
