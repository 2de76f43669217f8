//! Ranked full-text search of folders.
//!
//! Each folder has an index of its own, so no score or count depends on what the caller may not
//! read. A folder marks each change in its index before it announces the change. A search waits for
//! the marked files to be indexed, and leaves out the contents of those that are not yet.

mod backlog;
mod batch;
mod excerpt;
mod folder_index;
mod hits;
mod indexer;
mod passages;
mod query;
mod ranking;
mod schema;
mod snapshot;
mod storage;
mod weights;
mod words;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
pub use folder_index::FolderIndex;
use indexer::FolderWriter;
use storage::Storage;
use tantivy::{Index, IndexSettings};

use super::disk::ReadError;
use super::queue::Queue;
use super::text_file::TextFile;
use crate::config::Config;

/// The files of a folder, by their paths in it.
pub trait Files: Send + Sync {
    /// Returns the file's URI. The empty path gives what all URIs start with.
    fn uri(&self, path: &str) -> String;

    /// Returns the file's size at the last scan.
    fn size(&self, path: &str) -> Option<u64>;

    /// Returns the file's title at the last scan.
    fn title(&self, path: &str) -> Option<String>;

    /// Opens the file if a client could read it now. Returns `None` if it is not text.
    fn open(&self, path: &str) -> Result<Option<TextFile>, ReadError>;
}

/// Collects a node's folders, and then indexes them.
pub struct Indexer {
    storage: Storage,
    writers: Vec<FolderWriter>,
    shared: Arc<Shared>,
    wake: mpsc::Receiver<()>,
}

/// What the searches of all folders have in common.
struct Shared {
    queue: Queue,
    /// How long a search waits for the index to catch up.
    wait: Duration,
    wake_indexer: mpsc::SyncSender<()>,
}

impl Indexer {
    /// Fails if the configured directory cannot be written.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let storage = Storage::open(&config.search)
            .context("cannot write the search index (the setting `search.directory`)")?;
        let (wake_indexer, wake) = mpsc::sync_channel(1);
        let queue = Queue::new(config.search.queue, config.auth.checks_tokens());
        let shared = Arc::new(Shared { queue, wait: config.search.wait, wake_indexer });
        Ok(Self { storage, writers: Vec::new(), shared, wake })
    }

    /// Creates an empty index for `files`. The caller marks each of them as changed.
    pub fn add_folder(&mut self, files: Arc<dyn Files>) -> tantivy::Result<Arc<FolderIndex>> {
        let (schema, fields) = schema::Fields::schema();
        let settings =
            IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let index = Index::create(self.storage.create(self.writers.len())?, schema, settings)?;
        index.tokenizers().register(schema::ANALYZER, words::analyzer());
        let empty = snapshot::Snapshot::new(&index, fields, slab::Slab::new())?;
        let folder = Arc::new(FolderIndex::new(files, empty, self.shared.clone()));
        self.writers.push(FolderWriter::new(folder.clone(), index));
        Ok(folder)
    }

    /// Builds the indexes in the background, and keeps them up to date.
    pub fn start(self) {
        std::thread::spawn(move || indexer::run(self.writers, &self.storage, &self.wake));
    }
}
