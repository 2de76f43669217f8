//! What all trials share: the built programs, the cores, and a scratch folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bench_common::fixtures;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::Options;
use crate::case::{Case, Form, Server};

const BENCH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The programs are built as the driver is, so that a debug driver tries a case out quickly.
const PROFILE: &str = if cfg!(debug_assertions) { "dev" } else { "release" };

pub struct Lab {
    pub duration: Duration,
    pub profile: bool,
    /// Where the driver and Redis run.
    pub load_core: usize,
    /// A server's core, and its second. With only two in all, the second is the load's.
    pub server_cores: [usize; 2],
    pub scratch: TempDir,
    /// The folder that has the driver and the other programs.
    programs: PathBuf,
    /// Takes what servers write to standard error.
    pub log: File,
}

impl Lab {
    /// Builds what `cases` need, and then moves this process to its core.
    pub fn prepare(options: &Options, cases: &[Case]) -> Result<Self> {
        let allowed = sched_getaffinity(Pid::this())?;
        let cores: Vec<_> =
            (0..CpuSet::count()).filter(|&n| allowed.is_set(n) == Ok(true)).collect();
        let &[load_core, server_core, ..] = &cores[..] else { bail!("two cores are needed") };
        let programs = std::env::current_exe()?.with_file_name("");
        let lab = Self {
            duration: Duration::try_from_secs_f64(options.seconds).context("--seconds")?,
            profile: options.profile,
            load_core,
            server_cores: [server_core, *cores.get(2).unwrap_or(&load_core)],
            scratch: TempDir::with_prefix("mcpcast-bench-")?,
            log: File::create(programs.with_file_name("servers.log"))?,
            programs,
        };
        if !options.no_build {
            lab.build(cases)?;
        }
        fs::write(lab.scratch.path().join("text.txt"), &*fixtures::TEXT)?;
        fs::write(lab.scratch.path().join("blob.bin"), &*fixtures::BLOB)?;

        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        let mut own = CpuSet::new();
        own.set(load_core)?;
        sched_setaffinity(Pid::this(), &own)?;
        Ok(lab)
    }

    /// A path in the target directory.
    pub fn output(&self, name: &str) -> PathBuf {
        self.programs.with_file_name(name)
    }

    /// The words that start a server.
    pub fn program(&self, server: Server, form: Form) -> Vec<PathBuf> {
        match binary(server, form) {
            Some(name) => vec![self.programs.join(name)],
            None => vec![self.output("venv/bin/python"), python_file("server.py")],
        }
    }

    fn build(&self, cases: &[Case]) -> Result<()> {
        let each =
            |case: &Case| case.servers.iter().map(|&server| binary(server, case.form)).collect();
        let needed: std::collections::BTreeSet<_> =
            cases.iter().flat_map::<Vec<_>, _>(each).collect();
        for name in needed {
            let Some(name) = name else {
                self.install_python()?;
                continue;
            };
            let mut cargo = Command::new("cargo");
            cargo.args(["build", "--profile", PROFILE, "--bin", name, "--target-dir"]);
            cargo.arg(self.output("")).current_dir(BENCH);
            if name == "mcpcast" {
                cargo.args(["--manifest-path", "../cli/Cargo.toml"]);
            }
            succeed(&mut cargo)?;
        }
        Ok(())
    }

    fn install_python(&self) -> Result<()> {
        let (wanted, installed) = (python_file("requirements.txt"), self.output("venv/installed"));
        if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
            succeed(Command::new("python3").args(["-m", "venv"]).arg(self.output("venv")))?;
            let mut pip = Command::new(self.output("venv/bin/pip"));
            succeed(pip.args(["install", "--quiet", "--requirement"]).arg(&wanted))?;
            fs::copy(wanted, installed)?;
        }
        Ok(())
    }
}

/// The Rust program behind a server, if it is one.
fn binary(server: Server, form: Form) -> Option<&'static str> {
    Some(match (server, form) {
        (Server::Mcpcast, Form::Library) => "bench-mcpcast",
        (Server::Mcpcast, Form::Binary) => "mcpcast",
        (Server::Mcpcast, Form::Parts) => "bench-parts",
        (Server::Rmcp, _) => "bench-rmcp",
        (Server::Axum, _) => "bench-axum",
        (Server::Aiohttp, _) => return None,
    })
}

fn python_file(name: &str) -> PathBuf {
    Path::new(BENCH).join("servers/aiohttp").join(name)
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
