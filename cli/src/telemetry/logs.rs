//! Sets up the logger, which always writes to standard error.

use std::io::{IsTerminal, stderr};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::LogFormat;

/// Installs the process's logger.
pub fn init(format: LogFormat, level: LevelFilter) {
    // Below `warn`, other crates log URLs and headers, which may hold secrets.
    let filter =
        Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("mcpcast", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(stderr).log_internal_errors(false);
    let lines = match format {
        LogFormat::Text if !stderr().is_terminal() => lines.with_ansi(false).boxed(),
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).init();
}
