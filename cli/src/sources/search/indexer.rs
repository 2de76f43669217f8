//! The thread that writes the indexes. It gives the folders a batch each in turn, so there is only
//! ever one writer, and a large folder does not hold up a small one.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use slab::Slab;
use tantivy::Index;

use super::batch::{Batch, FileInProgress, LARGE_FILE_BYTES};
use super::folder_index::FolderIndex;
use super::snapshot::{IndexedFile, Snapshot};
use super::storage::{Room, Storage};

/// How often the changes that no search has asked for are indexed.
const IDLE_INTERVAL: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The writing side of one folder's index.
pub struct FolderWriter {
    folder: Arc<FolderIndex>,
    index: Index,
    /// The files as of the last commit, even if no snapshot of it could be opened.
    files: Slab<IndexedFile>,
    unfinished: Vec<FileInProgress>,
    /// The bytes that the index takes.
    size: u64,
    /// How many files did not fit when the backlog was last worked off.
    past_cap: usize,
    has_failed: bool,
}

/// Runs for the life of the process. A message on `wake` says that some changes have become due.
pub fn run(mut writers: Vec<FolderWriter>, storage: &Storage, wake: &Receiver<()>) -> ! {
    let mut next_sweep = Instant::now();
    loop {
        let is_sweep = Instant::now() >= next_sweep;
        if is_sweep {
            next_sweep = Instant::now() + IDLE_INTERVAL;
        }
        let mut has_worked = false;
        for number in 0..writers.len() {
            let sizes: Vec<_> = writers.iter().map(|writer| writer.size).collect();
            let room = storage.room(number, &sizes);
            if is_sweep {
                writers[number].sweep(room);
            }
            has_worked |= writers[number].work(room, storage);
        }
        if writers.iter().any(|writer| writer.has_failed) && !has_worked {
            std::thread::sleep(RETRY_DELAY);
        } else if !has_worked {
            // A timeout also means that there is work to look for.
            let _ = wake.recv_timeout(next_sweep.saturating_duration_since(Instant::now()));
        }
    }
}

impl FolderWriter {
    /// Creates the writer of `folder`, whose empty index is `index`.
    pub fn new(folder: Arc<FolderIndex>, index: Index) -> Self {
        Self {
            folder,
            index,
            files: Slab::new(),
            unfinished: Vec::new(),
            size: 0,
            past_cap: 0,
            has_failed: false,
        }
    }

    /// Makes all changes due, and the files that did not fit too if there is room for them now.
    fn sweep(&self, room: Room) {
        if self.past_cap > 0 && room.is_ample() {
            for (_, file) in &self.files {
                if file.is_past_cap {
                    self.folder.mark_changed(&file.path);
                }
            }
        }
        self.folder.make_changes_due();
    }

    /// Writes a batch if any change is due, and returns whether it did.
    fn work(&mut self, room: Room, storage: &Storage) -> bool {
        let result = self.write_batch(room);
        match &result {
            Ok(true) if self.unfinished.is_empty() => self.report_cap(storage),
            Err(error) if !self.has_failed => {
                let folder = self.folder.files.uri("");
                tracing::error!(folder, %error, "cannot update the search index; will try again");
            }
            _ => {}
        }
        self.has_failed = result.is_err();
        result.unwrap_or(false)
    }

    fn write_batch(&mut self, room: Room) -> tantivy::Result<bool> {
        let (now, mut due) = {
            let backlog = self.folder.backlog.borrow();
            (backlog.now(), backlog.due_files())
        };
        if due.is_empty() {
            return Ok(false);
        }
        // If the batch fails, these files are still in the backlog and have no bookmark, so they
        // start over.
        let unfinished = std::mem::take(&mut self.unfinished);
        due.retain(|file| unfinished.iter().all(|open| *open.path != file.path));
        let (small, large) =
            due.split_at(due.partition_point(|file| file.size <= LARGE_FILE_BYTES));

        let fields = self.folder.snapshot().fields;
        let mut batch =
            Batch::new(&self.index, fields, self.files.clone(), &*self.folder.files, room)?;
        for file in small {
            if !batch.is_full(false) {
                batch.update(&file.path, now)?;
            }
        }
        for file in unfinished {
            batch.add_text(file)?;
        }
        for file in large {
            if !batch.is_full(true) {
                batch.update(&file.path, now)?;
            }
        }
        let (files, outcome) = batch.commit()?;
        self.files = files.clone();

        let new = Snapshot::new(&self.index, fields, files)?;
        self.size = new.searcher.space_usage()?.total().get_bytes();
        self.unfinished = outcome.unfinished;
        // A search that finds a file gone from the backlog must find it in the snapshot.
        self.folder.set_snapshot(new);
        self.folder.backlog.send_modify(|backlog| {
            for (path, moment) in outcome.finished {
                backlog.mark_indexed(&path, moment);
            }
        });
        tracing::debug!(folder = self.folder.files.uri(""), bytes = self.size, "indexed a batch");
        Ok(true)
    }

    /// Logs a warning when files first fail to fit.
    fn report_cap(&mut self, storage: &Storage) {
        let files = self.files.iter().filter(|(_, file)| file.is_past_cap).count();
        if files > 0 && self.past_cap == 0 {
            tracing::warn!(
                folder = self.folder.files.uri(""),
                "the search index is full, so some files are found by name only: raise {}",
                storage.setting()
            );
        }
        self.past_cap = files;
    }
}
