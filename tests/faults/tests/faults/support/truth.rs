use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;

/// The version of each resource, in a file named after the last segment of its URI. Every version
/// starts at 0.
pub struct SourceOfTruth {
    root: TempDir,
    versions: Mutex<HashMap<String, u64>>,
}

impl SourceOfTruth {
    pub fn new() -> Self {
        let truth = Self { root: tempfile::tempdir().unwrap(), versions: Mutex::default() };
        fs::create_dir_all(truth.root().join("site/files")).unwrap();
        symlink("files", truth.folder()).unwrap();
        truth
    }

    /// Returns the temporary directory that holds everything.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Returns the folder that has the files. It is a link in a directory of its own, so that
    /// either can be swapped.
    pub fn folder(&self) -> PathBuf {
        self.root().join("site/public")
    }

    pub fn version(&self, uri: &str) -> u64 {
        self.versions.lock().get(uri).copied().unwrap_or_default()
    }

    /// Writes the resource's file, with the version that it has.
    pub fn create(&self, uri: &str) {
        self.write(&self.folder(), uri, self.version(uri));
    }

    /// Changes the resource without publishing that, and returns its new version.
    pub fn bump(&self, uri: &str) -> u64 {
        self.bump_in(&self.folder(), uri)
    }

    /// Changes the resource in `folder`, which is about to replace the one that is served.
    pub fn bump_in(&self, folder: &Path, uri: &str) -> u64 {
        let mut versions = self.versions.lock();
        let version = versions.entry(uri.into()).or_default();
        *version += 1;
        self.write(folder, uri, *version);
        *version
    }

    fn write(&self, folder: &Path, uri: &str, version: u64) {
        let (_, name) = uri.rsplit_once('/').unwrap();
        // The rename keeps a node from reading a half-written file.
        let draft = self.root().join("draft");
        fs::write(&draft, version.to_string()).unwrap();
        fs::rename(draft, folder.join(name)).unwrap();
    }
}
