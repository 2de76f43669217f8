//! The `mcpcast` binary, run as its users run it.
#![cfg(unix)]

mod balancers;
mod commands;
mod folder_reads;
mod folder_watch;
mod guide;
mod harness;
mod layers;
mod serve;
mod telemetry;
mod upstream;
mod upstream_answers;
mod upstream_callers;
