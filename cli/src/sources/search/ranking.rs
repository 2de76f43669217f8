//! Scores the files of an index for a query.
//!
//! A file's score adds up BM25 over its path, its title, its headings, its whole text and its best
//! passage. Tantivy's own scorers cannot do that, since a file is many documents.

use tantivy::columnar::Column;
use tantivy::postings::Postings;
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocAddress, DocSet, TERMINATED, Term};

use super::passages::Span;
use super::query::{Query, QueryTerm};
use super::schema::{self, FILE_COLUMN};
use super::snapshot::Snapshot;
use super::weights::{self, HEADINGS, PASSAGE, PATH, TEXT, TITLE};

/// What a search may find of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Searched {
    Nothing,
    /// The index has older contents than the search may see.
    PathOnly,
    Everything,
}

/// A file, or a passage of one, that matches.
#[derive(Debug)]
pub struct Match {
    pub file: usize,
    /// The sum of the [`weights`] that it has earned.
    pub score: f32,
    /// `None` if only the path or the title matches.
    pub span: Option<Span>,
}

/// The scores of one query.
pub struct Ranking<'a> {
    snapshot: &'a Snapshot,
    /// What is searched of each file, by its number.
    searched: &'a [Searched],
    /// For each segment, the number of each document's file.
    file_columns: Vec<Column<u64>>,
    file_scores: Vec<f32>,
    /// Whether each file has a term that is not weak.
    is_found: Vec<bool>,
    /// For each segment, the score of each passage.
    passage_scores: Vec<Vec<f32>>,
    /// What each term of the query is worth in a file.
    file_worth: Vec<f32>,
    /// What each term of the query is worth in a passage.
    pub passage_worth: Vec<f32>,
}

/// The occurrences of a term in one field of one document.
struct Posting {
    address: DocAddress,
    file: usize,
    count: f32,
    /// How many terms the field has.
    length: f32,
}

impl<'a> Ranking<'a> {
    /// Scores every file and passage that has a term of `query`.
    pub fn new(
        snapshot: &'a Snapshot,
        searched: &'a [Searched],
        query: &Query,
    ) -> tantivy::Result<Self> {
        let segments = snapshot.searcher.segment_readers();
        let columns = segments.iter().map(|segment| segment.fast_fields().u64(FILE_COLUMN));
        let mut ranking = Self {
            snapshot,
            searched,
            file_columns: columns.collect::<Result<_, _>>()?,
            file_scores: vec![0.0; searched.len()],
            is_found: vec![false; searched.len()],
            passage_scores: segments.iter().map(|all| vec![0.0; all.max_doc() as usize]).collect(),
            file_worth: Vec::new(),
            passage_worth: Vec::new(),
        };
        for term in &query.terms {
            ranking.add_term(term)?;
        }
        let most: f32 = ranking.file_worth.iter().sum();
        for (number, file) in snapshot.files.iter().filter(|(number, _)| ranking.is_found[*number])
        {
            let score = &mut ranking.file_scores[number];
            *score = *score / most + weights::bonus(query, &file.path);
        }
        Ok(ranking)
    }

    /// Returns the best matches, best first: one for each file, unless `each_passage` is set.
    pub fn best(&self, limit: usize, each_passage: bool) -> tantivy::Result<Vec<Match>> {
        struct Candidate {
            file: usize,
            passage: Option<DocAddress>,
            passage_score: f32,
        }
        let by_name = |file| Candidate { file, passage: None, passage_score: 0.0 };
        let mut candidates: Vec<_> = (0..self.searched.len()).map(by_name).collect();
        for (segment, scores) in (0..).zip(&self.passage_scores) {
            for (doc, &passage_score) in (0..).zip(scores).filter(|(_, score)| **score > 0.0) {
                let address = DocAddress::new(segment, doc);
                let file = self.file_of(address);
                let mut candidate = Candidate { file, passage: Some(address), passage_score };
                if passage_score > candidates[file].passage_score {
                    std::mem::swap(&mut candidate, &mut candidates[file]);
                }
                if each_passage && candidate.passage.is_some() {
                    candidates.push(candidate);
                }
            }
        }
        candidates.retain(|candidate| self.is_found[candidate.file]);

        let most_for_passage: f32 = self.passage_worth.iter().sum();
        let score = |candidate: &Candidate| {
            self.file_scores[candidate.file] + candidate.passage_score / most_for_passage
        };
        // Paths break ties, so that every node gives the same order.
        let path = |candidate: &Candidate| &self.snapshot.files[candidate.file].path;
        candidates.sort_by(|a, b| score(b).total_cmp(&score(a)).then_with(|| path(a).cmp(path(b))));
        let mut matches = Vec::new();
        for candidate in candidates.iter().take(limit) {
            let span = candidate.passage.map(|DocAddress { segment_ord, doc_id }| {
                schema::span_of(self.snapshot.searcher.segment_reader(segment_ord), doc_id)
            });
            let span = span.transpose()?;
            matches.push(Match { file: candidate.file, score: score(candidate), span });
        }
        Ok(matches)
    }

    fn add_term(&mut self, term: &QueryTerm) -> tantivy::Result<()> {
        let Snapshot { searcher, fields, files } = self.snapshot;
        let in_path = self.postings(fields.path, term)?;
        let in_title = self.postings(fields.title, term)?;
        let in_headings = self.postings(fields.headings, term)?;
        let in_body = self.postings(fields.body, term)?;

        // What the term adds to each file's score, before its worth is known.
        let mut gains = vec![0.0; self.searched.len()];
        for (part, postings) in [(&PATH, &in_path), (&TITLE, &in_title)] {
            for posting in postings {
                gains[posting.file] += part.score(posting.count, posting.length);
            }
        }
        for (part, postings) in [(&HEADINGS, &in_headings), (&TEXT, &in_body)] {
            let mut counts = vec![0.0; gains.len()];
            for posting in postings {
                counts[posting.file] += posting.count;
            }
            for (file, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
                gains[file] += part.score(count, files[file].length as f32);
            }
        }
        let file_count = gains.iter().filter(|gain| **gain > 0.0).count();
        let file_worth = weights::worth(term, file_count, files.len());
        for (file, gain) in gains.into_iter().enumerate() {
            self.file_scores[file] += file_worth * gain;
            self.is_found[file] |=
                gain > 0.0 && !term.is_weak && self.searched[file] != Searched::Nothing;
        }

        let passage_count = (searcher.num_docs() as usize).saturating_sub(files.len());
        let passage_worth = weights::worth(term, in_body.len(), passage_count);
        for (part, postings) in [(&PASSAGE, in_body), (&weights::PASSAGE_HEADINGS, in_headings)] {
            for Posting { address, file, count, length } in postings {
                if self.searched[file] == Searched::Everything {
                    let scores = &mut self.passage_scores[address.segment_ord as usize];
                    scores[address.doc_id as usize] += passage_worth * part.score(count, length);
                }
            }
        }
        self.file_worth.push(file_worth);
        self.passage_worth.push(passage_worth);
        Ok(())
    }

    /// Returns the documents that have `term` in `field`, but for deleted and stale ones.
    fn postings(&self, field: Field, term: &QueryTerm) -> tantivy::Result<Vec<Posting>> {
        let term = Term::from_field_text(field, &term.text);
        let is_path = field == self.snapshot.fields.path;
        let mut found = Vec::new();
        for (number, segment) in (0..).zip(self.snapshot.searcher.segment_readers()) {
            let index = segment.inverted_index(field)?;
            let Some(mut postings) = index.read_postings(&term, IndexRecordOption::WithFreqs)?
            else {
                continue;
            };
            let lengths = segment.get_fieldnorms_reader(field)?;
            while postings.doc() != TERMINATED {
                let address = DocAddress::new(number, postings.doc());
                let file = self.file_of(address);
                if !segment.is_deleted(address.doc_id)
                    && (is_path || self.searched[file] != Searched::PathOnly)
                {
                    let count = postings.term_freq() as f32;
                    let length = lengths.fieldnorm(address.doc_id) as f32;
                    found.push(Posting { address, file, count, length });
                }
                postings.advance();
            }
        }
        Ok(found)
    }

    fn file_of(&self, address: DocAddress) -> usize {
        let column = &self.file_columns[address.segment_ord as usize];
        column.first(address.doc_id).unwrap_or_default() as usize
    }
}
