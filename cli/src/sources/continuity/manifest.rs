//! Digests of what a node serves, and what must be announced when two of them differ.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use mcpcast::hub::{Audience, Change, Notification};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::sources::version::FileVersion;

/// The state of each source, by its URI or template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub sources: BTreeMap<String, SourceState>,
}

/// The state of one source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceState {
    /// A digest of its configuration.
    settings: u64,
    /// The tenants that can see it. `None` means everyone.
    tenants: Option<Vec<String>>,
    pub files: FilesDigest,
}

/// Digests of a set of files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FilesDigest {
    /// Covers what a list shows of each file: its path and its title.
    names: u64,
    /// Equal on nodes that have copies of the same files, if all of those were hashed.
    contents: u64,
    /// Equal on nodes that share a volume.
    metadata: u64,
}

/// Something that subscribers must read again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Difference {
    /// Any resource of the source with this URI or template.
    Source(String),
    /// The list of resources, for one tenant or for everyone.
    List(Option<String>),
}

impl FilesDigest {
    /// Adds a file to the set, or removes it if it is there with this version.
    pub fn toggle(&mut self, path: &str, version: FileVersion) {
        let path = path.as_bytes();
        self.names ^= xxh3_64(path);
        self.contents ^= xxh3_64_with_seed(path, version.contents.unwrap_or(version.digest));
        self.metadata ^= xxh3_64_with_seed(path, version.digest);
    }

    /// Adds the title of a file, or removes it if it is there.
    pub fn toggle_title(&mut self, path: &str, title: &str) {
        self.names ^= xxh3_64_with_seed(title.as_bytes(), xxh3_64(path.as_bytes()));
    }
}

impl SourceState {
    /// Returns the state of a source that has no files.
    ///
    /// A release that prints `settings` in another way causes one needless announcement.
    pub fn new(settings: impl Debug, tenants: Option<Vec<String>>) -> Self {
        let settings = xxh3_64(format!("{settings:?}").as_bytes());
        Self { settings, tenants, files: FilesDigest::default() }
    }

    fn has_same_list(&self, other: &Self) -> bool {
        self.settings == other.settings && self.files.names == other.files.names
    }

    fn has_same_contents(&self, other: &Self) -> bool {
        self.files.contents == other.files.contents || self.files.metadata == other.files.metadata
    }
}

impl Manifest {
    /// Returns what a client that knows one of the two manifests must read again to know the other.
    pub fn differences(&self, other: &Self) -> BTreeSet<Difference> {
        let mut differences = BTreeSet::new();
        for (one, another) in [(self, other), (other, self)] {
            for (source, state) in &one.sources {
                let listed_alike =
                    another.sources.get(source).filter(|other| state.has_same_list(other));
                if !listed_alike.is_some_and(|other| state.has_same_contents(other)) {
                    differences.insert(Difference::Source(source.clone()));
                }
                if listed_alike.is_none() {
                    match state.tenants.clone() {
                        Some(tenants) => {
                            differences.extend(tenants.into_iter().map(Some).map(Difference::List));
                        }
                        None => differences.extend([Difference::List(None)]),
                    }
                }
            }
        }
        differences
    }
}

impl Difference {
    /// Returns the notification that announces it.
    pub fn notification(&self) -> Notification {
        match self {
            Self::Source(source) => match source.split_once('{') {
                Some((prefix, _)) => Notification::resources_under(prefix),
                None => Notification::resource_updated(source),
            },
            Self::List(tenant) => Notification {
                change: Change::ResourceList,
                audience: Audience::new(tenant.clone(), None),
                fingerprint: None,
            },
        }
    }
}
