//! The files that have changed since they were indexed.

use std::collections::{HashMap, HashSet};

/// A moment in the order of a folder's changes: the number of those before it.
pub type Moment = u64;

/// A set of changed files. However often a file changes, it has one entry.
///
/// A change is not indexed until it is due, so a busy file costs little while nobody searches.
#[derive(Debug, Default)]
pub struct Backlog {
    files: HashMap<String, Changes>,
    now: Moment,
    /// The changes up to this moment are due.
    due: Moment,
}

/// The changes to one file that the index lacks.
#[derive(Debug)]
struct Changes {
    first: Moment,
    last: Moment,
    size: u64,
}

/// A file that is to be indexed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DueFile {
    pub size: u64,
    pub path: String,
}

impl Backlog {
    /// The moment of the latest change.
    pub fn now(&self) -> Moment {
        self.now
    }

    /// Records that the file at `path` has changed, and now has about this size.
    pub fn add(&mut self, path: &str, size: u64) {
        self.now += 1;
        let first = self.files.get(path).map_or(self.now, |earlier| earlier.first);
        self.files.insert(path.to_owned(), Changes { first, last: self.now, size });
    }

    /// Makes every change so far due, and returns whether any was not yet.
    pub fn make_due(&mut self) -> bool {
        std::mem::replace(&mut self.due, self.now) < self.now
    }

    /// Returns the files that are due, the smallest first.
    pub fn due_files(&self) -> Vec<DueFile> {
        let due = self.files.iter().filter(|(_, changes)| changes.first <= self.due);
        let mut files: Vec<_> =
            due.map(|(path, changes)| DueFile { size: changes.size, path: path.clone() }).collect();
        files.sort_unstable();
        files
    }

    /// Records that the index has the file at `path` as it was at `moment` or later.
    pub fn mark_indexed(&mut self, path: &str, moment: Moment) {
        match self.files.get_mut(path) {
            Some(changes) if changes.last > moment => changes.first = moment + 1,
            _ => drop(self.files.remove(path)),
        }
    }

    /// Whether the index has every change up to `moment`.
    pub fn is_indexed_until(&self, moment: Moment) -> bool {
        self.files.values().all(|changes| changes.first > moment)
    }

    /// Returns the files that have a change up to `moment` which the index lacks.
    pub fn stale_at(&self, moment: Moment) -> HashSet<String> {
        let stale = self.files.iter().filter(|(_, changes)| changes.first <= moment);
        stale.map(|(path, _)| path.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_waits_until_it_is_due() {
        let mut backlog = Backlog::default();
        backlog.add("large", 9);
        backlog.add("small", 1);
        assert_eq!(backlog.due_files(), []);
        backlog.make_due();
        backlog.add("later", 0);
        let paths: Vec<_> = backlog.due_files().into_iter().map(|file| file.path).collect();
        assert_eq!(paths, ["small", "large"]);
    }

    #[test]
    fn a_change_during_indexing_delays_only_later_searches() {
        let mut backlog = Backlog::default();
        backlog.add("log", 1);
        let before = backlog.now();
        backlog.add("log", 2);
        assert!(!backlog.is_indexed_until(before));
        backlog.mark_indexed("log", before);
        assert!(backlog.is_indexed_until(before));
        assert_eq!(backlog.stale_at(backlog.now()), HashSet::from(["log".to_owned()]));
    }
}
