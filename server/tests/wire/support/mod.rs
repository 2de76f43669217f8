//! Nodes on real sockets, and a client that shares no code with the library.

mod duplex;
mod gate;
mod log;
mod node;
mod peer;
mod reply;

pub use duplex::Duplex;
pub use gate::Gate;
pub use log::Log;
pub use mcpcast_testkit::{Redis, eventually, within};
pub use node::{Node, bare, cluster, docs, sized, with_tokens};
pub use peer::{Peer, Watch, http};
pub use reply::Reply;
pub use serde_json::{Value, json};

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";
pub const ERAS: [&str; 2] = [MODERN, LEGACY];
pub const REVISIONS: [&str; 5] = [MODERN, LEGACY, "2025-06-18", "2025-03-26", "2024-11-05"];

/// Published after whatever should not arrive, to show that it did not.
pub const MARKER: &str = "doc://marker";
pub const NOTHING: [&str; 0] = [];
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// A `doc://` URI of this length.
pub fn uri_of(bytes: usize) -> String {
    format!("doc://{}", "x".repeat(bytes - 6))
}

/// Splits the result of `read_resource` or `wait_for_changes` into its text and its token.
#[track_caller]
pub fn split_token(result: &str) -> (&str, &str) {
    let (text, token) = result.rsplit_once("since: ").expect(result);
    (text.trim_end(), token)
}

/// One string field of each item in a list.
pub fn each(list: &Value, field: &str) -> Vec<String> {
    let items = list.as_array().unwrap_or_else(|| panic!("not a list: {list}"));
    items.iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}

/// An object's keys, sorted and separated by spaces.
pub fn keys(object: &Value) -> String {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys.join(" ")
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:.500}");
}
