//! Decides which parts of a folder may have changed, and brings the index up to date for them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::exclusions::PrivatePaths;
use super::gitignore::{IGNORE_FILE, IgnoreRules};
use super::links::Links;
use super::os_watcher::Events;
use super::repository::GIT_DIR;
use super::state::Folder;
use super::tree::{Dir, Entry, KUBERNETES_LINK};
use super::walk::{MAX_HASHED_BYTES_PER_SCAN, Walk};
use super::{ROOT, path_in_folder};
use crate::sources::disk::ReadError;
use crate::sources::version::FileChange;

/// Paths in the folder that need a scan. A directory's path stands for everything below it too.
pub type DirtyPaths = BTreeSet<String>;

/// The only writer of a folder's index.
#[derive(Debug)]
pub struct Scanner {
    folder: Arc<Folder>,
    events: Events,
    /// The top directory at the last full scan, or `None` if it could not be read.
    root: Option<RootState>,
    links: Links,
    /// The rules at the top of each repository in the folder. No event reports a change to those
    /// that come from Git's own directory.
    repositories: BTreeMap<String, IgnoreRules>,
    /// The real paths of the files that were written since the last scan that succeeded.
    written: HashSet<PathBuf>,
    /// The paths that the last scan could not read. They are tried again at each interval, because
    /// the cause may end with no event.
    unreadable: DirtyPaths,
}

/// What can change about the top directory without an event inside it.
#[derive(Debug, PartialEq)]
struct RootState {
    real: PathBuf,
    /// Tells it from another directory that a rename of a parent has put at the same path.
    identity: (u64, u64),
    rules: IgnoreRules,
    private_paths: Arc<PrivatePaths>,
}

impl RootState {
    fn of(root: &Dir) -> Result<Self, ReadError> {
        let metadata = root.real.metadata()?;
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (metadata.dev(), metadata.ino())
        };
        #[cfg(not(unix))]
        let identity = {
            let age = metadata
                .created()
                .ok()
                .and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
            age.map_or((0, 0), |age| (age.as_secs(), age.subsec_nanos().into()))
        };
        Ok(Self {
            real: root.real.clone(),
            identity,
            rules: root.rules.clone(),
            private_paths: root.private_paths.clone(),
        })
    }
}

impl Scanner {
    /// Creates a scanner. Unless it `is_polling`, its first scan subscribes to events.
    pub fn new(folder: Arc<Folder>, is_polling: bool) -> Self {
        Self {
            folder,
            events: if is_polling { Events::Off } else { Events::Stopped },
            root: None,
            links: Links::default(),
            repositories: BTreeMap::new(),
            written: HashSet::new(),
            unreadable: DirtyPaths::new(),
        }
    }

    /// Returns the paths that must be scanned although no event has named them.
    pub fn dirty_without_events(&self) -> DirtyPaths {
        let is_following = matches!(self.events, Events::On(_)) && !self.folder.has_problem();
        let root = match self.open_root() {
            Ok((root, state)) if is_following && self.root.as_ref() == Some(&state) => root,
            _ => return DirtyPaths::from([ROOT.into()]),
        };
        let mut dirty = self.unreadable.clone();
        dirty.extend(self.folder.unindexed_reads.lock().iter().map(|read| read.path.clone()));
        for (path, rules) in &self.repositories {
            let entry = self.folder.tree.find(&root, path);
            if !matches!(entry, Ok(Entry::Dir(dir)) if dir.rules == *rules) {
                dirty.insert(path.clone());
            }
        }
        dirty
    }

    /// Returns the path to scan after an event at `event_path`, or `None` if it does not matter.
    pub fn dirty_path_for(&self, mut event_path: &Path) -> Option<String> {
        // A change to any of these affects the whole directory that it is in.
        if [IGNORE_FILE, GIT_DIR, KUBERNETES_LINK].iter().any(|name| event_path.ends_with(name)) {
            event_path = event_path.parent()?;
        }
        path_in_folder(&self.root.as_ref()?.real, event_path)
    }

    /// Brings the index up to date for the `dirty` paths, and returns each file that changed.
    ///
    /// `written` has the real paths of the files that events reported as written. The `suspect`
    /// paths are scanned too, and a file among them is read even if its metadata is as it was.
    pub fn scan(
        &mut self,
        mut dirty: DirtyPaths,
        written: Vec<PathBuf>,
        mut suspect: DirtyPaths,
    ) -> Vec<(String, FileChange)> {
        self.written.extend(written);
        let unindexed_reads = std::mem::take(&mut *self.folder.unindexed_reads.lock());
        suspect.extend(unindexed_reads.iter().map(|read| read.path.clone()));
        dirty.extend(suspect.iter().cloned());

        let mut changes = BTreeMap::new();
        let result = self.update_index(dirty, &suspect, &mut changes);
        self.folder.set_problem(result.as_ref().err());
        match result {
            Ok(()) => self.written.clear(),
            // The files are probably still there, so they stay until a full scan has succeeded.
            Err(error) if error.is_shortage() => {}
            Err(_) => {
                self.root = None;
                self.events.restart(None, &self.folder.scan_requests);
                changes.extend(self.folder.index.write().replace(ROOT, BTreeMap::new()));
            }
        }
        let index = self.folder.index.read();
        for read in unindexed_reads {
            if FileChange::between(index.get(&read.path), read.version).is_some() {
                changes.entry(read.path).or_insert(FileChange::Unproven);
            }
        }
        changes.into_iter().collect()
    }

    /// Fails if the top directory cannot be listed, or the process lacks the means to read it all.
    fn update_index(
        &mut self,
        mut dirty: DirtyPaths,
        suspect: &DirtyPaths,
        changes: &mut BTreeMap<String, FileChange>,
    ) -> Result<(), ReadError> {
        let (root, state) = self.open_root()?;
        root.real.read_dir()?;
        if dirty.contains(ROOT) || self.root.as_ref() != Some(&state) || self.folder.has_problem() {
            dirty = DirtyPaths::from([ROOT.into()]);
            self.root = Some(state);
            self.events.restart(Some(&root.real), &self.folder.scan_requests);
        } else {
            let linked =
                dirty.iter().flat_map(|path| self.links.affected_by(&root.real.join(path)));
            dirty.extend(linked.collect::<Vec<_>>());
        }
        let is_below_dirty = |path: &str| ancestors(path).any(|dir| dirty.contains(dir));
        self.repositories.retain(|path, _| !dirty.contains(path) && !is_below_dirty(path));

        let mut walk = Walk {
            folder: &self.folder,
            root: &root,
            events: &mut self.events,
            links: &mut self.links,
            repositories: &mut self.repositories,
            written: &self.written,
            suspect,
            bytes_left_to_hash: MAX_HASHED_BYTES_PER_SCAN,
            writes: BTreeMap::new(),
            titles: Vec::new(),
            failures: Vec::new(),
        };
        for path in dirty.iter().filter(|path| !is_below_dirty(path)) {
            let found = walk.files_at(path)?;
            changes.extend(std::mem::take(&mut walk.writes));
            let mut index = self.folder.index.write();
            changes.extend(index.replace(path, found));
            for (path, title) in walk.titles.drain(..) {
                if index.set_title(&path, title)
                    && !matches!(changes.get(&path), Some(FileChange::Added(_)))
                    && let Some(version) = index.get(&path)
                {
                    changes.insert(path, FileChange::Retitled(version));
                }
            }
        }
        let previously_unreadable = std::mem::take(&mut self.unreadable);
        for (path, error) in walk.failures {
            if !previously_unreadable.contains(&path) {
                tracing::warn!(?path, %error, "leaving out part of a folder until it can be read");
            }
            self.unreadable.insert(path);
        }
        Ok(())
    }

    fn open_root(&self) -> Result<(Dir, RootState), ReadError> {
        let root = self.folder.tree.root()?;
        let state = RootState::of(&root)?;
        Ok((root, state))
    }
}

/// Returns the directories above `path`. For `a/b/c` they are the root, `a` and `a/b`.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    let root = (path != ROOT).then_some(ROOT);
    root.into_iter().chain(path.match_indices('/').map(|(slash, _)| &path[..slash]))
}
