//! Node processes, the data that they serve, and a minimal client.

mod client;
mod node;
mod truth;

pub use client::{EventStream, RawClient, RequestError, listen_request};
pub use node::Node;
pub use truth::SourceOfTruth;

/// Returns a URI that is only there to fill buffers, since each notification of it takes 7 KB.
pub fn padded_uri() -> String {
    format!("plain://0?pad={}", "x".repeat(7000))
}

/// Reads a number from the environment, for the long runs.
pub fn env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}
