//! Subscribes to the operating system's change events for a folder.

use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use notify::event::{AccessKind, ModifyKind};
use notify::{
    Config, ErrorKind, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
};
use tokio::sync::oneshot;

/// Linux needs a watch for each directory and limits their number, so there only the directories
/// that are served get one. Other systems watch a whole tree at once.
const WATCHES_EACH_DIRECTORY: bool = cfg!(target_os = "linux");

/// A message that wakes a folder's thread.
#[derive(Debug)]
pub enum ScanRequest {
    /// The system reported an event at these paths.
    Paths(Vec<PathBuf>),
    /// The system reported that the files at these paths were written or replaced.
    Written(Vec<PathBuf>),
    /// A change was announced for these paths in the folder, perhaps by another node.
    Announced(Vec<String>),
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
    fn start(root: &Path, requests: Sender<ScanRequest>) -> notify::Result<Self> {
        let forward = move |event: notify::Result<notify::Event>| {
            let request = match event {
                Ok(event) if !event.need_rescan() => match event.kind {
                    EventKind::Access(AccessKind::Close(_))
                    | EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Name(_)) => {
                        ScanRequest::Written(event.paths)
                    }
                    _ => ScanRequest::Paths(event.paths),
                },
                _ => ScanRequest::Everything,
            };
            // This fails only if the folder's thread has ended.
            let _ = requests.send(request);
        };
        // A write through a memory map causes no event until the file is closed.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = Config::default().with_follow_symlinks(false).with_event_kinds(kinds);
        let mut watcher = Self { watcher: RecommendedWatcher::new(forward, config)? };
        if !WATCHES_EACH_DIRECTORY {
            watcher.watch(root, RecursiveMode::Recursive)?;
        }
        Ok(watcher)
    }

    /// Makes sure that the entries of `dir`, which is inside the folder, are watched.
    fn watch_served_directory(&mut self, dir: &Path) -> notify::Result<()> {
        if WATCHES_EACH_DIRECTORY { self.watch(dir, RecursiveMode::NonRecursive) } else { Ok(()) }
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

/// The watcher of a folder, or the reason why the folder is polled.
#[derive(Debug)]
pub enum Events {
    /// The folder is always polled, by choice or because the system has no more watches.
    Off,
    /// The folder has not been scanned yet, or is missing.
    Stopped,
    /// A watcher could not be started. Each scan tries again.
    Failed,
    /// Events are arriving.
    On(OsWatcher),
}

impl Events {
    /// Replaces the watcher, which also drops the watches on directories that are no longer served.
    pub fn restart(&mut self, root: Option<&Path>, requests: &Sender<ScanRequest>) {
        if matches!(self, Self::Off) {
            return;
        }
        let has_failed_before = matches!(std::mem::replace(self, Self::Stopped), Self::Failed);
        match root.map(|root| OsWatcher::start(root, requests.clone())) {
            Some(Ok(watcher)) => *self = Self::On(watcher),
            Some(Err(error)) => {
                if !has_failed_before {
                    warn_of_polling(&error);
                }
                *self = Self::Failed;
            }
            None => {}
        }
    }

    /// Makes sure that changes to the entries of `dir` are noticed.
    pub fn watch(&mut self, dir: &Path) {
        if let Self::On(watcher) = self
            && let Err(error) = watcher.watch_served_directory(dir)
        {
            warn_of_polling(&error);
            *self = Self::Off;
        }
    }
}

fn warn_of_polling(error: &notify::Error) {
    tracing::warn!(%error, "the system gives no more change events; polling the folder instead");
}
