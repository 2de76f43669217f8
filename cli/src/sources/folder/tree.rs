//! Decides which files of a folder are served.
//!
//! Reading and listing both go through [`Tree::child`], so they cannot disagree.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::exclusions::PrivatePaths;
use super::gitignore::{IgnoreLoader, IgnoreRules};
use super::selection::Selection;
use super::{join, names};
use crate::sources::disk::{OpenFile, ReadError};
use crate::sources::version::FileVersion;

/// The link through which Kubernetes swaps all files of a `ConfigMap` or `Secret` at once.
pub const KUBERNETES_LINK: &str = "..data";

/// A view of a folder that leaves out hidden, ignored, excluded and special files, and links that
/// lead outside it.
#[derive(Debug)]
pub struct Tree {
    /// The configured path. It may be a symbolic link that each deploy points somewhere else.
    path: PathBuf,
    /// Where `path` led at the start.
    first_root: PathBuf,
    ignore_loader: IgnoreLoader,
    private_paths: PrivatePaths,
    selection: Selection,
}

/// A directory that is served.
#[derive(Clone, Debug)]
pub struct Dir {
    /// Its path, with all symbolic links resolved.
    pub real: PathBuf,
    /// The path that ignore rules are matched against.
    logical: PathBuf,
    /// The path in the folder by which it was reached.
    served_as: PathBuf,
    pub rules: IgnoreRules,
    /// Whether it is the top of a Git repository.
    pub is_repository: bool,
    pub private_paths: Arc<PrivatePaths>,
    /// Whether the way to it from the root passes through a symbolic link.
    is_behind_symlink: bool,
}

/// A file or directory that is served.
#[derive(Debug)]
pub enum Entry {
    /// A regular file, with all symbolic links in its path resolved.
    File { real: PathBuf, version: FileVersion },
    /// A directory.
    Dir(Dir),
}

impl Tree {
    /// Fails unless `path` is a directory that can be listed.
    pub fn open(
        path: &Path,
        private_paths: PrivatePaths,
        selection: Selection,
    ) -> io::Result<Self> {
        fs::read_dir(path)?;
        Ok(Self {
            path: std::path::absolute(path)?,
            first_root: path.canonicalize()?,
            ignore_loader: IgnoreLoader::default(),
            private_paths,
            selection,
        })
    }

    /// Returns the top directory as it is now.
    pub fn root(&self) -> Result<Dir, ReadError> {
        let real = self.path.canonicalize()?;
        self.with_own_ignore_files(Dir {
            logical: real.clone(),
            served_as: PathBuf::new(),
            rules: self.ignore_loader.inherited_by(&real)?,
            is_repository: false,
            private_paths: Arc::new(self.private_paths.resolve(&self.first_root, &real)),
            is_behind_symlink: false,
            real,
        })
    }

    /// Like [`Self::find`], but each name may also be in another Unicode form. Returns the path as
    /// it is spelled on disk too.
    pub fn find_any_spelling(&self, root: &Dir, path: &str) -> Result<(String, Entry), ReadError> {
        let mut found_path = String::new();
        let mut entry = Entry::Dir(root.clone());
        for name in path.split('/') {
            let dir = entry.into_dir()?;
            let (spelling, child) = names::spellings(name)
                .into_iter()
                .map(|spelling| self.child(root, &dir, &spelling).map(|child| (spelling, child)))
                .find(|child| !matches!(child, Err(ReadError::NotFound)))
                .unwrap_or(Err(ReadError::NotFound))?;
            found_path = join(&found_path, &spelling);
            entry = child;
        }
        Ok((found_path, entry))
    }

    /// Returns what is served at `path`, whose parts are joined by `/`. The empty path is the root.
    pub fn find(&self, root: &Dir, path: &str) -> Result<Entry, ReadError> {
        let mut entry = Entry::Dir(root.clone());
        if !path.is_empty() {
            for name in path.split('/') {
                entry = self.child(root, &entry.into_dir()?, name)?;
            }
        }
        Ok(entry)
    }

    /// Returns what is served as `name` in `dir`.
    pub fn child(&self, root: &Dir, dir: &Dir, name: &str) -> Result<Entry, ReadError> {
        if let Some(entry) = self.child_unless_symlink(root, dir, name)? {
            return Ok(entry);
        }
        let target = dir.real.join(name).canonicalize().map_err(|_| ReadError::NotFound)?;
        let entry = self.find_link_target(root, &target)?;
        if self.is_left_out(root, dir, name, matches!(entry, Entry::Dir(_))) {
            return Err(ReadError::NotFound);
        }
        match entry {
            // A path may pass through only one link to a directory, and not to one above it. That
            // rules out cycles, and an exponential number of paths to one file.
            Entry::Dir(_) if dir.is_behind_symlink || dir.real.starts_with(&target) => {
                Err(ReadError::NotFound)
            }
            Entry::Dir(linked) => {
                let served_as = dir.served_as.join(name);
                Ok(Entry::Dir(Dir { is_behind_symlink: true, served_as, ..linked }))
            }
            file @ Entry::File { .. } => Ok(file),
        }
    }

    /// Returns the entry at `target`, which is a real path. A link may lead only to something that
    /// would be served under its own name, or into the current data of a Kubernetes volume.
    fn find_link_target(&self, root: &Dir, target: &Path) -> Result<Entry, ReadError> {
        let relative = target.strip_prefix(&root.real).map_err(|_| ReadError::NotFound)?;
        let mut entry = Entry::Dir(root.clone());
        for name in relative {
            let dir = entry.into_dir()?;
            let name = name.to_str().ok_or(ReadError::NotFound)?;
            entry = if dir.is_kubernetes_data(name) {
                Entry::Dir(Dir { real: dir.real.join(name), ..dir })
            } else {
                self.child_unless_symlink(root, &dir, name)?.ok_or(ReadError::NotFound)?
            };
        }
        Ok(entry)
    }

    /// Returns what is served as `name` in `dir`, or `None` if that is a symbolic link.
    fn child_unless_symlink(
        &self,
        root: &Dir,
        dir: &Dir,
        name: &str,
    ) -> Result<Option<Entry>, ReadError> {
        if !names::is_visible(name) {
            return Err(ReadError::NotFound);
        }
        let real = dir.real.join(name);
        let logical = dir.logical.join(name);
        let metadata = real.symlink_metadata()?;
        if metadata.is_symlink() {
            Ok(None)
        } else if self.is_left_out(root, dir, name, metadata.is_dir())
            || is_alias(&real, name)
            || dir.private_paths.is_restricted(&real)
        {
            Err(ReadError::NotFound)
        } else if metadata.is_file() && !dir.private_paths.is_configuration(&logical) {
            Ok(Some(Entry::File { real, version: FileVersion::of(&metadata) }))
        } else if metadata.is_dir() {
            let inner = Dir {
                real,
                logical,
                served_as: dir.served_as.join(name),
                rules: dir.rules.clone(),
                private_paths: dir.private_paths.clone(),
                ..*dir
            };
            Ok(Some(Entry::Dir(self.with_own_ignore_files(inner)?)))
        } else {
            Err(ReadError::NotFound)
        }
    }

    /// Whether an ignore file, `include` or `exclude` leaves out `name` in `dir`. Behind a link to a
    /// directory a file has two paths, and both must be selected.
    fn is_left_out(&self, root: &Dir, dir: &Dir, name: &str, is_dir: bool) -> bool {
        let logical = dir.logical.join(name);
        let own_path = logical.strip_prefix(&root.logical).unwrap_or(&logical);
        dir.rules.is_ignored(&logical, is_dir)
            || self.selection.leaves_out(own_path, is_dir)
            || (dir.is_behind_symlink
                && self.selection.leaves_out(&dir.served_as.join(name), is_dir))
    }

    /// Adds the directory's own ignore files to its rules. If one cannot be read, nothing in the
    /// directory is served, since the file might exclude any of it.
    fn with_own_ignore_files(&self, mut dir: Dir) -> Result<Dir, ReadError> {
        dir.is_repository = self.ignore_loader.enter(&mut dir.rules, &dir.real, &dir.logical)?;
        Ok(dir)
    }
}

impl Dir {
    /// Opens the file at `real`, which a [`Tree`] has found below this directory.
    pub fn open(&self, real: &Path) -> Result<OpenFile, ReadError> {
        let rest = real.strip_prefix(&self.real).map_err(|_| ReadError::NotFound)?;
        OpenFile::beneath(&self.real, rest)
    }

    /// Whether `name` is the hidden directory that [`KUBERNETES_LINK`] now points to.
    fn is_kubernetes_data(&self, name: &str) -> bool {
        name.starts_with("..")
            && self
                .real
                .join(KUBERNETES_LINK)
                .read_link()
                .is_ok_and(|target| target == Path::new(name))
    }
}

impl Entry {
    fn into_dir(self) -> Result<Dir, ReadError> {
        match self {
            Self::Dir(dir) => Ok(dir),
            Self::File { .. } => Err(ReadError::NotFound),
        }
    }
}

/// Whether `name` differs from the file's real name. macOS and Windows also find a file by other
/// spellings, such as another case, which ignore rules would not match.
fn is_alias(path: &Path, name: &str) -> bool {
    !cfg!(target_os = "linux")
        && !path.canonicalize().is_ok_and(|real| real.file_name() == Some(OsStr::new(name)))
}
