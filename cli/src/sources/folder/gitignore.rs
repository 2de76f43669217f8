//! Loads Git's ignore rules from disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::{Pattern, wildmatch};
use parking_lot::Mutex;

use super::repository::{Repositories, Repository};
use crate::sources::disk::{self, ReadError};

/// The name of a directory's ignore file.
pub const IGNORE_FILE: &str = ".gitignore";
const MAX_IGNORE_FILE_BYTES: usize = 4 << 20;

/// The ignore files that apply to one directory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IgnoreRules {
    /// A later file takes precedence over an earlier one.
    files: Vec<Arc<IgnoreFile>>,
    case: Case,
}

#[derive(Debug, PartialEq, Eq)]
struct IgnoreFile {
    /// The directory that its patterns are relative to.
    base: PathBuf,
    text: Vec<u8>,
    patterns: Vec<Pattern>,
}

impl IgnoreRules {
    /// Returns the rules of a file with these lines, to be matched against relative paths.
    pub fn from_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let text = lines.collect::<Vec<_>>().join("\n").into_bytes();
        Self { files: vec![Arc::new(IgnoreFile::parse(Path::new(""), text))], ..Self::default() }
    }

    /// Whether `path` is ignored.
    pub fn is_ignored(&self, path: &Path, is_dir: bool) -> bool {
        self.verdict(path, is_dir).unwrap_or(false)
    }

    /// Returns `None` if no pattern matches `path`, and else false if the last one starts with `!`.
    pub fn verdict(&self, path: &Path, is_dir: bool) -> Option<bool> {
        let mut files = self.files.iter().rev();
        let last_match = files.find_map(|file| file.last_match(path, is_dir, self.case));
        last_match.map(|pattern| !pattern.is_negative())
    }
}

impl IgnoreFile {
    fn parse(base: &Path, text: Vec<u8>) -> Self {
        let patterns = gix_ignore::parse(&text, false).map(|(pattern, ..)| pattern).collect();
        Self { base: base.to_owned(), text, patterns }
    }

    fn last_match(&self, path: &Path, is_dir: bool, case: Case) -> Option<&Pattern> {
        let names = path.strip_prefix(&self.base).ok()?.iter();
        let relative = names.map(|name| name.as_encoded_bytes()).collect::<Vec<_>>().join(&b'/');
        let name_start = relative.iter().rposition(|&byte| byte == b'/').map(|slash| slash + 1);
        let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        self.patterns.iter().rev().find(|pattern| {
            let relative = relative.as_slice().into();
            pattern.matches_repo_relative_path(relative, name_start, Some(is_dir), case, mode)
        })
    }
}

/// Reads an ignore file each time it is needed, but parses it only when its text has changed.
#[derive(Debug, Default)]
pub struct IgnoreLoader {
    repositories: Repositories,
    /// The last version of each file, by its base and its name.
    cache: Mutex<HashMap<PathBuf, Arc<IgnoreFile>>>,
}

impl IgnoreLoader {
    /// Returns the rules that `dir` inherits. There are none unless a repository starts above it.
    pub fn inherited_by(&self, dir: &Path) -> Result<IgnoreRules, ReadError> {
        let mut rules = IgnoreRules::default();
        for (distance, top) in dir.ancestors().enumerate() {
            if self.repositories.at(top)?.is_some() {
                let parents: Vec<_> = dir.ancestors().skip(1).take(distance).collect();
                for parent in parents.into_iter().rev() {
                    self.enter(&mut rules, parent, parent)?;
                }
                break;
            }
        }
        Ok(rules)
    }

    /// Adds the rules that start in the directory at `real`, to be matched relative to `base`.
    ///
    /// Returns whether the directory is the top of a repository.
    pub fn enter(
        &self,
        rules: &mut IgnoreRules,
        real: &Path,
        base: &Path,
    ) -> Result<bool, ReadError> {
        let repository = self.repositories.at(real)?;
        if let Some(Repository { excludes_file, info_exclude, ignores_case }) = &repository {
            rules.case = if *ignores_case { Case::Fold } else { Case::Sensitive };
            // A service may not be allowed into the directory of the user's global file.
            if let Some(file) = excludes_file.as_ref().filter(|file| file.is_file()) {
                self.load_into(rules, file, base)?;
            }
            self.load_into(rules, info_exclude, base)?;
        }
        self.load_into(rules, &real.join(IGNORE_FILE), base)?;
        Ok(repository.is_some())
    }

    /// Adds the file at `path` to `rules` with the highest precedence, if it exists.
    fn load_into(
        &self,
        rules: &mut IgnoreRules,
        path: &Path,
        base: &Path,
    ) -> Result<(), ReadError> {
        let text = match disk::read(path, MAX_IGNORE_FILE_BYTES) {
            Err(ReadError::NotFound) => return Ok(()),
            other => other?,
        };
        let key = base.join(path.file_name().unwrap_or_default());
        let mut cache = self.cache.lock();
        let file = match cache.get(&key) {
            Some(file) if file.text == text => file.clone(),
            _ => {
                let file = Arc::new(IgnoreFile::parse(base, text));
                cache.insert(key, file.clone());
                file
            }
        };
        rules.files.push(file);
        Ok(())
    }
}
