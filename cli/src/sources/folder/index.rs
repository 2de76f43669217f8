//! The sorted names of a folder's files, for listing, completion and finding what changed.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};

use crate::sources::continuity::FilesDigest;
use crate::sources::version::{FileChange, FileVersion};

/// The most values that MCP allows in one completion.
const MAX_COMPLETIONS: usize = 100;

/// Maps the path of each file that is served to its version at the last scan.
#[derive(Debug, Default)]
pub struct Index {
    files: BTreeMap<String, FileVersion>,
    /// The title of each file that has one.
    titles: HashMap<String, String>,
    digest: FilesDigest,
}

impl Index {
    /// The digest of all the files.
    pub fn digest(&self) -> FilesDigest {
        self.digest
    }

    /// The version of the file at `path`.
    pub fn get(&self, path: &str) -> Option<FileVersion> {
        self.files.get(path).copied()
    }

    /// The title of the file at `path`.
    pub fn title(&self, path: &str) -> Option<&str> {
        self.titles.get(path).map(String::as_str)
    }

    /// Sets or removes the title of the file at `path`, and returns whether it was another before.
    pub fn set_title(&mut self, path: &str, title: Option<String>) -> bool {
        let old = self.titles.remove(path);
        for title in old.iter().chain(&title) {
            self.digest.toggle_title(path, title);
        }
        let has_changed = old != title;
        if let Some(title) = title {
            self.titles.insert(path.to_owned(), title);
        }
        has_changed
    }

    /// The files whose paths start with `prefix` and sort after `cursor`.
    pub fn page(
        &self,
        prefix: &str,
        cursor: Option<&str>,
    ) -> impl Iterator<Item = (&String, &FileVersion)> {
        let start = cursor.filter(|cursor| *cursor >= prefix).map_or(Included(prefix), Excluded);
        let files = self.files.range::<str, _>((start, Unbounded));
        files.take_while(move |(path, _)| path.starts_with(prefix))
    }

    /// Returns the paths that start with `prefix`. If they are too many for one completion, the
    /// files in each subdirectory are replaced by the path of that directory.
    pub fn complete(&self, prefix: &str) -> Vec<String> {
        if self.starting_with(prefix).nth(MAX_COMPLETIONS).is_none() {
            return self.starting_with(prefix).cloned().collect();
        }
        let mut values = Vec::new();
        let mut from = prefix.to_owned();
        // One more value than fits makes the library tell the client that there are more.
        while values.len() <= MAX_COMPLETIONS
            && let Some(path) =
                self.paths_from(&from).next().filter(|path| path.starts_with(prefix))
        {
            if let Some(slash) = path[prefix.len()..].find('/') {
                let dir = &path[..prefix.len() + slash];
                values.push(format!("{dir}/"));
                // `0` is the character after `/`, so this skips the rest of the directory.
                from = format!("{dir}0");
            } else {
                values.push(path.clone());
                // This is the first string that sorts after `path`.
                from = format!("{path}\0");
            }
        }
        values
    }

    /// Replaces all entries at or below `path` with `found`, and returns each file that changed.
    pub fn replace(
        &mut self,
        path: &str,
        found: BTreeMap<String, FileVersion>,
    ) -> Vec<(String, FileChange)> {
        let dir_prefix = super::join(path, "");
        let file_at_path = self.files.get_key_value(path).map(|(path, _)| path);
        let indexed = file_at_path.into_iter().chain(self.starting_with(&dir_prefix));
        let removed: Vec<_> = indexed.filter(|path| !found.contains_key(*path)).cloned().collect();

        let mut changes = Vec::new();
        for path in removed {
            if let Some(old) = self.files.remove(&path) {
                self.digest.toggle(&path, old);
                self.set_title(&path, None);
                changes.push((path, FileChange::Removed(old)));
            }
        }
        for (path, new) in found {
            let old = self.files.insert(path.clone(), new);
            for version in old.into_iter().chain([new]) {
                self.digest.toggle(&path, version);
            }
            if let Some(change) = FileChange::between(old, Some(new)) {
                changes.push((path, change));
            }
        }
        changes
    }

    fn paths_from(&self, first: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.files.range::<str, _>((Included(first), Unbounded)).map(|(path, _)| path)
    }

    fn starting_with(&self, prefix: &str) -> impl Iterator<Item = &String> {
        self.paths_from(prefix).take_while(move |path| path.starts_with(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(paths: impl IntoIterator<Item = impl Into<String>>) -> BTreeMap<String, FileVersion> {
        let version = FileVersion::of(&std::fs::metadata("Cargo.toml").unwrap());
        paths.into_iter().map(|path| (path.into(), version)).collect()
    }

    #[test]
    fn replacing_a_directory_spares_neighbours_that_start_alike() {
        let mut index =
            Index { files: files(["a.md", "a/x", "a/y", "a0", "ab/x"]), ..Index::default() };
        let changes = index.replace("a", files(["a/y", "a/z"]));
        assert!(matches!(&changes[..],
            [(x, FileChange::Removed(_)), (z, FileChange::Added(_))] if x == "a/x" && z == "a/z"));
        assert_eq!(index.complete(""), ["a.md", "a/y", "a/z", "a0", "ab/x"]);
    }

    #[test]
    fn a_crowded_directory_completes_as_one_value() {
        let many = (0..500).map(|n| format!("api/{n}.md"));
        let index = Index {
            files: files(many.chain(["api.md", "api0", "b.md"].map(String::from))),
            ..Index::default()
        };
        assert_eq!(index.complete("a"), ["api.md", "api/", "api0"]);
        assert_eq!(index.complete("api/").len(), MAX_COMPLETIONS + 1);
        assert_eq!(index.complete("api/499"), ["api/499.md"]);
    }
}
