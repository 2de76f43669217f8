//! What a server offers: resources, tools and prompts, and the handlers behind them.
//!
//! An application collects them in a [`Catalog`]. Requests use the [`CompiledCatalog`] that is made
//! from it, which never changes: an update replaces it whole.

mod access;
mod build_error;
mod checks;
mod collection;
mod compiled;
mod difference;
mod error;
mod handler;
mod options;
mod prompt;
mod resource;
mod schema;
mod simplify;
mod spelling;
mod states;
mod tool;
mod validation;

pub(crate) use access::{GUARDS_AT_ONCE, Located, Verdict};
pub use build_error::BuildError;
pub(crate) use checks::CheckedTool;
pub use collection::{Catalog, IntoCatalog};
pub(crate) use compiled::{CompiledCatalog, CurrentCatalog};
pub(crate) use difference::Difference;
pub use error::{Error, ErrorKind, Result};
pub use handler::{
    Args, Context, Declaration, Declares, FromContext, Handler, IntoResult, Json, Params, Partial,
    SessionState, State, Vars, diagnostics,
};
pub(crate) use handler::{
    BoxedHandler, Focus, Input, Outbox, Peer, RequestState, Services, TimeLimit,
};
pub use prompt::{IntoPrompt, Prompt};
pub use resource::{
    CacheScope, Extent, IntoContents, Listing, Page, Resource, SearchHit, SearchQuery,
    SearchResults, Window,
};
pub use tool::{IntoToolResult, Tool};
