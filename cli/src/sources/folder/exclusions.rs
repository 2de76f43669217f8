//! What a folder leaves out because of the rest of the configuration.

use std::path::{Path, PathBuf};

use mcpcast::uri::{Router, Template};

use crate::config::{Body, Config, DEFAULT_FILE, FolderConfig, SourceOptions};

/// The files and directories that a folder must not serve under any name.
#[derive(Debug, Default, PartialEq)]
pub struct PrivatePaths {
    /// The real paths of configuration files, which may hold secrets whether or not they are in use.
    configuration: Vec<PathBuf>,
    /// The paths of the sources that some of this folder's readers may not read.
    restricted: Vec<PathBuf>,
}

impl PrivatePaths {
    /// Returns the private paths of `folder`, which is one of those in `config`.
    pub fn of(folder: &FolderConfig, config: &Config) -> Self {
        let mut paths = Self::default();
        for file in [config.path.clone(), DEFAULT_FILE.into(), folder.path.join(DEFAULT_FILE)] {
            paths.configuration.extend(real_paths(&file));
        }
        for other in &config.folders {
            if admits_more(&folder.options, &other.options) {
                paths.restricted.push(other.path.clone());
            }
        }
        for other in &config.resources {
            if let Body::File { path, .. } = &other.body
                && admits_more(&folder.options, &other.options)
            {
                paths.restricted.push(path.clone());
            }
        }
        paths
    }

    /// Returns the real paths as they are now, for a folder that led to `first_root` at the start
    /// and now leads to `root`.
    pub fn resolve(&self, first_root: &Path, root: &Path) -> Self {
        let mut configuration = self.configuration.clone();
        let inside =
            self.configuration.iter().filter_map(|file| file.strip_prefix(first_root).ok());
        configuration.extend(inside.map(|relative| root.join(relative)));
        let restricted = self.restricted.iter().flat_map(|path| real_paths(path)).collect();
        Self { configuration, restricted }
    }

    /// Whether the real path `path` is that of a restricted source.
    pub fn is_restricted(&self, path: &Path) -> bool {
        self.restricted.iter().any(|restricted| restricted == path)
    }

    /// Whether `path` is a configuration file, or one with a suffix such as `~` or `.bak`.
    pub fn is_configuration(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_encoded_bytes();
        self.configuration.iter().any(|file| {
            let suffix = path.strip_prefix(file.as_os_str().as_encoded_bytes());
            matches!(suffix, Some([] | [b'~' | b'.', ..]))
        })
    }
}

/// The URIs under a folder's prefix that other sources answer.
#[derive(Debug)]
pub struct ShadowedUris {
    /// Routes a URI as the server does, to whether the folder itself answers it.
    is_own: Router<bool>,
}

impl ShadowedUris {
    /// Returns the shadowed URIs of `folder`, which is one of those in `config`.
    pub fn of(folder: &FolderConfig, config: &Config) -> anyhow::Result<Self> {
        let own = folder.template();
        let folders = config.folders.iter().map(FolderConfig::template);
        let resources = config.resources.iter().map(|resource| resource.uri.clone());
        let upstreams = config.upstreams.iter().map(|upstream| upstream.uri.to_string());
        let mut routes = Vec::new();
        for template in folders.chain(resources).chain(upstreams) {
            routes.push((Template::parse(&template)?, template == own));
        }
        Ok(Self { is_own: Router::new(routes)? })
    }

    /// Whether another source answers `uri`.
    pub fn contains(&self, uri: &str) -> bool {
        !matches!(self.is_own.find(uri), Ok(Some((true, _))))
    }
}

/// Whether some caller may read the source `one` but not `other`.
fn admits_more(one: &SourceOptions, other: &SourceOptions) -> bool {
    let has_more_tenants = match (&one.tenants, &other.tenants) {
        (_, None) => false,
        (None, Some(_)) => true,
        (Some(own), Some(others)) => own.iter().any(|tenant| !others.contains(tenant)),
    };
    has_more_tenants || other.scopes.iter().any(|scope| !one.scopes.contains(scope))
}

/// Returns the real path of `path`. If it is a symbolic link, returns both the link and its target.
fn real_paths(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    canonicalize_parent(path).into_iter().chain(path.canonicalize().ok())
}

/// Resolves the symbolic links on the way to `file`, but not `file` itself.
fn canonicalize_parent(file: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
}
