//! The promises of `docs/promises.md`, checked on real node and Redis processes.

// Memory is read from `/proc`, and only Linux closes a stalled TCP peer.
#![cfg(target_os = "linux")]

mod bounded;
mod checker;
mod churn;
mod faults;
mod mixed_releases;
mod outage;
mod scenarios;
mod support;
