//! The `mcpcast` binary, run as its users run it.
#![cfg(unix)]

mod balancers;
mod commands;
mod continuity;
mod folder_failures;
mod folder_git;
mod folder_names;
mod folder_nesting;
mod folder_reads;
mod folder_selection;
mod folder_titles;
mod folder_versions;
mod folder_watch;
mod folder_windows;
mod guide;
mod harness;
mod layers;
mod search;
mod search_cluster;
mod search_limits;
mod serve;
mod telemetry;
mod tool_commands;
mod undecoded_text;
mod upstream;
mod upstream_answers;
mod upstream_callers;
