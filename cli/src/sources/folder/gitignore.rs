//! Loads Git's ignore rules from disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use parking_lot::Mutex;

use crate::sources::disk::{self, ReadError};

/// The name of a directory's ignore file.
pub const IGNORE_FILE: &str = ".gitignore";
const MAX_IGNORE_FILE_BYTES: usize = 4 << 20;

/// The ignore files that apply to one directory.
#[derive(Clone, Debug, Default)]
pub struct IgnoreRules {
    /// A later file takes precedence over an earlier one.
    files: Vec<Arc<Gitignore>>,
}

impl IgnoreRules {
    /// Whether `path` is ignored. Of the files with a rule that matches it, the last one decides.
    pub fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        let mut matches = self.files.iter().rev().map(|file| file.matched(path, is_dir));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}

/// An ignore file, and the directory that its patterns are relative to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IgnoreFile {
    /// Where the file is, or would be.
    pub path: PathBuf,
    /// The directory that its patterns are relative to.
    pub base: PathBuf,
}

impl IgnoreFile {
    /// Returns the ignore files outside `dir` that apply to it, lowest precedence first. There are
    /// none unless `dir` is in a Git repository.
    pub fn outside(dir: &Path) -> Vec<Self> {
        let Some(repository) = dir.ancestors().find(|dir| dir.join(".git").exists()) else {
            return Vec::new();
        };
        let mut files = Vec::new();
        for parent in dir.ancestors().skip(1).take_while(|parent| parent.starts_with(repository)) {
            files.push(Self { path: parent.join(IGNORE_FILE), base: parent.into() });
        }
        files.push(Self { path: repository.join(".git/info/exclude"), base: repository.into() });
        // The user's global file is optional, as a service may not be allowed into its directory.
        if let Some(path) = gitconfig_excludes_path().filter(|path| path.is_file()) {
            files.push(Self { path, base: repository.into() });
        }
        files.reverse();
        files
    }
}

/// Reads an ignore file each time it is needed, but compiles it only when its text has changed.
#[derive(Debug, Default)]
pub struct IgnoreLoader {
    cache: Mutex<HashMap<PathBuf, Compiled>>,
}

#[derive(Debug)]
struct Compiled {
    text: Vec<u8>,
    matcher: Arc<Gitignore>,
}

impl IgnoreLoader {
    /// Adds `file` to `rules` with the highest precedence, if it exists.
    pub fn load_into(&self, rules: &mut IgnoreRules, file: &IgnoreFile) -> Result<(), ReadError> {
        let text = match disk::read(&file.path, MAX_IGNORE_FILE_BYTES) {
            Err(ReadError::NotFound) => return Ok(()),
            other => other?,
        };
        let key = file.base.join(file.path.file_name().unwrap_or_default());
        let mut cache = self.cache.lock();
        let matcher = match cache.get(&key) {
            Some(compiled) if compiled.text == text => compiled.matcher.clone(),
            _ => {
                let matcher = Arc::new(compile(file, &text)?);
                cache.insert(key, Compiled { text, matcher: matcher.clone() });
                matcher
            }
        };
        rules.files.push(matcher);
        Ok(())
    }
}

fn compile(file: &IgnoreFile, text: &[u8]) -> std::io::Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(&file.base);
    for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
        if let Err(error) = builder.add_line(None, line) {
            tracing::warn!(file = ?file.path, %error, "skipping an ignore pattern, as git does");
        }
    }
    builder.build().map_err(std::io::Error::other)
}
