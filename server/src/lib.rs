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
//! | mount the server in an axum app | [`Server::router`] |
//! | announce changes from another service | [`hub`] |
//! | require tokens | [`auth`] |

pub mod auth;
mod catalog;
pub mod client;
mod console;
mod dispatch;
mod error;
mod fanout;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod handler;
mod limits;
mod model;
mod prompt;
mod protocol;
mod resource;
mod schema;
mod server;
mod telemetry;
mod tool;
mod transport;

pub use auth::Caller;
pub use catalog::{Catalog, IntoCatalog};
pub use client::Client;
pub use error::{Error, Result};
pub use handler::{
    Args, Context, Declares, FromContext, Handler, Json, Outcome, Partial, SessionState, State,
    Vars,
};
pub use limits::{Limits, Quota};
pub use mcpcast_hub::{Audience, Notification};
pub use mcpcast_macros::{catalog, prompt, resource, tool};
pub use model::{
    Annotations, Capability, Content, ContentKind, Contents, Elicited, Icon, Meta, PromptArgument,
    PromptInfo, PromptMessage, PromptResult, ResourceInfo, Role, Root, Sampled, Sampling,
    TemplateInfo, ToolAnnotations, ToolInfo, ToolResult,
};
pub use prompt::{IntoPrompt, Prompt};
pub use protocol::{LogLevel, Revision, UnknownRevision};
pub use resource::{CacheScope, IntoContents, Listing, Page, Resource};
pub use server::{BuildError, Builder, Server};
pub use tool::{IntoToolResult, Tool};
pub use transport::{Serve, shutdown_signal};
pub use {mcpcast_hub as hub, mcpcast_session as session, mcpcast_uri as uri};

/// What the attribute macros expand to. It is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use {inventory, schemars, serde};

    pub use crate::handler::{Declaration, diagnostics};
}

/// Finishes `work` for a destructor, unless the runtime is gone too.
fn in_background(work: impl Future<Output: Send> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(work);
    }
}

/// Property tests take the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
