//! `[[folder]]`: serves every file under a directory, and announces their changes.
//!
//! A read goes to the disk whatever the index holds, so a file can be read the moment it exists.
//! The index answers lists and completions. A thread for each folder keeps it up to date, and
//! announces each difference that it finds between the index and the disk.

mod gitignore;
mod index;
mod os_watcher;
mod scanner;
mod state;
mod tree;
mod watch;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use mcpcast::uri::canonical;
use mcpcast::{Context, Page, Partial, Resource};
use parking_lot::{Mutex, RwLock};
use scanner::{DirtyPaths, Scanner};
use state::{Folder, PATH_VARIABLE};
use tree::Tree;

use super::version::FileChange;
use super::{Announcer, apply_options};
use crate::config::FolderConfig;

/// How often a folder is polled when the system gives no events and no interval was set.
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The path of the folder itself. Other paths are relative to it, with `/` between their parts.
const ROOT: &str = "";

/// A folder that has been scanned and is being watched.
pub struct OpenedFolder {
    pub resource: Resource,
    pub file_count: usize,
}

/// Scans the folder and starts to watch it. `private_files` are never served.
pub fn open(
    config: FolderConfig,
    private_files: Vec<PathBuf>,
    max_bytes: usize,
    announcer: Announcer,
) -> anyhow::Result<OpenedFolder> {
    let FolderConfig { path, uri, poll, options } = config;
    let (scan_requests, receiver) = mpsc::channel();
    let folder = Arc::new(Folder {
        tree: Tree::open(&path, private_files)?,
        index: RwLock::default(),
        unindexed_reads: Mutex::default(),
        scan_requests,
        uri_prefix: canonical(&uri).into_owned(),
        mime_type: options.mime_type.clone(),
        max_bytes,
    });
    let mut scanner = Scanner::new(folder.clone(), poll.is_some());
    // The index starts empty, so the first scan reports every file as added.
    let file_count = scanner.scan(DirtyPaths::from([ROOT.into()])).len();

    let announce = {
        let folder = folder.clone();
        move |changes: Vec<(String, FileChange)>| {
            let by_uri = changes.into_iter().map(|(path, change)| (folder.uri(&path), change));
            announcer.announce_with_list(by_uri.collect());
        }
    };
    let interval = poll.unwrap_or(DEFAULT_POLL_INTERVAL);
    std::thread::spawn(move || watch::run(scanner, &receiver, interval, announce));

    let name = path.file_name().map_or("files".into(), |name| name.to_string_lossy().into_owned());
    let resource = apply_options(resource(folder, &uri).name(name), options);
    Ok(OpenedFolder { resource, file_count })
}

/// Returns the resource template that serves `folder` under `uri_prefix`.
fn resource(folder: Arc<Folder>, uri_prefix: &str) -> Resource {
    let read = {
        let folder = folder.clone();
        move |cx: Context| folder.clone().read(cx)
    };
    let list = {
        let folder = folder.clone();
        move |page: Page| folder.clone().list(page)
    };
    let complete =
        move |partial: Partial| std::future::ready(folder.index.read().complete(&partial.value));
    let template = format!("{uri_prefix}{{+{PATH_VARIABLE}}}");
    Resource::new(template, read).server_cache(false).list(list).complete(complete)
}

/// Returns the path of `name` in the directory at `dir`.
fn join(dir: &str, name: &str) -> String {
    if dir == ROOT { name.to_owned() } else { format!("{dir}/{name}") }
}
