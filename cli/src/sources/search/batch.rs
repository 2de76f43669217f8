//! Writes one commit of a folder's index.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use slab::Slab;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::{Index, IndexWriter};

use super::Files;
use super::backlog::Moment;
use super::passages::Passages;
use super::schema::Fields;
use super::snapshot::IndexedFile;
use super::storage::Room;
use crate::sources::disk::ReadError;
use crate::sources::document::Format;
use crate::sources::text_file::TextFile;

/// A larger file may be spread over several batches, and is not indexed afresh when it grows.
pub const LARGE_FILE_BYTES: u64 = 256 << 10;
/// A batch ends after this much text, which bounds its memory and how long an edit waits for it.
const BATCH_BYTES: u64 = 4 << 20;
/// About what a file's name costs, so that a batch of empty files also ends.
const NAME_BYTES: u64 = 256;
const BUFFER_BYTES: usize = 24 << 20;
/// A segment with more documents is not merged, which bounds the time and memory of a merge.
const MAX_MERGED_DOCUMENTS: usize = 2500;

/// A file whose text is being indexed.
pub struct FileInProgress {
    pub path: Arc<str>,
    number: usize,
    passages: Passages,
    is_large: bool,
    /// The file was opened after this moment, so it has every change until then.
    opened: Moment,
}

/// The changes that one commit will make. Dropping it undoes them.
pub struct Batch<'a> {
    source: &'a dyn Files,
    writer: IndexWriter,
    fields: Fields,
    files: Slab<IndexedFile>,
    numbers: HashMap<Arc<str>, usize>,
    /// It counts text at its full size, which is more than the index usually needs for it.
    room: Room,
    /// The room as it was measured before the batch.
    first_room: Room,
    outcome: Outcome,
}

/// What became of the files of a batch.
#[derive(Default)]
pub struct Outcome {
    /// Each file that is done, with the moment until which the index has its changes.
    pub finished: Vec<(Arc<str>, Moment)>,
    /// The files that a later batch must go on with.
    pub unfinished: Vec<FileInProgress>,
}

impl<'a> Batch<'a> {
    /// Starts to change `index`, which has these `files`.
    pub fn new(
        index: &Index,
        fields: Fields,
        files: Slab<IndexedFile>,
        source: &'a dyn Files,
        room: Room,
    ) -> tantivy::Result<Self> {
        let options = IndexWriterOptions::builder()
            .memory_budget_per_thread(BUFFER_BYTES)
            .num_merge_threads(1)
            .build();
        let writer = index.writer_with_options(options)?;
        let mut policy = LogMergePolicy::default();
        policy.set_max_docs_before_merge(MAX_MERGED_DOCUMENTS);
        policy.set_min_layer_size(100);
        policy.set_del_docs_ratio_before_merge(0.25);
        writer.set_merge_policy(Box::new(policy));

        let numbers = files.iter().map(|(number, file)| (file.path.clone(), number)).collect();
        let outcome = Outcome::default();
        Ok(Self { source, writer, fields, files, numbers, room, first_room: room, outcome })
    }

    /// Whether the batch should take no more of a file of this kind. It also ends when it may have
    /// used up the room, so that the next one can measure what is really left.
    pub fn is_full(&self, is_large: bool) -> bool {
        self.room.used - self.first_room.used >= BATCH_BYTES
            || (self.first_room.admits(is_large) && !self.room.admits(is_large))
    }

    /// Brings the file at `path` up to date, or starts to. `now` is a moment before the call.
    pub fn update(&mut self, path: &str, now: Moment) -> tantivy::Result<()> {
        let path: Arc<str> = path.into();
        let known = self.numbers.get(&path).copied();
        let text = match self.source.open(&path) {
            Ok(text) => text,
            Err(ReadError::NotFound) => {
                if let Some(number) = known {
                    self.writer.delete_term(self.fields.all_of(number));
                    self.files.remove(number);
                }
                self.outcome.finished.push((path, now));
                return Ok(());
            }
            Err(error) if error.is_shortage() => return Err(io::Error::other(error).into()),
            Err(error) => skip_unreadable(&path, &error),
        };
        let number = known.unwrap_or_else(|| self.files.insert(IndexedFile::new(path.clone())));
        let is_large = text.as_ref().is_some_and(|text| text.size > LARGE_FILE_BYTES);
        let passages = self.start_over_or_resume(number, text.as_ref());
        let passages = passages.unwrap_or_else(|error| skip_unreadable(&path, &error));

        let title = self.source.title(&path).unwrap_or_default();
        self.writer.add_document(self.fields.name_document(number, &path, &title))?;
        self.room.used += NAME_BYTES;
        match passages {
            Some(passages) => {
                self.add_text(FileInProgress { path, number, passages, is_large, opened: now })
            }
            None => {
                self.outcome.finished.push((path, now));
                Ok(())
            }
        }
    }

    /// Adds the passages of `file` until it ends, the index is full, or the batch is.
    pub fn add_text(&mut self, mut file: FileInProgress) -> tantivy::Result<()> {
        let format = Format::of(Path::new(&*file.path));
        let has_room = self.first_room.admits(file.is_large);
        let mut has_more = has_room;
        while has_more {
            if file.is_large && self.is_full(true) {
                self.outcome.unfinished.push(file);
                return Ok(());
            }
            let read = file.passages.read().map(Some);
            let Some(passage) = read.unwrap_or_else(|error| skip_unreadable(&file.path, &error))
            else {
                break;
            };
            self.writer.add_document(self.fields.passage_document(
                file.number,
                &passage,
                format,
            ))?;
            self.room.used += passage.span.length;
            self.files[file.number].length = passage.span.offset + passage.span.length;
            has_more = !passage.is_last;
        }
        let indexed = &mut self.files[file.number];
        indexed.is_past_cap = !has_room;
        indexed.bookmark = file.is_large.then(|| file.passages.bookmark());
        self.outcome.finished.push((file.path, file.opened));
        Ok(())
    }

    /// Commits, and returns the files as the index now has them.
    pub fn commit(mut self) -> tantivy::Result<(Slab<IndexedFile>, Outcome)> {
        self.writer.commit()?;
        if let Err(error) = self.writer.wait_merging_threads() {
            tracing::warn!(%error, "cannot compact the search index");
        }
        Ok((self.files, self.outcome))
    }

    /// Deletes the documents of a file that no longer hold, and returns the passages to add.
    fn start_over_or_resume(
        &mut self,
        number: usize,
        text: Option<&TextFile>,
    ) -> io::Result<Option<Passages>> {
        let file = &mut self.files[number];
        let old = std::mem::replace(file, IndexedFile::new(file.path.clone()));
        if let (Some(text), Some(bookmark)) = (text, old.bookmark)
            && let Ok(Some(passages)) = Passages::resume(text, bookmark)
        {
            self.writer.delete_term(self.fields.provisional_of(number));
            file.length = bookmark.offset;
            tracing::debug!(path = &*file.path, "indexing only the end of a file");
            return Ok(Some(passages));
        }
        self.writer.delete_term(self.fields.all_of(number));
        text.map(Passages::new).transpose()
    }
}

/// Logs why the text of a file is left out. The file is still found by name.
fn skip_unreadable<T>(path: &str, error: &dyn std::error::Error) -> Option<T> {
    tracing::warn!(path, %error, "cannot read a file for the search index");
    None
}
