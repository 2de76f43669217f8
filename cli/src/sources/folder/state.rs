//! The state of one folder, and the reads and lists that are answered from it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::{Arc, mpsc};

use encoding_rs::Encoding;
use mcpcast::uri::change_key;
use mcpcast::{Contents, Context, Error, Listing, Page, ResourceInfo};
use parking_lot::{Mutex, RwLock};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use tokio::sync::oneshot;

use super::exclusions::ShadowedUris;
use super::index::Index;
use super::names;
use super::os_watcher::ScanRequest;
use super::tree::{Dir, Entry, Tree};
use crate::sources::budget::{self, Attempt, Reservation};
use crate::sources::disk::ReadError;
use crate::sources::load::Loaded;
use crate::sources::problems::Problems;
use crate::sources::version::{FileChange, FileVersion};
use crate::sources::{contents, mime};

/// The name of the variable in a folder's URI template.
pub const PATH_VARIABLE: &str = "path";

/// The characters that RFC 3986 allows in a path only as escapes.
#[rustfmt::skip]
const ESCAPED_IN_A_PATH: &AsciiSet = &CONTROLS
    .add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'[')
    .add(b'\\').add(b']').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// The state that a folder's handlers share with the thread that watches it.
#[derive(Debug)]
pub struct Folder {
    pub tree: Tree,
    pub index: RwLock<Index>,
    /// The reads since the last scan that disagreed with the index.
    pub unindexed_reads: Mutex<HashSet<UnindexedRead>>,
    /// Wakes the watching thread.
    pub scan_requests: mpsc::Sender<ScanRequest>,
    /// The text that comes before a file's path in its URI.
    pub uri_prefix: String,
    pub shadowed: ShadowedUris,
    pub problems: Problems,
    pub encoding: Option<&'static Encoding>,
    pub mime_type: Option<String>,
    pub max_bytes: usize,
}

/// A read that found a file in another state than the index has.
///
/// The file may change back before the next scan, which would then see no difference. The client
/// that read it must be notified all the same.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct UnindexedRead {
    pub path: String,
    /// `None` if the read found no file.
    pub version: Option<FileVersion>,
}

impl Folder {
    /// Answers `resources/read`.
    pub async fn read(self: Arc<Self>, cx: Context) -> mcpcast::Result<Contents> {
        let path = cx.variables().joined(PATH_VARIABLE).unwrap_or_default().into_owned();
        // `a%2Fb` would be a second name for `a/b`, whose subscribers would never hear of a change.
        if change_key(cx.uri()) != change_key(&self.uri(&path)) {
            return Err(Error::not_found());
        }
        budget::read_file(cx, self.max_bytes, move |room| self.read_file(&path, room)).await
    }

    /// Answers `resources/list`.
    pub async fn list(self: Arc<Self>, cx: Context, page: Page) -> mcpcast::Result<Listing> {
        if page.after.is_none() {
            // The client may be listing because another node announced a change that this node has
            // yet to scan. It would get no second notification: this node's announcement has the
            // same fingerprint, and so counts as a repeat.
            self.wait_for_scan().await;
        }
        self.check_problem()?;
        let index = self.index.read();
        let under = cx.listed_prefix().strip_prefix(&self.uri_prefix).unwrap_or_default();
        let under = percent_decode_str(under).decode_utf8_lossy();
        let mut files = index.page(&under, page.after.as_deref());
        let entries: Vec<_> = files
            .by_ref()
            .take(page.limit)
            .map(|(path, version)| self.info(path, version, index.title(path)))
            .collect();
        let has_more = files.next().is_some();
        let next = if has_more { entries.last().map(|last| last.name.clone()) } else { None };
        Ok(Listing { entries, next })
    }

    /// Answers `completion/complete`.
    pub fn complete(&self, typed: &str) -> mcpcast::Result<Vec<String>> {
        self.check_problem()?;
        let index = self.index.read();
        // The text may be the start of a name, or of a value that was offered.
        let decoded = percent_decode_str(typed).decode_utf8_lossy();
        let prefixes = [&*decoded, typed].into_iter().flat_map(names::spellings);
        let paths: BTreeSet<_> = prefixes.flat_map(|prefix| index.complete(&prefix)).collect();
        Ok(paths.iter().map(|path| template_value(path)).collect())
    }

    /// Whether the folder as a whole could not be read when that was last tried.
    pub fn has_problem(&self) -> bool {
        self.problems.get(&self.uri_prefix).is_some()
    }

    /// Records why the folder as a whole cannot be read, or that it can be.
    pub fn set_problem(&self, error: Option<&ReadError>) {
        self.problems.set(&self.uri_prefix, error.map(describe_problem));
    }

    /// Returns the URI of the file at `path`.
    pub fn uri(&self, path: &str) -> String {
        format!("{}{}", self.uri_prefix, utf8_percent_encode(path, ESCAPED_IN_A_PATH))
    }

    /// Fails if the folder as a whole cannot be read.
    pub fn check_problem(&self) -> mcpcast::Result<()> {
        match self.problems.get(&self.uri_prefix) {
            Some(problem) => Err(self.failure(&problem)),
            None => Ok(()),
        }
    }

    fn failure(&self, problem: &str) -> Error {
        Error::message(format!("Cannot serve {}: {problem}", self.uri_prefix))
    }

    fn read_file(&self, path: &str, room: &mut Reservation) -> Attempt<mcpcast::Result<Contents>> {
        let read = match self.tree.root() {
            Ok(root) => self.load(&root, path, room),
            Err(error) => {
                self.record_missing(path);
                self.set_problem(Some(&error));
                return Attempt::Done(Err(self.failure(&describe_problem(&error))));
            }
        };
        match &read {
            Err(ReadError::TooLarge { size, .. }) => return Attempt::TooLarge(*size),
            Err(ReadError::NotFound) => self.record_missing(path),
            Err(error) if error.is_shortage() => self.set_problem(Some(error)),
            _ => {}
        }
        let mime_type = self.mime_type.as_deref();
        Attempt::Done(contents::of_file(read, Path::new(path), mime_type, self.encoding))
    }

    fn load(&self, root: &Dir, path: &str, room: &mut Reservation) -> Result<Loaded, ReadError> {
        let (found_path, Entry::File { real, version }) =
            self.tree.find_any_spelling(root, path)?
        else {
            return Err(ReadError::NotFound);
        };
        // A file can be read only under the names that its changes are announced under.
        let is_announced = names::spellings(&found_path).iter().any(|spelling| spelling == path);
        if !is_announced || self.shadowed.contains(&self.uri(&found_path)) {
            return Err(ReadError::NotFound);
        }
        let loaded = Loaded::from_file(root.open(&real)?, room, Path::new(path), self.encoding)?;
        self.record_if_unindexed(&found_path, Some(loaded.complete(version)));
        Ok(loaded)
    }

    fn record_missing(&self, path: &str) {
        for spelling in names::spellings(path) {
            self.record_if_unindexed(&spelling, None);
        }
    }

    /// Has the next scan announce the file if a reader found another `version` than the index has.
    pub fn record_if_unindexed(&self, path: &str, version: Option<FileVersion>) {
        if FileChange::between(self.index.read().get(path), version).is_some() {
            self.unindexed_reads.lock().insert(UnindexedRead { path: path.to_owned(), version });
        }
    }

    /// Waits until the index has caught up with the events that have arrived so far.
    pub async fn wait_for_scan(&self) {
        let (done, scanned) = oneshot::channel();
        // These fail only if the watching thread has ended, and then there is nothing to wait for.
        let _ = self.scan_requests.send(ScanRequest::CatchUp(done));
        let _ = scanned.await;
    }

    fn info(&self, path: &str, version: &FileVersion, title: Option<&str>) -> ResourceInfo {
        let mut info = ResourceInfo::new(self.uri(path), path);
        info.title = title.map(String::from);
        info.size = Some(version.size);
        info.mime_type =
            self.mime_type.as_deref().or_else(|| mime::by_name(Path::new(path))).map(String::from);
        info
    }
}

fn describe_problem(error: &ReadError) -> String {
    match error {
        ReadError::NotFound => "the folder is missing".into(),
        other => format!("the folder cannot be read: {other}"),
    }
}

/// Escapes the characters that a client leaves as they are when it fills in the template, although
/// they mean something else in a URI.
fn template_value(path: &str) -> String {
    let mut value = String::with_capacity(path.len());
    for character in path.chars() {
        match character {
            '%' | '#' | '?' | '[' | ']' => value += &format!("%{:02X}", u32::from(character)),
            other => value.push(other),
        }
    }
    value
}
