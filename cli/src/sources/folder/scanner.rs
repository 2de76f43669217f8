//! Walks the parts of a folder that may have changed, and brings the index up to date.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::gitignore::IGNORE_FILE;
use super::os_watcher::OsWatcher;
use super::state::Folder;
use super::tree::{Dir, Entry, KUBERNETES_LINK};
use super::{ROOT, join};
use crate::sources::disk::ReadError;
use crate::sources::version::{FileChange, FileVersion};

/// Paths in the folder that need a scan. A directory's path stands for everything below it too.
pub type DirtyPaths = BTreeSet<String>;

/// The only writer of a folder's index.
#[derive(Debug)]
pub struct Scanner {
    folder: Arc<Folder>,
    /// Whether the whole folder is scanned at each interval, in place of following events.
    is_polling: bool,
    /// `None` while the folder is polled or missing.
    watcher: Option<OsWatcher>,
    /// The folder's real path at the last full scan, or `None` if it was missing.
    real_root: Option<PathBuf>,
    /// Every symbolic link, dangling or not. Each scan checks them all, because the event for a
    /// change to a link's target does not name the link.
    symlinks: DirtyPaths,
    /// The paths that the last scan could not read. They are tried again at each interval, because
    /// no event reports the end of a cause such as a shortage of file descriptors.
    unreadable: DirtyPaths,
    /// The paths that the scan before could not read, so that a lasting failure is logged once.
    previously_unreadable: DirtyPaths,
}

impl Scanner {
    /// Creates a scanner. Unless it `is_polling`, its first scan subscribes to events.
    pub fn new(folder: Arc<Folder>, is_polling: bool) -> Self {
        Self {
            folder,
            is_polling,
            watcher: None,
            real_root: None,
            symlinks: DirtyPaths::new(),
            unreadable: DirtyPaths::new(),
            previously_unreadable: DirtyPaths::new(),
        }
    }

    /// Returns the paths that must be scanned although no event has named them.
    pub fn dirty_without_events(&self) -> DirtyPaths {
        if self.is_polling || self.folder.tree.root().ok().map(|root| root.real) != self.real_root {
            return DirtyPaths::from([ROOT.into()]);
        }
        let mut dirty = self.unreadable.clone();
        dirty.extend(self.folder.unindexed_reads.lock().iter().map(|read| read.path.clone()));
        dirty
    }

    /// Returns the path to scan after an event at `event_path`, or `None` if it does not matter.
    pub fn dirty_path_for(&self, event_path: &Path) -> Option<String> {
        if self.folder.tree.outer_ignore_files().any(|file| file == event_path) {
            return Some(ROOT.into());
        }
        let mut relative = event_path.strip_prefix(self.real_root.as_ref()?).ok()?;
        // A change to either of these affects the whole directory that it is in.
        if relative.ends_with(IGNORE_FILE) || relative.ends_with(KUBERNETES_LINK) {
            relative = relative.parent()?;
        }
        let names: Option<Vec<_>> = relative.iter().map(|name| name.to_str()).collect();
        Some(names?.join("/"))
    }

    /// Brings the index up to date for the `dirty` paths, and returns each file that changed.
    pub fn scan(&mut self, mut dirty: DirtyPaths) -> Vec<(String, FileChange)> {
        let unindexed_reads = std::mem::take(&mut *self.folder.unindexed_reads.lock());
        dirty.extend(unindexed_reads.iter().map(|read| read.path.clone()));
        self.previously_unreadable = std::mem::take(&mut self.unreadable);

        let root = match self.folder.tree.root() {
            Ok(root) => Some(root),
            Err(error) => {
                self.record_failure(ROOT, &error);
                None
            }
        };
        let real_root = root.as_ref().map(|root| root.real.clone());
        if dirty.contains(ROOT) || real_root != self.real_root {
            dirty = DirtyPaths::from([ROOT.into()]);
            self.real_root = real_root;
            self.restart_watcher();
        }
        // The walks below put back the links that still exist.
        dirty.append(&mut self.symlinks);

        let mut changes = BTreeMap::new();
        for path in &dirty {
            if ancestors(path).any(|dir| dirty.contains(dir)) {
                continue;
            }
            let found = match &root {
                Some(root) => self.walk(root, path),
                None => BTreeMap::new(),
            };
            changes.extend(self.folder.index.write().replace(path, found));
        }
        let index = self.folder.index.read();
        for read in unindexed_reads {
            if index.get(&read.path) != read.version {
                changes.entry(read.path).or_insert(FileChange::Restored);
            }
        }
        changes.into_iter().collect()
    }

    /// Returns the files that are served at or below `start`, and watches each directory there.
    fn walk(&mut self, root: &Dir, start: &str) -> BTreeMap<String, FileVersion> {
        if root.real.join(start).is_symlink() {
            self.symlinks.insert(start.to_owned());
        }
        let mut files = Vec::new();
        let mut to_visit = vec![(start.to_owned(), self.folder.tree.find(root, start))];
        while let Some((path, entry)) = to_visit.pop() {
            match entry {
                Ok(Entry::File { version, .. }) => files.push((path, version)),
                Ok(Entry::Dir(dir)) => {
                    for child in self.watch_and_list(&dir, &path) {
                        let Ok(name) = child.file_name().into_string() else {
                            tracing::debug!(path = ?child.path(), "not serving a name that is not UTF-8");
                            continue;
                        };
                        let child_path = join(&path, &name);
                        if child.file_type().is_ok_and(|kind| kind.is_symlink()) {
                            self.symlinks.insert(child_path.clone());
                        }
                        to_visit.push((child_path, self.folder.tree.child(root, &dir, &name)));
                    }
                }
                Err(error) => self.record_failure(&path, &error),
            }
        }
        files.into_iter().collect()
    }

    /// Lists `dir`, which is served at `path`. The watch is added first, so a file that is created
    /// meanwhile is either in the list or reported by an event.
    fn watch_and_list(&mut self, dir: &Dir, path: &str) -> impl Iterator<Item = DirEntry> + use<> {
        self.add_watch(|watcher| watcher.watch_served_directory(&dir.real));
        let listing = match dir.real.read_dir() {
            Ok(listing) => Some(listing),
            Err(error) => {
                self.record_failure(path, &error.into());
                None
            }
        };
        listing.into_iter().flatten().filter_map(Result::ok)
    }

    /// Replaces the watcher, which also drops the watches on directories that are no longer served.
    fn restart_watcher(&mut self) {
        self.watcher = None;
        if self.is_polling {
            return;
        }
        let Some(root) = &self.real_root else { return };
        match OsWatcher::start(root, self.folder.scan_requests.clone()) {
            Ok(watcher) => self.watcher = Some(watcher),
            Err(error) => self.fall_back_to_polling(&error),
        }
        let folder = self.folder.clone();
        for dir in folder.tree.outer_ignore_files().filter_map(Path::parent) {
            self.add_watch(|watcher| watcher.watch_directory(dir));
        }
    }

    fn add_watch(&mut self, add: impl FnOnce(&mut OsWatcher) -> notify::Result<()>) {
        if let Some(watcher) = &mut self.watcher
            && let Err(error) = add(watcher)
        {
            self.fall_back_to_polling(&error);
        }
    }

    fn fall_back_to_polling(&mut self, error: &notify::Error) {
        tracing::warn!(%error, "the system gives no more change events; polling the folder instead");
        self.is_polling = true;
        self.watcher = None;
    }

    /// Remembers to try `path` again, unless it is simply not there or not served.
    fn record_failure(&mut self, path: &str, error: &ReadError) {
        if matches!(error, ReadError::NotFound) {
            return;
        }
        if !self.previously_unreadable.contains(path) {
            tracing::warn!(?path, %error, "leaving out part of a folder until it can be read");
        }
        self.unreadable.insert(path.to_owned());
    }
}

/// Returns the directories above `path`. For `a/b/c` they are the root, `a` and `a/b`.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    let root = (path != ROOT).then_some(ROOT);
    root.into_iter().chain(path.match_indices('/').map(|(slash, _)| &path[..slash]))
}
