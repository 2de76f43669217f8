//! `[[folder]]`: every file under a directory, watched.
//!
//! A read goes to the disk whatever the index holds, so a file can be read the moment it exists.
//! The index serves lists and completion, and is what a scan is compared with.

mod events;
mod index;
mod rules;
mod scanner;
mod tree;
mod watch;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use events::Signal;
use index::Index;
use mcpcast::uri::{canonical, change_key};
use mcpcast::{Contents, Context, Error, Listing, Page, Partial, Resource, ResourceInfo};
use parking_lot::{Mutex, RwLock};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use scanner::Scanner;
use tokio::sync::oneshot;
use tree::Tree;

use super::disk::{Change, ReadError, Stamp};
use super::{Announcer, describe, file_contents, media};
use crate::config::FolderConfig;

const VARIABLE: &str = "path";
/// What RFC 3986 does not allow raw in a path.
#[rustfmt::skip]
const NOT_IN_A_PATH: &AsciiSet = &CONTROLS
    .add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'[')
    .add(b'\\').add(b']').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');
/// How often a folder is polled when the system gives no events and no interval was set.
const DEFAULT_POLL: Duration = Duration::from_secs(1);

/// What the handlers and the watching thread share.
#[derive(Debug)]
struct Shared {
    tree: Tree,
    index: RwLock<Index>,
    /// Versions that reads found and the index did not have. One may be gone before any scan sees
    /// it, and its reader must still be told.
    glimpses: Mutex<HashSet<(String, Option<Stamp>)>>,
    /// What comes before a path in a URI.
    prefix: String,
    mime_type: Option<String>,
    signals: mpsc::Sender<Signal>,
}

/// Scans the folder and starts to watch it. Gives its resource, and the number of files.
pub fn open(
    config: FolderConfig,
    withheld: Vec<PathBuf>,
    limit: usize,
    announcer: Announcer,
) -> anyhow::Result<(Resource, usize)> {
    let FolderConfig { path, uri, poll, options } = config;
    let (signals, received) = mpsc::channel();
    let shared = Arc::new(Shared {
        tree: Tree::open(&path, withheld)?,
        index: RwLock::default(),
        glimpses: Mutex::default(),
        prefix: canonical(&uri).into_owned(),
        mime_type: options.mime_type.clone(),
        signals: signals.clone(),
    });
    let mut scanner = Scanner::new(shared.clone(), poll.is_none().then_some(signals));
    let files = scanner.scan([String::new()].into()).len();

    let (named, read, listed, completed) =
        (shared.clone(), shared.clone(), shared.clone(), shared.clone());
    let report = move |changes: Vec<(String, Change)>| {
        let changes = changes.into_iter().map(|(path, change)| (named.uri(&path), change));
        announcer.resources_and_list(changes.collect());
    };
    std::thread::spawn(move || {
        watch::run(scanner, &received, poll.unwrap_or(DEFAULT_POLL), report)
    });

    let name = path.file_name().map_or("files".into(), |name| name.to_string_lossy().into_owned());
    let resource = Resource::new(format!("{uri}{{+{VARIABLE}}}"), move |cx: Context| {
        read.clone().read(cx, limit)
    })
    .name(name)
    .server_cache(false)
    .list(move |page: Page| listed.clone().list(page))
    .complete(move |partial: Partial| {
        std::future::ready(completed.index.read().complete(&partial.value))
    });
    Ok((describe(resource, options), files))
}

impl Shared {
    async fn read(self: Arc<Self>, cx: Context, limit: usize) -> mcpcast::Result<Contents> {
        let path = cx.variables().joined(VARIABLE).unwrap_or_default().into_owned();
        // `a%2Fb` would be a second name for `a/b`, whose subscribers would never hear of a change.
        if change_key(cx.uri()) != change_key(&self.uri(&path)) {
            return Err(Error::not_found());
        }
        tokio::task::spawn_blocking(move || self.read_file(&path, limit)).await?
    }

    fn read_file(&self, path: &str, limit: usize) -> mcpcast::Result<Contents> {
        let read = self.tree.read(path, limit);
        if matches!(read, Ok(_) | Err(ReadError::NotFound)) {
            let seen = read.as_ref().ok().map(|(_, stamp)| *stamp);
            if seen != self.index.read().get(path) {
                self.glimpses.lock().insert((path.to_owned(), seen));
            }
        }
        file_contents(read.map(|(bytes, _)| bytes), Path::new(path), self.mime_type.as_deref())
    }

    async fn list(self: Arc<Self>, page: Page) -> Listing {
        if page.after.is_none() {
            // Another node may have announced a change that this one has yet to scan, and the
            // fingerprint would then silence this node's own announcement.
            let (waiter, caught_up) = oneshot::channel();
            let _ = self.signals.send(Signal::CatchUp(waiter));
            let _ = caught_up.await;
        }
        let index = self.index.read();
        let mut files = index.after(page.after.as_deref());
        let entries: Vec<_> =
            files.by_ref().take(page.limit).map(|(path, stamp)| self.info(path, stamp)).collect();
        let next = files.next().and(entries.last()).map(|last| last.name.clone());
        Listing { entries, next }
    }

    fn info(&self, path: &str, stamp: &Stamp) -> ResourceInfo {
        let mut info = ResourceInfo::new(self.uri(path), path);
        info.size = Some(stamp.size);
        info.mime_type =
            self.mime_type.as_deref().or_else(|| media::by_name(Path::new(path))).map(String::from);
        info
    }

    fn uri(&self, path: &str) -> String {
        format!("{}{}", self.prefix, utf8_percent_encode(path, NOT_IN_A_PATH))
    }
}

/// The path of `name` in the directory at `dir`, which is empty for the root.
fn join(dir: &str, name: &str) -> String {
    if dir.is_empty() { name.to_owned() } else { format!("{dir}/{name}") }
}
