//! A folder's `include` and `exclude`.

use std::path::Path;

use super::gitignore::IgnoreRules;
use crate::config::{FolderConfig, Glob};

/// The patterns that choose among a folder's files.
#[derive(Debug)]
pub struct Selection {
    /// `None` if every file is included.
    include: Option<IgnoreRules>,
    exclude: IgnoreRules,
}

impl Selection {
    /// Returns the selection of `folder`.
    pub fn of(folder: &FolderConfig) -> Self {
        let rules =
            |globs: &[Glob]| IgnoreRules::from_lines(globs.iter().map(|Glob(line)| &**line));
        Self { include: folder.include.as_deref().map(rules), exclude: rules(&folder.exclude) }
    }

    /// Whether `path` is left out, given that the directories above it are not. It is relative to the
    /// folder.
    pub fn leaves_out(&self, path: &Path, is_dir: bool) -> bool {
        self.exclude.is_ignored(path, is_dir) || !(is_dir || self.includes(path))
    }

    /// The patterns that match the file decide, or else those that match the nearest directory.
    fn includes(&self, file: &Path) -> bool {
        let Some(include) = &self.include else { return true };
        let mut paths = file.ancestors().take_while(|path| !path.as_os_str().is_empty());
        paths.find_map(|path| include.verdict(path, path != file)).unwrap_or(false)
    }
}
