//! One pass over parts of a folder, which finds its files and their versions.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::gitignore::IgnoreRules;
use super::join;
use super::links::Links;
use super::os_watcher::Events;
use super::state::Folder;
use super::tree::{Dir, Entry};
use crate::sources::disk::ReadError;
use crate::sources::document::Format;
use crate::sources::text_file::{TextFile, head_of};
use crate::sources::version::{FileChange, FileVersion, MAX_HASHED_BYTES};

/// The most that one scan reads, so that a large folder starts promptly. Further files are told
/// apart by their metadata alone.
pub const MAX_HASHED_BYTES_PER_SCAN: u64 = 256 << 20;

/// What a scan lends to its walks, and what they find beside the files.
pub struct Walk<'a> {
    pub folder: &'a Folder,
    pub root: &'a Dir,
    pub events: &'a mut Events,
    pub links: &'a mut Links,
    pub repositories: &'a mut BTreeMap<String, IgnoreRules>,
    /// The real paths of the files that are known to have been written.
    pub written: &'a HashSet<PathBuf>,
    /// The files that are read again even if their metadata is as it was.
    pub suspect: &'a BTreeSet<String>,
    pub bytes_left_to_hash: u64,
    /// The changes that the index cannot find by comparing contents.
    pub writes: BTreeMap<String, FileChange>,
    /// The title that each file which was read has now.
    pub titles: Vec<(String, Option<String>)>,
    /// The paths that could not be read.
    pub failures: Vec<(String, ReadError)>,
}

impl Walk<'_> {
    /// Returns the files that are served at or below `start`, and watches each directory there.
    ///
    /// Fails only on a [shortage](ReadError::is_shortage).
    pub fn files_at(&mut self, start: &str) -> Result<BTreeMap<String, FileVersion>, ReadError> {
        self.links.remove(start);
        if self.root.real.join(start).is_symlink() {
            self.links.insert(&self.root.real, start);
        }
        let mut files = Vec::new();
        let mut to_visit = vec![(start.to_owned(), self.folder.tree.find(self.root, start))];
        while let Some((path, entry)) = to_visit.pop() {
            let visited = entry.and_then(|entry| {
                match entry {
                    Entry::File { .. }
                        if self.folder.shadowed.contains(&self.folder.uri(&path)) => {}
                    Entry::File { real, version } => {
                        files.push((path.clone(), self.visit_file(&path, &real, version)));
                    }
                    Entry::Dir(dir) => {
                        for name in self.visit_directory(&path, &dir)? {
                            let child = self.folder.tree.child(self.root, &dir, &name);
                            to_visit.push((join(&path, &name), child));
                        }
                    }
                }
                Ok(())
            });
            match visited {
                Ok(()) | Err(ReadError::NotFound) => {}
                Err(error) if error.is_shortage() => return Err(error),
                Err(error) => self.failures.push((path, error)),
            }
        }
        Ok(files.into_iter().collect())
    }

    /// Returns `version` with a hash of the file's contents, if one can be had.
    fn visit_file(&mut self, path: &str, real: &Path, mut version: FileVersion) -> FileVersion {
        let old = self.folder.index.read().get(path);
        let is_written = self.written.contains(real);
        if let Some(old) = old
            && old.digest == version.digest
            && !is_written
            && !self.suspect.contains(path)
        {
            return old;
        }
        let mut contents = None;
        if version.size <= self.bytes_left_to_hash
            && let Ok(bytes) = self.root.open(real).and_then(|file| file.read(MAX_HASHED_BYTES))
        {
            self.bytes_left_to_hash -= version.size;
            version = version.with_contents(&bytes);
            contents = Some(bytes);
        }
        if let Ok(title) = self.title_of(path, real, contents.as_deref()) {
            self.titles.push((path.to_owned(), title));
        }
        if let Some(old) = old.filter(|_| is_written) {
            if old.digest != version.digest {
                self.writes.insert(path.to_owned(), FileChange::Edited(version));
            } else if old.contents.is_none() || version.contents.is_none() {
                // A write through a memory map may leave the metadata as it was.
                self.writes.insert(path.to_owned(), FileChange::Unproven);
            }
        }
        version
    }

    /// The file is opened only if its `contents` have not been read already.
    fn title_of(
        &self,
        path: &str,
        real: &Path,
        contents: Option<&[u8]>,
    ) -> Result<Option<String>, ReadError> {
        let (path, encoding) = (Path::new(path), self.folder.encoding);
        let Some(format) = Format::of(path) else { return Ok(None) };
        let head = match contents {
            Some(bytes) => head_of(bytes, path, encoding),
            None => TextFile::new(self.root.open(real)?, path, encoding)?.map(|text| text.head),
        };
        Ok(head.and_then(|head| format.title(&head)))
    }

    /// Returns the names in `dir`. The watch is added first, so a file that is created meanwhile is
    /// either among them or reported by an event.
    fn visit_directory(&mut self, path: &str, dir: &Dir) -> Result<Vec<String>, ReadError> {
        self.events.watch(&dir.real);
        if dir.is_repository {
            self.repositories.insert(path.to_owned(), dir.rules.clone());
        }
        let mut names = Vec::new();
        for child in dir.real.read_dir()? {
            let child = child?;
            let Ok(name) = child.file_name().into_string() else {
                tracing::debug!(path = ?child.path(), "not serving a name that is not UTF-8");
                continue;
            };
            if child.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.links.insert(&self.root.real, &join(path, &name));
            }
            names.push(name);
        }
        Ok(names)
    }
}
