//! The folder and the configuration that the binary serves, and the ways to replace them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{SourceOfTruth, padded_uri};

/// A resource whose version is written in the configuration.
pub const TEXT: &str = "config://text";
/// Stands for the list of resources, so that a subscriber can keep a copy of it as of any resource.
/// Its version is the number of listed URIs that have `added` in them.
pub const LIST: &str = "list://resources";

pub const POLITE_TOKEN: &str = "polite";
pub const GREEDY_TOKEN: &str = "greedy";

pub struct Site {
    truth: Arc<SourceOfTruth>,
    /// The names of the resources that deploys have added.
    added: Mutex<Vec<String>>,
}

impl Site {
    /// Writes the configuration, and a file for each of `uris`.
    pub fn new(truth: Arc<SourceOfTruth>, uris: Vec<String>) -> Self {
        // If the last two had no files yet, their first change would also change the list.
        for uri in uris.iter().map(String::as_str).chain([TEXT, LIST]) {
            truth.create(uri);
        }
        let site = Self { truth, added: Mutex::default() };
        site.write_config();
        site
    }

    pub fn config_file(&self) -> PathBuf {
        self.truth.root().join("mcpcast.toml")
    }

    pub fn folder(&self) -> PathBuf {
        self.truth.folder()
    }

    /// Adds a file to the served folder.
    pub fn add_file(&self) {
        self.add_file_in(&self.truth.folder());
    }

    /// Replaces the served folder's parent with one that has another file, and in which `changed`
    /// have changed.
    pub fn swap_directory(&self, changed: &[String]) {
        let root = self.truth.root();
        self.prepare_copy(&root.join("next/files"), changed);
        symlink("files", root.join("next/public")).unwrap();
        // The old files stay, since the events of their removal would prompt a node to scan.
        fs::rename(root.join("site"), root.join(self.unique_name("old"))).unwrap();
        fs::rename(root.join("next"), root.join("site")).unwrap();
    }

    /// Makes the same changes by pointing the served link at another directory.
    pub fn swap_link(&self, changed: &[String]) {
        let site = self.truth.root().join("site");
        let name = self.unique_name("files");
        self.prepare_copy(&site.join(&name), changed);
        symlink(name, site.join("link")).unwrap();
        fs::rename(site.join("link"), self.truth.folder()).unwrap();
    }

    /// Changes [`TEXT`] in the configuration, and adds a resource that is read from a file. Returns
    /// that resource's URI. A node gets both when it next starts.
    pub fn change_config(&self) -> String {
        self.truth.bump(TEXT);
        self.truth.bump(LIST);
        let name = self.unique_name("deploy");
        let uri = format!("added://{name}");
        self.truth.create(&uri);
        self.added.lock().push(name);
        self.write_config();
        uri
    }

    fn prepare_copy(&self, copy: &Path, changed: &[String]) {
        fs::create_dir_all(copy).unwrap();
        for file in fs::read_dir(self.truth.folder()).unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), copy.join(file.file_name())).unwrap();
        }
        for uri in changed {
            self.truth.bump_in(copy, uri);
        }
        self.add_file_in(copy);
    }

    fn add_file_in(&self, folder: &Path) {
        self.truth.bump_in(folder, LIST);
        fs::write(folder.join(self.unique_name("added")), "").unwrap();
    }

    /// Every replacement adds to the list, so the list's version tells them apart.
    fn unique_name(&self, stem: &str) -> String {
        format!("{stem}-{}", self.truth.version(LIST))
    }

    fn write_config(&self) {
        let text = self.truth.version(TEXT);
        let padded = padded_uri();
        let mut config = format!(
            "publish_token = 'publisher'
             log_level = 'error'
             [[token]]
             secret = '{POLITE_TOKEN}'
             subject = 'ada'
             tenant = 'polite'
             [[token]]
             secret = '{GREEDY_TOKEN}'
             subject = 'bob'
             tenant = 'greedy'
             [[folder]]
             path = 'site/public'
             [[resource]]
             uri = '{TEXT}'
             text = '{text}'
             [[resource]]
             uri = '{padded}'
             text = ''\n"
        );
        for name in self.added.lock().iter() {
            config +=
                &format!("[[resource]]\nuri = 'added://{name}'\nfile = 'site/public/{name}'\n");
        }
        fs::write(self.config_file(), config).unwrap();
    }
}
