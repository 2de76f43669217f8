//! Serve folders and HTTP APIs as live MCP resources.
//!
//! Each of these modules imports only those above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `output` | Writes to standard output and standard error |
//! | `exit` | Turns a failure into a message and an exit code |
//! | `http` | Sets up outgoing HTTP clients |
//! | `config` | Reads and checks the settings |
//! | `args` | Defines the command line |
//! | `telemetry` | Sets up logs, traces and metrics |
//! | `sources` | Builds resources from the settings, and watches them for changes |
//! | `commands` | Runs each command |

mod args;
mod commands;
mod config;
mod exit;
mod http;
mod output;
mod sources;
mod telemetry;

use std::process::ExitCode;
use std::thread::available_parallelism;

use clap::Parser;
use tokio::runtime;

use crate::args::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let json = cli.json;
    exit::report(run(cli), json)
}

fn run(cli: Cli) -> anyhow::Result<()> {
    // The library leaves this choice to the application. Unlike its fallback, aws-lc-rs runs on
    // every processor.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    // Only `serve` has work for several threads, and with one CPU they would only slow it down.
    let is_parallel = matches!(cli.command, Command::Serve(_))
        && available_parallelism().is_ok_and(|cpus| cpus.get() > 1);
    let builder = if is_parallel {
        runtime::Builder::new_multi_thread
    } else {
        runtime::Builder::new_current_thread
    };
    let runtime = builder().enable_all().build()?;
    let result = runtime.block_on(commands::run(cli));
    // A read of standard input or of a dead network volume cannot be cancelled, so the runtime
    // does not wait for one.
    runtime.shutdown_background();
    result
}
