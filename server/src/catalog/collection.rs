//! Resources, tools and prompts as an application collects them.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use super::checks::{CheckedResource, CheckedTool, check_prompt};
use super::error::{ErrorMapper, unwrap_as};
use super::states::States;
use super::{BuildError, Declares, Error, Prompt, Resource, Tool};

/// A set of resources, tools and prompts, with the state that their handlers take.
///
/// Each module of an application can make its own, and the server merges them. Mistakes surface
/// when the server is built or its catalog is updated.
///
/// ```
/// use mcpcast::{Catalog, Server, State, resource};
///
/// #[derive(Clone)]
/// struct Motto(&'static str);
///
/// #[resource("company://motto")]
/// fn motto(State(motto): State<Motto>) -> &'static str {
///     motto.0
/// }
///
/// fn company() -> Catalog {
///     Catalog::new().resource(motto).state(Motto("Never stale"))
/// }
///
/// let builder = Server::builder("intranet", "1.0").merge(company());
/// ```
#[derive(Default)]
#[must_use]
pub struct Catalog {
    pub(super) resources: Vec<CheckedResource>,
    pub(super) tools: Vec<Arc<CheckedTool>>,
    pub(super) prompts: Vec<Arc<Prompt>>,
    pub(super) states: States,
    pub(super) error_mappers: Vec<ErrorMapper>,
    first_mistake: Option<BuildError>,
}

/// A type whose methods are handlers. [`#[catalog]`](macro@crate::catalog) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be merged into a catalog",
    note = "pass a `Catalog`, or a value whose `impl` block is marked `#[mcpcast::catalog]`"
)]
pub trait IntoCatalog: Send + Sync + 'static {
    /// The resources, tools and prompts, all served by this one value.
    fn into_catalog(self: Arc<Self>) -> Catalog;
}

impl<T: IntoCatalog> From<T> for Catalog {
    fn from(handlers: T) -> Self {
        Arc::new(handlers).into_catalog()
    }
}

impl<T: IntoCatalog> From<Arc<T>> for Catalog {
    fn from(handlers: Arc<T>) -> Self {
        handlers.into_catalog()
    }
}

/// Building a catalog.
impl Catalog {
    /// An empty catalog.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a [`Resource`], or a function marked with [`#[resource]`](macro@crate::resource).
    pub fn resource<M>(mut self, resource: impl Declares<Resource, M>) -> Self {
        self.add_resource(resource);
        self
    }

    /// Adds a [`Tool`], or a function marked with [`#[tool]`](macro@crate::tool).
    pub fn tool<M>(mut self, tool: impl Declares<Tool, M>) -> Self {
        self.add_tool(tool);
        self
    }

    /// Adds a [`Prompt`], or a function marked with [`#[prompt]`](macro@crate::prompt).
    pub fn prompt<M>(mut self, prompt: impl Declares<Prompt, M>) -> Self {
        self.add_prompt(prompt);
        self
    }

    /// Shares a value with the handlers that take [`State`](crate::State) of its type, in this
    /// catalog and in any that it is merged with. A type may be given only once.
    pub fn state<T: Clone + Send + Sync + 'static>(self, state: T) -> Self {
        self.merge(Self { states: States::of(state), ..Self::new() })
    }

    /// Says what clients are told when a handler fails with an error of the type `E`, also when it
    /// is the source of another error or is inside an `anyhow::Error`, a `Box`, an `Arc` or an
    /// `io::Error`. A variant that is `#[error(transparent)]` hides what it holds, so map its enum.
    ///
    /// Where `convert` gives `None`, the error is logged and the client gets "Internal error".
    ///
    /// ```
    /// use mcpcast::{Catalog, Error};
    ///
    /// let catalog = Catalog::new().map_error(|error: &std::io::Error| match error.kind() {
    ///     std::io::ErrorKind::NotFound => Some(Error::not_found()),
    ///     _ => None,
    /// });
    /// ```
    pub fn map_error<E: std::error::Error + 'static>(
        mut self,
        convert: impl Fn(&E) -> Option<Error> + Send + Sync + 'static,
    ) -> Self {
        self.error_mappers.push(Arc::new(move |error| convert(unwrap_as(error)?)));
        self
    }

    /// Adds all of another catalog, or the methods of a value whose `impl` block is marked with
    /// [`#[catalog]`](macro@crate::catalog).
    pub fn merge(mut self, other: impl Into<Self>) -> Self {
        self.add_catalog(other);
        self
    }
}

/// Changing a catalog in place, as [`LiveCatalog::update`](crate::LiveCatalog::update) needs.
///
/// Adding a name or a URI that is taken is a mistake. To replace something, remove it first.
impl Catalog {
    /// Like [`resource`](Self::resource).
    pub fn add_resource<M>(&mut self, resource: impl Declares<Resource, M>) {
        match resource.declare().and_then(CheckedResource::new) {
            Ok(resource) => self.resources.push(resource),
            Err(mistake) => self.note(mistake),
        }
    }

    /// Like [`tool`](Self::tool).
    pub fn add_tool<M>(&mut self, tool: impl Declares<Tool, M>) {
        match tool.declare().and_then(CheckedTool::new) {
            Ok(tool) => self.tools.push(Arc::new(tool)),
            Err(mistake) => self.note(mistake),
        }
    }

    /// Like [`prompt`](Self::prompt).
    pub fn add_prompt<M>(&mut self, prompt: impl Declares<Prompt, M>) {
        match prompt.declare().and_then(check_prompt) {
            Ok(prompt) => self.prompts.push(Arc::new(prompt)),
            Err(mistake) => self.note(mistake),
        }
    }

    /// Like [`merge`](Self::merge).
    pub fn add_catalog(&mut self, other: impl Into<Self>) {
        let other = other.into();
        if let Some(mistake) = other.first_mistake {
            self.note(mistake);
        }
        if let Err(mistake) = self.states.merge(other.states) {
            self.note(mistake);
        }
        self.resources.extend(other.resources);
        self.tools.extend(other.tools);
        self.prompts.extend(other.prompts);
        self.error_mappers.extend(other.error_mappers);
    }

    /// Removes the resource that was declared with this URI or template, and says whether there
    /// was one.
    pub fn remove_resource(&mut self, uri: &str) -> bool {
        remove(&mut self.resources, |checked| checked.resource.info.uri == uri)
    }

    /// Removes the tool of this name, and says whether there was one.
    pub fn remove_tool(&mut self, name: &str) -> bool {
        remove(&mut self.tools, |checked| checked.tool.info.name == name)
    }

    /// Removes the prompt of this name, and says whether there was one.
    pub fn remove_prompt(&mut self, name: &str) -> bool {
        remove(&mut self.prompts, |prompt| prompt.info.name == name)
    }

    /// Removes the state of the type `T`, and says whether there was any.
    pub fn remove_state<T: 'static>(&mut self) -> bool {
        self.states.remove(TypeId::of::<T>())
    }
}

impl Catalog {
    fn note(&mut self, mistake: BuildError) {
        self.first_mistake.get_or_insert(mistake);
    }

    /// The catalog, unless a mistake was made in building it.
    pub(crate) fn into_checked(mut self) -> Result<Self, BuildError> {
        match self.first_mistake.take() {
            Some(mistake) => Err(mistake),
            None => Ok(self),
        }
    }

    /// A catalog that shares this one's entries, to be changed apart from it.
    pub(crate) fn draft(&self) -> Self {
        Self {
            resources: self.resources.clone(),
            tools: self.tools.clone(),
            prompts: self.prompts.clone(),
            states: self.states.clone(),
            error_mappers: self.error_mappers.clone(),
            first_mistake: None,
        }
    }

    /// This catalog together with the part that no update touches. The application's own tool wins
    /// over an extension's of the same name.
    pub(crate) fn with_permanent(&self, permanent: &Self) -> Result<Self, BuildError> {
        let mut added = permanent.draft();
        added.tools.retain(|theirs| {
            self.tools.iter().all(|own| own.tool.info.name != theirs.tool.info.name)
        });
        self.draft().merge(added).into_checked()
    }
}

fn remove<T>(entries: &mut Vec<T>, is_wanted: impl Fn(&T) -> bool) -> bool {
    let before = entries.len();
    entries.retain(|entry| !is_wanted(entry));
    entries.len() < before
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog")
            .field("resources", &self.resources.len())
            .field("tools", &self.tools.len())
            .field("prompts", &self.prompts.len())
            .finish_non_exhaustive()
    }
}
