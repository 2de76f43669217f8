//! What `mcpcast-hub` and `mcpcast-session` build their Redis backends from.
//!
//! This module is not for applications. It exposes redis-rs types, and may change in any release.

mod backoff;
mod batcher;
mod client;
mod connection;
mod script;
mod ticker;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::{
    backoff::backoff,
    batcher::{BatchHandler, Batcher},
    client::Client,
    connection::Connection,
    script::Script,
    ticker::Ticker,
};

/// Makes any name safe inside a key or a hash tag. Different names stay different.
pub fn escape(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    // Redis ignores an empty hash tag, so the empty name needs a spelling of its own.
    if name.is_empty() { "%".into() } else { utf8_percent_encode(name, RESERVED).collect() }
}
