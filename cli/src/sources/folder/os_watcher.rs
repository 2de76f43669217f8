//! Subscribes to the operating system's change events for a folder.

use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use notify::{Config, ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::oneshot;

/// Linux needs a watch for each directory and limits their number, so there only the directories
/// that are served get one. Other systems watch a whole tree at once.
const WATCHES_EACH_DIRECTORY: bool = cfg!(target_os = "linux");

/// A message that wakes a folder's thread.
#[derive(Debug)]
pub enum ScanRequest {
    /// The system reported an event at these paths.
    Paths(Vec<PathBuf>),
    /// The system dropped events, so anything may have changed.
    Everything,
    /// A handler is waiting, and is to be told when the index is up to date.
    CatchUp(oneshot::Sender<()>),
}

/// Sends a [`ScanRequest`] for each event, until it is dropped.
#[derive(Debug)]
pub struct OsWatcher {
    watcher: RecommendedWatcher,
}

impl OsWatcher {
    /// Starts a watcher for the folder at `root`. The caller must then pass each directory that is
    /// served, `root` included, to [`Self::watch_served_directory`].
    pub fn start(root: &Path, requests: Sender<ScanRequest>) -> notify::Result<Self> {
        let forward = move |event: notify::Result<notify::Event>| {
            let request = match event {
                Ok(event) if !event.need_rescan() => ScanRequest::Paths(event.paths),
                _ => ScanRequest::Everything,
            };
            // This fails only if the folder's thread has ended.
            let _ = requests.send(request);
        };
        let config =
            Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let mut watcher = Self { watcher: RecommendedWatcher::new(forward, config)? };
        if !WATCHES_EACH_DIRECTORY {
            watcher.watch(root, RecursiveMode::Recursive)?;
        }
        Ok(watcher)
    }

    /// Makes sure that the entries of `dir`, which is inside the folder, are watched.
    pub fn watch_served_directory(&mut self, dir: &Path) -> notify::Result<()> {
        if WATCHES_EACH_DIRECTORY { self.watch_directory(dir) } else { Ok(()) }
    }

    /// Watches the entries of `dir`, which may be outside the folder.
    pub fn watch_directory(&mut self, dir: &Path) -> notify::Result<()> {
        self.watch(dir, RecursiveMode::NonRecursive)
    }

    fn watch(&mut self, dir: &Path, mode: RecursiveMode) -> notify::Result<()> {
        let Err(error) = self.watcher.watch(dir, mode) else { return Ok(()) };
        // A directory that has just gone or cannot be listed serves nothing, and the watch on its
        // parent reports when that changes.
        let serves_nothing =
            matches!(error.kind, ErrorKind::PathNotFound) || dir.read_dir().is_err();
        if serves_nothing { Ok(()) } else { Err(error) }
    }
}
