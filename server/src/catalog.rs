//! A collection of resources, tools and prompts.

use std::sync::Arc;

use crate::{BuildError, Declares, Prompt, Resource, Tool};

/// Resources, tools and prompts to [merge](crate::Builder::merge) into a server.
#[derive(Debug, Default)]
#[must_use]
pub struct Catalog {
    pub(crate) resources: Vec<Result<Resource, BuildError>>,
    pub(crate) tools: Vec<Result<Tool, BuildError>>,
    pub(crate) prompts: Vec<Result<Prompt, BuildError>>,
}

impl Catalog {
    /// An empty catalog.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a resource.
    pub fn resource<M>(mut self, resource: impl Declares<Resource, M>) -> Self {
        self.resources.push(resource.declare());
        self
    }

    /// Adds a tool.
    pub fn tool<M>(mut self, tool: impl Declares<Tool, M>) -> Self {
        self.tools.push(tool.declare());
        self
    }

    /// Adds a prompt.
    pub fn prompt<M>(mut self, prompt: impl Declares<Prompt, M>) -> Self {
        self.prompts.push(prompt.declare());
        self
    }
}

/// A type whose methods are handlers. [`#[catalog]`](macro@crate::catalog) implements it.
pub trait IntoCatalog {
    /// Returns the handlers, which share `self`.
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
