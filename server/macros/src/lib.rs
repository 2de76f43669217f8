//! The attribute macros of mcpcast. Use them through the `mcpcast` crate.
//!
//! An attribute on a function leaves the function as it is, and records beside it how to build the
//! resource, tool or prompt. The server's builder finds that record by the function's type.
//! `#[catalog]` builds the same things for the methods of an `impl` block, in an implementation of
//! `IntoCatalog`.

mod arguments;
mod catalog;
mod checks;
mod declaration;
mod function;
mod handler;
mod options;
mod parameters;
mod types;

use declaration::Kind;
use proc_macro::TokenStream;

/// Declares a function, async or plain, as the handler of a URI or an RFC 6570 template.
///
/// ```
/// use mcpcast::{Json, Result, Server, State, resource};
/// # #[derive(Clone)] struct Db;
/// # impl Db { async fn entry(&self, _: u64) -> std::io::Result<Option<String>> { Ok(None) } }
///
/// /// One notebook entry by id.
/// #[resource("notebook://entries/{id}", title = "Entry")]
/// async fn entry(id: u64, State(db): State<Db>) -> Result<Option<Json<String>>> {
///     Ok(db.entry(id).await?.map(Json))
/// }
///
/// let builder = Server::builder("notebook", "1.0").resource(entry).state(Db);
/// ```
///
/// The function's name is the resource's name, and its doc comment the description. An argument
/// named after a variable receives it, parsed; one of type `Vars<T>` receives them all; any other
/// implements `FromContext`. A plain function runs on the async runtime, so it must not block.
///
/// Each option calls the method of `Resource` with the same name: `name`, `title`, `description`,
/// `mime_type`, `size`, `annotations`, `icon`, `meta("key", value)`, `scopes`, `tenants`, `list`,
/// `complete`, `guard`, `subscribe_guard`, `allow_parent_segments` and `server_cache`. The cache
/// options are `cache_ttl_ms = 60_000` and `cache_scope = "public"`.
///
/// A variable that no argument receives does not compile:
///
/// ```compile_fail
/// #[mcpcast::resource("notebook://entries/{id}")]
/// fn entry() -> &'static str {
///     "an entry"
/// }
/// ```
///
/// ```compile_fail,E0609
/// #[derive(serde::Deserialize)]
/// struct Key {
///     number: u64,
/// }
///
/// #[mcpcast::resource("notebook://entries/{id}")]
/// fn entry(mcpcast::Vars(key): mcpcast::Vars<Key>) -> String {
///     format!("entry {}", key.number)
/// }
/// ```
#[proc_macro_attribute]
pub fn resource(options: TokenStream, function: TokenStream) -> TokenStream {
    function::expand(Kind::Resource, options.into(), function.into()).into()
}

/// Declares a function, async or plain, as a tool.
///
/// ```
/// use mcpcast::{Server, tool};
///
/// /// Repeats a text.
/// #[tool(read_only)]
/// fn repeat(
///     text: &str,
///     /// How often.
///     #[schemars(range(max = 100))]
///     times: usize,
/// ) -> String {
///     text.repeat(times)
/// }
///
/// assert_eq!(repeat("ab", 2), "abab");
/// let builder = Server::builder("texts", "1.0").tool(repeat);
/// ```
///
/// Each argument is a property of the input schema, and may have a doc comment and `serde` and
/// `schemars` attributes. The exceptions are `State`, `Context`, `Caller`, any other `FromContext`
/// type marked `#[context]`, and `Args<T>`, which receives all the arguments as one struct. A
/// `FromContext` type without the mark does not compile, so a client can never choose its value.
///
/// Each option calls the method of `Tool` with the same name: `name`, `title`, `description`,
/// `icon`, `meta("key", value)`, `scopes`, `tenants`, `input_schema`, `output_schema`, `read_only`,
/// `destructive`, `idempotent` and `open_world`. An option with no value is `true`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, function: TokenStream) -> TokenStream {
    function::expand(Kind::Tool, options.into(), function.into()).into()
}

/// Declares a function, async or plain, as a prompt.
///
/// ```
/// /// Asks for a review of some code.
/// #[mcpcast::prompt]
/// fn review(code: String, focus: Option<String>) -> String {
///     format!("Review this for {}:\n{code}", focus.as_deref().unwrap_or("bugs"))
/// }
/// ```
///
/// Arguments are as for [`macro@tool`], but arrive as strings and are parsed. The options are
/// `name`, `title`, `description`, `icon`, `meta("key", value)`, `scopes`, `tenants` and
/// `complete`.
#[proc_macro_attribute]
pub fn prompt(options: TokenStream, function: TokenStream) -> TokenStream {
    function::expand(Kind::Prompt, options.into(), function.into()).into()
}

/// Declares the marked methods of an `impl` block as handlers, which share one value of the type.
///
/// ```
/// use std::sync::Mutex;
///
/// use mcpcast::{Caller, Server};
///
/// #[derive(Default)]
/// struct Notebook {
///     owner: String,
///     entries: Mutex<Vec<String>>,
/// }
///
/// #[mcpcast::catalog]
/// impl Notebook {
///     /// One entry by its number.
///     #[resource("notebook://entries/{number}", guard = Self::is_owner)]
///     fn entry(&self, number: usize) -> Option<String> {
///         self.entries.lock().unwrap().get(number).cloned()
///     }
///
///     /// Adds an entry.
///     #[tool]
///     async fn add(&self, text: String) {
///         self.entries.lock().unwrap().push(text);
///     }
///
///     fn is_owner(&self, caller: Caller) -> bool {
///         caller.subject() == Some(&self.owner)
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let notebook = Notebook { owner: "ada".into(), ..Notebook::default() };
/// notebook.add("Buy ink.".into()).await;
///
/// let server = Server::builder("notebook", "1.0").merge(notebook).build().await?;
/// let entry = server.client_as(Caller::new("ada")).read("notebook://entries/0").await?;
/// assert_eq!(entry[0].as_text(), Some("Buy ink."));
/// # Ok(()) }
/// ```
///
/// [`#[resource]`](macro@resource), [`#[tool]`](macro@tool) and [`#[prompt]`](macro@prompt) take
/// the same arguments and options as on functions, and need no import here. A marked method is
/// async or plain, takes `&self` or no receiver, and stays an ordinary method.
///
/// An option that takes a handler, such as `guard`, `list` or `complete`, can name a method of the
/// same block as `Self::name`. That method too is async or plain, and may take `&self`.
///
/// The attribute implements `IntoCatalog`, so a type can have only one such block. The type may be
/// generic, and must be `Send + Sync + 'static`. To keep a handle on the value, merge an `Arc` of
/// it.
#[proc_macro_attribute]
pub fn catalog(options: TokenStream, block: TokenStream) -> TokenStream {
    catalog::expand(options.into(), block.into()).into()
}
