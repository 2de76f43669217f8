//! Node processes, the data that they serve, and a minimal client.

mod client;
mod event_stream;
mod node;
mod site;
mod truth;

use std::time::Duration;

pub use client::{RawClient, RequestError, listen_request};
pub use event_stream::EventStream;
pub use node::Node;
pub use site::{GREEDY_TOKEN, LIST, POLITE_TOKEN, Site, TEXT};
pub use truth::SourceOfTruth;

/// Returns a URI that is only there to fill buffers, since each notification of it takes 7 KB.
pub fn padded_uri() -> String {
    format!("plain://0?pad={}", "x".repeat(7000))
}

/// Reads a number from the environment, for the long runs.
pub fn env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

/// Returns how long each of the long runs lasts.
pub fn long_run_length() -> Duration {
    Duration::from_mins(env_number("MINUTES", 10))
}

/// Returns a figure from the kernel's status of a process, such as `RssAnon:`.
pub fn status_kib(pid: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_whitespace().skip_while(|word| *word != field).nth(1).unwrap().parse().unwrap()
}
