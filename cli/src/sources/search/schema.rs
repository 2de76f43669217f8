//! The documents in the index.
//!
//! A file has one document for its path and title, and one for each passage. No text is stored,
//! since an excerpt is read from the file.

use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{SegmentReader, TantivyDocument, Term, doc};

use super::passages::{Passage, Span};
use crate::sources::document::Format;

/// The name under which the analyzer is registered.
pub const ANALYZER: &str = "words";
/// The column that holds the number of a document's file.
pub const FILE_COLUMN: &str = "file";
const OFFSET_COLUMN: &str = "offset";
const LENGTH_COLUMN: &str = "length";
const LINE_COLUMN: &str = "line";

/// The fields of the schema.
#[derive(Clone, Copy, Debug)]
pub struct Fields {
    pub path: Field,
    pub title: Field,
    pub headings: Field,
    pub body: Field,
    file: Field,
    /// Holds the file's number in the documents that are replaced even if the file has only grown.
    provisional: Field,
    offset: Field,
    length: Field,
    line: Field,
}

impl Fields {
    /// Returns the schema and its fields.
    pub fn schema() -> (Schema, Self) {
        let indexing = TextFieldIndexing::default()
            .set_tokenizer(ANALYZER)
            .set_index_option(IndexRecordOption::WithFreqs);
        let text = TextOptions::default().set_indexing_options(indexing);
        let mut schema = Schema::builder();
        let fields = Self {
            path: schema.add_text_field("path", text.clone()),
            title: schema.add_text_field("title", text.clone()),
            headings: schema.add_text_field("headings", text.clone()),
            body: schema.add_text_field("body", text),
            file: schema.add_u64_field(FILE_COLUMN, INDEXED | FAST),
            provisional: schema.add_u64_field("provisional", INDEXED),
            offset: schema.add_u64_field(OFFSET_COLUMN, FAST),
            length: schema.add_u64_field(LENGTH_COLUMN, FAST),
            line: schema.add_u64_field(LINE_COLUMN, FAST),
        };
        (schema.build(), fields)
    }

    /// Returns the document by which the file with this number is found by name.
    pub fn name_document(&self, file: usize, path: &str, title: &str) -> TantivyDocument {
        let file = file as u64;
        doc!(self.file => file, self.provisional => file, self.path => path, self.title => title)
    }

    /// Returns the document for one passage of the file with this number.
    pub fn passage_document(
        &self,
        file: usize,
        passage: &Passage,
        format: Option<Format>,
    ) -> TantivyDocument {
        let Passage { text, span, is_last } = passage;
        let mut document = doc!(
            self.file => file as u64,
            self.offset => span.offset,
            self.length => span.length,
            self.line => span.line,
        );
        if *is_last {
            document.add_u64(self.provisional, file as u64);
        }
        match format {
            Some(format) => {
                document.add_text(self.body, format.visible_text(text));
                document.add_text(self.headings, format.headings(text).join("\n"));
            }
            None => document.add_text(self.body, text),
        }
        document
    }

    /// Returns the term that all documents of the file have.
    pub fn all_of(&self, file: usize) -> Term {
        Term::from_field_u64(self.file, file as u64)
    }

    /// Returns the term that only the file's name and its last passage have.
    pub fn provisional_of(&self, file: usize) -> Term {
        Term::from_field_u64(self.provisional, file as u64)
    }
}

/// Returns where the passage that is document `doc` of `segment` lies in its file.
pub fn span_of(segment: &SegmentReader, doc: u32) -> tantivy::Result<Span> {
    let value = |name| -> tantivy::Result<u64> {
        Ok(segment.fast_fields().u64(name)?.first(doc).unwrap_or_default())
    };
    Ok(Span {
        offset: value(OFFSET_COLUMN)?,
        length: value(LENGTH_COLUMN)?,
        line: value(LINE_COLUMN)?,
    })
}
