//! Remembers where symbolic links lead, since the event for a change there does not name the link.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::path::{Component, Path, PathBuf};

use super::{join, path_in_folder};

/// As many links as Linux follows in one path.
const MAX_HOPS: usize = 40;

/// The symbolic links of a folder, dangling or not.
#[derive(Debug, Default)]
pub struct Links {
    /// For each link, the real paths of the links that it passes through and of its target.
    routes: BTreeMap<String, Vec<PathBuf>>,
    /// For each of those real paths, the links that depend on it.
    dependents: BTreeMap<PathBuf, BTreeSet<String>>,
}

impl Links {
    /// Records the link at `path` in the folder whose real path is `root`.
    pub fn insert(&mut self, root: &Path, path: &str) {
        let mut route = Vec::new();
        let target = resolve(root.to_owned(), Path::new(path), &mut route);
        route.push(target);
        for real in &route {
            self.dependents.entry(real.clone()).or_default().insert(path.to_owned());
        }
        self.routes.insert(path.to_owned(), route);
    }

    /// Forgets the links at or below `path`.
    pub fn remove(&mut self, path: &str) {
        let prefix = join(path, "");
        let following = self.routes.range(prefix.clone()..).map(|(link, _)| link);
        let below: Vec<_> =
            following.take_while(|link| link.starts_with(&prefix)).cloned().collect();
        for link in below.iter().map(String::as_str).chain([path]) {
            for real in self.routes.remove(link).unwrap_or_default() {
                if let Some(links) = self.dependents.get_mut(&real)
                    && links.remove(link)
                    && links.is_empty()
                {
                    self.dependents.remove(&real);
                }
            }
        }
    }

    /// Returns the paths in the folder that a change at or below `real` may alter through a link.
    pub fn affected_by(&self, real: &Path) -> Vec<String> {
        let mut affected = Vec::new();
        let following = self.dependents.range::<Path, _>((Included(real), Unbounded));
        for (_, links) in following.take_while(|(path, _)| path.starts_with(real)) {
            affected.extend(links.iter().cloned());
        }
        for dir in real.ancestors().skip(1) {
            if let Some(links) = self.dependents.get(dir)
                && let Some(rest) = path_in_folder(dir, real)
            {
                affected.extend(links.iter().map(|link| join(link, &rest)));
            }
        }
        affected
    }
}

/// Returns where `path` leads from the directory `current`, whether or not anything is there. Adds
/// each link on the way to `hops`.
fn resolve(mut current: PathBuf, path: &Path, hops: &mut Vec<PathBuf>) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                current.pop();
            }
            Component::Prefix(_) | Component::RootDir => current.push(component),
            Component::Normal(name) => {
                let next = current.join(name);
                current = match next.read_link() {
                    Ok(target) if hops.len() < MAX_HOPS => {
                        hops.push(next);
                        resolve(current, &target, hops)
                    }
                    _ => next,
                };
            }
        }
    }
    current
}
