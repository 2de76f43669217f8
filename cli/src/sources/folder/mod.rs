//! `[[folder]]`: serves every file under a directory, and announces their changes.
//!
//! A read goes to the disk whatever the index holds, so a file can be read the moment it exists.
//! The index answers lists and completions. A thread for each folder keeps it up to date, and
//! announces each difference that it finds between the index and the disk.

mod exclusions;
mod gitignore;
mod index;
mod links;
mod names;
mod os_watcher;
mod repository;
mod scanner;
mod search;
mod selection;
mod state;
mod tree;
mod walk;
mod watch;

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use exclusions::{PrivatePaths, ShadowedUris};
use mcpcast::uri::canonical;
use mcpcast::{Context, NodeHandle, Page, Partial, Resource, SearchQuery};
use parking_lot::{Mutex, RwLock};
use scanner::{DirtyPaths, Scanner};
use search::FolderSearch;
use selection::Selection;
use state::{Folder, PATH_VARIABLE};
use tree::Tree;

use super::continuity::SourceState;
use super::search::Indexer;
use super::version::FileChange;
use super::{Announcer, apply_options};
use crate::config::{Config, FolderConfig};

/// How often a folder is polled when the system gives no events and no interval was set.
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The path of the folder itself. Other paths are relative to it, with `/` between their parts.
const ROOT: &str = "";

/// A folder that has been scanned and is being watched.
pub struct OpenedFolder {
    pub resource: Resource,
    pub file_count: usize,
}

/// Scans one of the folders of `config`, and starts to watch it. Without an `indexer`, its
/// contents cannot be searched.
pub fn open(
    folder: FolderConfig,
    config: &Config,
    announcer: Announcer,
    indexer: Option<&mut Indexer>,
) -> anyhow::Result<OpenedFolder> {
    let private_paths = PrivatePaths::of(&folder, config);
    let shadowed = ShadowedUris::of(&folder, config)?;
    let selection = Selection::of(&folder);
    let FolderConfig { path, uri, poll, encoding, options, .. } = folder;
    let template = format!("{uri}{{+{PATH_VARIABLE}}}");
    let (scan_requests, receiver) = mpsc::channel();
    let folder = Arc::new(Folder {
        tree: Tree::open(&path, private_paths, selection)?,
        index: RwLock::default(),
        unindexed_reads: Mutex::default(),
        scan_requests,
        uri_prefix: canonical(&uri).into_owned(),
        mime_type: options.mime_type.clone(),
        max_bytes: config.limits.contents_bytes,
        shadowed,
        problems: announcer.problems(),
        encoding,
    });
    let mut scanner = Scanner::new(folder.clone(), poll.is_some());
    // The index starts empty, so the first scan reports every file as added.
    let files = scanner.scan(DirtyPaths::from([ROOT.into()]), Vec::new(), DirtyPaths::new());
    let search_index = indexer.map(|indexer| indexer.add_folder(folder.clone())).transpose()?;
    if let Some(search_index) = &search_index {
        for (path, _) in &files {
            search_index.mark_changed(path);
        }
    }
    announcer
        .add_source(&template, SourceState::new((encoding, &options), options.tenants.clone()));
    announcer.announce(&template, folder.index.read().digest(), Vec::new());

    let announce = {
        let folder = folder.clone();
        let template = template.clone();
        let search_index = search_index.clone();
        move |changes: Vec<(String, FileChange)>| {
            let mut by_uri = Vec::new();
            for (path, change) in changes {
                if let Some(search_index) = &search_index {
                    search_index.mark_changed(&path);
                }
                by_uri
                    .extend(names::spellings(&path).iter().map(|path| (folder.uri(path), change)));
            }
            announcer.announce_with_list(&template, folder.index.read().digest(), by_uri);
        }
    };
    let interval = poll.unwrap_or(DEFAULT_POLL_INTERVAL);
    std::thread::spawn(move || watch::run(scanner, &receiver, interval, announce));

    let name = path.file_name().map_or("files".into(), |name| name.to_string_lossy().into_owned());
    let mut resource = apply_options(resource(folder.clone(), template).name(name), options);
    if let Some(index) = search_index {
        let is_polled = poll.is_some();
        let search =
            Arc::new(FolderSearch { folder, index, is_polled, checkpoint: Mutex::default() });
        resource = resource.search(move |query: SearchQuery, node: NodeHandle, cx: Context| {
            search.clone().search(query, node, cx)
        });
    }
    Ok(OpenedFolder { resource, file_count: files.len() })
}

/// Returns the resource that serves `folder` under `template`.
fn resource(folder: Arc<Folder>, template: String) -> Resource {
    let read = {
        let folder = folder.clone();
        move |cx: Context| folder.clone().read(cx)
    };
    let list = {
        let folder = folder.clone();
        move |cx: Context, page: Page| folder.clone().list(cx, page)
    };
    let complete = move |partial: Partial| std::future::ready(folder.complete(&partial.value));
    Resource::new(template, read).server_cache(false).list(list).complete(complete)
}

/// Returns the path of `name` in the directory at `dir`.
fn join(dir: &str, name: &str) -> String {
    if dir == ROOT { name.to_owned() } else { format!("{dir}/{name}") }
}

/// Returns the path of `real` in the directory `root`, if it is there and is UTF-8.
fn path_in_folder(root: &Path, real: &Path) -> Option<String> {
    let names: Option<Vec<_>> =
        real.strip_prefix(root).ok()?.iter().map(|name| name.to_str()).collect();
    Some(names?.join("/"))
}
