//! Finds a Git repository's own ignore files and settings.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ignore::gitignore::gitconfig_excludes_path;
use parking_lot::Mutex;

use crate::sources::disk::{self, ReadError};
use crate::sources::version::FileVersion;

/// The directory, or the file that points to one, that marks the top of a working tree.
pub const GIT_DIR: &str = ".git";
const MAX_POINTER_BYTES: usize = 64 << 10;

/// How a repository ignores files, beside its `.gitignore` files.
#[derive(Clone, Debug)]
pub struct Repository {
    /// The file that `core.excludesFile` names, or its default.
    pub excludes_file: Option<PathBuf>,
    /// The path of `info/exclude`, which takes precedence over that file.
    pub info_exclude: PathBuf,
    pub ignores_case: bool,
}

/// Finds repositories, and reads their settings again only when a configuration file has changed.
#[derive(Debug, Default)]
pub struct Repositories {
    cache: Mutex<HashMap<PathBuf, Cached>>,
}

#[derive(Debug)]
struct Cached {
    config_versions: Vec<Option<FileVersion>>,
    repository: Repository,
}

impl Repositories {
    /// Returns the repository whose working tree has its top at `dir`, if there is one.
    pub fn at(&self, dir: &Path) -> Result<Option<Repository>, ReadError> {
        let marker = dir.join(GIT_DIR);
        if !marker.exists() {
            return Ok(None);
        }
        // In a worktree or a submodule, `.git` is a file that names the real directory. That of a
        // worktree in turn names the directory that it shares with the main one.
        let git_dir = read_pointer(&marker, "gitdir: ")?.map_or(marker, |path| dir.join(path));
        let common_dir =
            git_dir.join(read_pointer(&git_dir.join("commondir"), "")?.unwrap_or_default());

        let mut config_files = vec![common_dir.join("config"), git_dir.join("config.worktree")];
        if let Some(home) = std::env::home_dir() {
            config_files.extend([home.join(".gitconfig"), home.join(".config/git/config")]);
        }
        let config_versions: Vec<_> =
            config_files.iter().map(|file| FileVersion::at(file)).collect();
        let mut cache = self.cache.lock();
        if let Some(cached) = cache.get(dir)
            && cached.config_versions == config_versions
        {
            return Ok(Some(cached.repository.clone()));
        }

        let configured = git_setting(&git_dir, "--path", "core.excludesFile")?;
        let excludes_file = configured.map(|path| dir.join(path)).or_else(gitconfig_excludes_path);
        let ignores_case = git_setting(&git_dir, "--bool", "core.ignoreCase")?;
        let repository = Repository {
            excludes_file,
            info_exclude: common_dir.join("info/exclude"),
            ignores_case: ignores_case.as_deref() == Some("true"),
        };
        cache.insert(dir.to_owned(), Cached { config_versions, repository: repository.clone() });
        Ok(Some(repository))
    }
}

/// Returns the path that follows `label` in `file`, or `None` if that is not a regular file.
fn read_pointer(file: &Path, label: &str) -> Result<Option<PathBuf>, ReadError> {
    let text = match disk::read(file, MAX_POINTER_BYTES) {
        Err(ReadError::NotFound) => return Ok(None),
        other => other?,
    };
    Ok(String::from_utf8_lossy(&text).trim_end().strip_prefix(label).map(PathBuf::from))
}

/// Asks Git for a setting, since it may come from any of several files and those that they include.
///
/// Returns `None` if it is not set, or if Git is not installed.
fn git_setting(git_dir: &Path, kind: &str, key: &str) -> Result<Option<String>, ReadError> {
    let mut command = Command::new("git");
    command.arg("--git-dir").arg(git_dir).args(["config", kind, "--get", key]).stdin(Stdio::null());
    match command.output() {
        Ok(output) if output.status.success() => {
            Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned()))
        }
        Ok(_) => Ok(None),
        Err(error) => match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => Ok(None),
            _ => Err(ReadError::Io(error)),
        },
    }
}
