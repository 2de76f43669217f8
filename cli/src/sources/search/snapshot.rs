//! One state of a folder's index, which searches read while the next is written.

use std::sync::Arc;

use slab::Slab;
use tantivy::{Index, ReloadPolicy, Searcher};

use super::passages::Bookmark;
use super::schema::Fields;

/// The index as of one commit.
pub struct Snapshot {
    pub searcher: Searcher,
    pub fields: Fields,
    /// The files, by the numbers that their documents hold.
    pub files: Slab<IndexedFile>,
}

impl Snapshot {
    /// Opens the last commit of `index`, which has these `files`.
    pub fn new(index: &Index, fields: Fields, files: Slab<IndexedFile>) -> tantivy::Result<Self> {
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { searcher: reader.searcher(), fields, files })
    }
}

/// What is known of a file beside its documents.
#[derive(Clone, Debug)]
pub struct IndexedFile {
    pub path: Arc<str>,
    /// How many bytes of its text are indexed.
    pub length: u64,
    /// Where indexing can go on if the file has only grown.
    pub bookmark: Option<Bookmark>,
    /// Whether some or all of its text was left out because the index is full.
    pub is_past_cap: bool,
}

impl IndexedFile {
    /// Returns a file of which no text is indexed.
    pub fn new(path: Arc<str>) -> Self {
        Self { path, length: 0, bookmark: None, is_past_cap: false }
    }
}
