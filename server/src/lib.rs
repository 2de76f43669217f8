//! Serve Model Context Protocol (MCP) resources, tools and prompts from any number of stateless
//! nodes. Announce a change once, and every subscriber hears it, on any node and any revision.
//!
//! ```no_run
//! use mcpcast::{Server, resource};
//!
//! /// One notebook entry by id.
//! #[resource("notebook://entries/{id}")]
//! async fn entry(id: u64) -> String {
//!     format!("entry {id}")
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let server = Server::builder("notebook", "1.0")
//!         .resource(entry)
//!         .redis("redis://127.0.0.1") // leave out for one node
//!         .build()
//!         .await?;
//!
//!     server.notify_resource_updated("notebook://entries/42").await?;
//!     server.serve(tokio::net::TcpListener::bind("127.0.0.1:8080").await?).await;
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | declare things | [`#[resource]`](macro@resource), [`#[tool]`](macro@tool), [`#[prompt]`](macro@prompt) |
//! | use the request in a handler | [`State`], [`Caller`], [`Context`] |
//! | compose a server from modules, or change it while it runs | [`Catalog`], [`#[catalog]`](macro@catalog), [`LiveCatalog`] |
//! | run code around every operation | [`Builder::middleware`] |
//! | add methods to the protocol | [`Extension`] |
//! | mount the server in an axum app | [`Server::router`] |
//! | announce changes from another service | [`hub`] |
//! | require tokens | [`auth`] |
//!
//! # Cargo features
//!
//! All are on by default. With none, the crate serves one node from memory and builds no C.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `redis` | `Builder::redis`, and the Redis backends |
//! | `tls` | `rediss://` and `https://` for what the crate connects to |
//! | `jwt` | `auth::Jwt`. It turns `tls` on |
//! | `client` | `Client`, and `Server::client` for tests |
//! | `console` | `Builder::console` |
//! | `telemetry` | OpenTelemetry traces and metrics |
//! | `validation` | Schemas with rules that no Rust type enforces, such as a range or a pattern |

// These are the layers. Each imports only those that are listed before it, which
// `tests/layers.rs` checks. rustfmt would sort them by name if they were not set apart.
mod background;

mod protocol;

mod telemetry;

mod admission;

pub mod auth;

mod catalog;

mod subscriptions;

mod sessions;

mod dispatch;

mod extensions;

#[cfg(feature = "console")]
mod console;

mod transport;

#[cfg(feature = "client")]
pub mod client;

mod server;

#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;

pub use admission::{Limits, Quota};
pub use auth::Caller;
pub use catalog::{
    Args, BuildError, CacheScope, Catalog, Context, Declares, Error, ErrorKind, Extent,
    FromContext, Handler, IntoCatalog, IntoContents, IntoPrompt, IntoResult, IntoToolResult, Json,
    Listing, Page, Params, Partial, Prompt, Resource, Result, SearchHit, SearchQuery,
    SearchResults, SessionState, State, Tool, Vars, Window,
};
#[cfg(feature = "client")]
pub use client::Client;
pub use dispatch::{
    Announced, Changes, Checkpoint, Extension, IntoReply, LiveCatalog, Next, NodeHandle, Operation,
    ReadResult, Reply, ReplyStream, StreamMessage, UpdateError,
};
pub use mcpcast_hub::{Audience, Notification};
pub use mcpcast_macros::{catalog, prompt, resource, tool};
pub use protocol::{
    Annotations, Capability, Content, ContentKind, Contents, Elicited, Icon, ListPage, LogLevel,
    Meta, PromptArgument, PromptInfo, PromptMessage, PromptResult, ResourceInfo, Revision, Role,
    Root, Sampled, Sampling, TemplateInfo, ToolAnnotations, ToolInfo, ToolResult, UnknownRevision,
};
pub use server::{Builder, Server};
pub use transport::{Serve, shutdown_signal};
pub use {mcpcast_hub as hub, mcpcast_session as session, mcpcast_uri as uri};

/// What the attribute macros expand to. It is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use {inventory, schemars, serde};

    pub use crate::catalog::{Declaration, diagnostics};
}

/// Property tests take the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
