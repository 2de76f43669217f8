use std::collections::HashMap;
use std::fs;
use std::path::Path;

use parking_lot::Mutex;
use tempfile::TempDir;

/// The version of each resource, in files that no fault touches. Every version starts at 0.
pub struct SourceOfTruth {
    folder: TempDir,
    versions: Mutex<HashMap<String, u64>>,
}

impl SourceOfTruth {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), versions: Mutex::default() }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn version(&self, uri: &str) -> u64 {
        self.versions.lock().get(uri).copied().unwrap_or_default()
    }

    /// Changes the resource without publishing that, and returns its new version.
    pub fn bump(&self, uri: &str) -> u64 {
        let mut versions = self.versions.lock();
        let version = versions.entry(uri.into()).or_default();
        *version += 1;
        let (_scheme, id) = uri.split_once("://").unwrap();
        // The rename keeps a node from reading a half-written file.
        let draft = self.folder().join("draft");
        fs::write(&draft, version.to_string()).unwrap();
        fs::rename(draft, self.folder().join(id)).unwrap();
        *version
    }
}
