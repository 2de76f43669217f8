//! A catalog in the form that requests use: checked as a whole, and indexed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use mcpcast_uri::{Router, Template, Variables};
use parking_lot::RwLock;

use super::error::ErrorMapper;
use super::handler::Requirements;
use super::states::States;
use super::{BuildError, Catalog, CheckedTool, Prompt, Resource};
use crate::auth::Caller;
use crate::protocol::{Failure, FailureKind, Feature};

/// The catalog that is in force on this node.
#[derive(Debug)]
pub(crate) struct CurrentCatalog(RwLock<Arc<CompiledCatalog>>);

impl CurrentCatalog {
    pub(crate) fn new(catalog: CompiledCatalog) -> Self {
        Self(RwLock::new(Arc::new(catalog)))
    }

    /// A request takes the catalog once, and uses that one to its end.
    pub(crate) fn get(&self) -> Arc<CompiledCatalog> {
        self.0.read().clone()
    }

    pub(crate) fn replace(&self, catalog: Arc<CompiledCatalog>) {
        let previous = std::mem::replace(&mut *self.0.write(), catalog);
        // Dropping it may run the application's destructors, so the lock is released first.
        drop(previous);
    }
}

pub(crate) struct CompiledCatalog {
    pub(super) router: Router<Arc<Resource>>,
    /// The resources with a fixed URI, by that URI.
    fixed: BTreeMap<String, Arc<Resource>>,
    /// The templates, by their text.
    templates: BTreeMap<String, Arc<Resource>>,
    /// The same templates, parsed.
    pub(super) parsed_templates: HashMap<String, Template>,
    /// The restricted ones among `fixed`, by their URI with every escape decoded.
    restricted_fixed: HashMap<String, Arc<Resource>>,
    tools: BTreeMap<String, Arc<CheckedTool>>,
    prompts: BTreeMap<String, Arc<Prompt>>,
    pub(super) states: States,
    pub(super) error_mappers: Vec<ErrorMapper>,
    offered: BTreeSet<Feature>,
    /// Counts the updates that changed resources.
    pub(crate) resources_version: u64,
    /// Whether any resource has scopes, tenants or a guard.
    pub(crate) has_restricted_resources: bool,
    pub(crate) has_guarded_resources: bool,
    /// Whether any caller could be refused a subscription.
    pub(crate) restricts_subscriptions: bool,
    pub(crate) has_subscriber_hooks: bool,
}

impl CompiledCatalog {
    /// Compiles `catalog`. The features in `always_offered` are advertised even if they are empty.
    pub(crate) fn new(
        catalog: Catalog,
        always_offered: impl IntoIterator<Item = Feature>,
    ) -> Result<Self, BuildError> {
        let mut offered = BTreeSet::from_iter(always_offered);
        let mut fixed = BTreeMap::new();
        let mut templates = BTreeMap::new();
        let mut restricted_fixed = HashMap::new();
        let mut parsed_templates = HashMap::new();
        let mut routes = Vec::new();
        for checked in catalog.resources {
            let resource = checked.resource;
            let uri = &resource.info.uri;
            check_states(&catalog.states, uri, resource.requirements())?;
            if checked.template.is_fixed() {
                fixed.insert(uri.clone(), resource.clone());
                if resource.is_restricted() {
                    restricted_fixed.insert(decode_escapes(uri).into_owned(), resource.clone());
                }
            } else {
                templates.insert(uri.clone(), resource.clone());
                parsed_templates.insert(uri.clone(), checked.template.clone());
            }
            routes.push((checked.template, resource));
            offered.insert(Feature::Resources);
        }
        let mut tools = BTreeMap::new();
        for checked in catalog.tools {
            let name = checked.tool.info.name.clone();
            check_states(&catalog.states, &name, checked.tool.requirements())?;
            insert_once(&mut tools, name, checked)?;
            offered.insert(Feature::Tools);
        }
        let mut prompts = BTreeMap::new();
        for prompt in catalog.prompts {
            let name = prompt.info.name.clone();
            check_states(&catalog.states, &name, prompt.requirements())?;
            insert_once(&mut prompts, name, prompt)?;
            offered.insert(Feature::Prompts);
        }
        let any_resource = |test: fn(&Resource) -> bool| {
            fixed.values().chain(templates.values()).any(|resource| test(resource))
        };
        Ok(Self {
            has_restricted_resources: any_resource(Resource::is_restricted),
            has_guarded_resources: any_resource(|resource| resource.guard.is_some()),
            restricts_subscriptions: any_resource(|resource| {
                resource.is_restricted() || resource.guards_subscriptions()
            }),
            has_subscriber_hooks: any_resource(Resource::has_subscriber_hooks),
            resources_version: 0,
            router: Router::new(routes)?,
            states: catalog.states,
            error_mappers: catalog.error_mappers,
            fixed,
            templates,
            parsed_templates,
            restricted_fixed,
            tools,
            prompts,
            offered,
        })
    }

    /// The features that the server advertises, and whose lists clients may follow.
    pub(crate) fn offered(&self) -> impl Iterator<Item = Feature> {
        self.offered.iter().copied()
    }

    pub(crate) fn offers(&self, feature: Feature) -> bool {
        self.offered.contains(&feature)
    }

    /// The resource that serves `uri`, if any does, and the values of its variables.
    pub(crate) fn find(&self, uri: &str) -> Result<Option<(&Arc<Resource>, Variables)>, Failure> {
        self.router
            .find(uri)
            .map_err(|error| FailureKind::InvalidParams.because(format!("Invalid URI: {error}")))
    }

    /// The resource that serves `uri`. A URI that is not valid has none.
    pub(crate) fn resource_for(&self, uri: &str) -> Option<&Arc<Resource>> {
        let (resource, _) = self.router.find(uri).ok()??;
        Some(resource)
    }

    /// The resource that was declared with exactly this URI or template.
    pub(crate) fn resource_declared_as(&self, text: &str) -> Option<&Arc<Resource>> {
        self.templates.get(text).or_else(|| self.fixed.get(text))
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&CheckedTool> {
        self.tools.get(name).map(Arc::as_ref)
    }

    pub(crate) fn prompt(&self, name: &str) -> Option<&Prompt> {
        self.prompts.get(name).map(Arc::as_ref)
    }

    pub(crate) fn fixed_after(
        &self,
        uri: Option<&str>,
    ) -> impl Iterator<Item = &Resource> + use<'_> {
        values_after(&self.fixed, uri)
    }

    pub(crate) fn templates_after(
        &self,
        text: Option<&str>,
    ) -> impl Iterator<Item = &Resource> + use<'_> {
        values_after(&self.templates, text)
    }

    /// Whether `resource` could serve a URI that starts with the canonical `prefix`.
    pub(crate) fn reaches_under(&self, resource: &Resource, prefix: &str) -> bool {
        if prefix.is_empty() {
            return true;
        }
        match self.parsed_templates.get(&resource.info.uri) {
            Some(template) => {
                let own = template.literal_prefix();
                own.starts_with(prefix) || prefix.starts_with(&own)
            }
            None => mcpcast_uri::canonical(&resource.info.uri).starts_with(prefix),
        }
    }

    pub(crate) fn tools_after(
        &self,
        name: Option<&str>,
    ) -> impl Iterator<Item = &CheckedTool> + use<'_> {
        values_after(&self.tools, name)
    }

    pub(crate) fn prompts_after(
        &self,
        name: Option<&str>,
    ) -> impl Iterator<Item = &Prompt> + use<'_> {
        values_after(&self.prompts, name)
    }

    /// Whether `uri`, which `resource` serves, is another spelling of a URI that belongs to a
    /// different resource, one that `caller` may not read.
    ///
    /// Handlers get decoded values, and so could not tell the two apart. `a://admin%2Fpay` must not
    /// be a way round the scopes of `a://admin/{page}`.
    pub(super) fn disguises_restricted(
        &self,
        uri: &str,
        resource: &Arc<Resource>,
        caller: &Caller,
    ) -> bool {
        if !self.has_restricted_resources {
            return false;
        }
        let is_forbidden = |other: &Arc<Resource>| {
            !Arc::ptr_eq(other, resource) && (other.guard.is_some() || !other.access.admits(caller))
        };
        let decoded = decode_escapes(uri);
        if self.restricted_fixed.get(&*decoded).is_some_and(is_forbidden) {
            return true;
        }
        decoded != uri && self.resource_for(&decoded.replace('%', "%25")).is_some_and(is_forbidden)
    }

    /// The scopes that anything here needs.
    pub(crate) fn scopes(&self) -> BTreeSet<&str> {
        let resources = self.fixed.values().chain(self.templates.values());
        let resources = resources.map(|resource| &resource.access);
        let tools = self.tools.values().map(|checked| &checked.tool.access);
        let prompts = self.prompts.values().map(|prompt| &prompt.access);
        let all = resources.chain(tools).chain(prompts);
        all.flat_map(|access| &access.scopes).map(String::as_str).collect()
    }

    /// Checks that there is state for a handler which is not part of the catalog.
    pub(crate) fn check_states_of(
        &self,
        name: &str,
        requirements: &Requirements,
    ) -> Result<(), BuildError> {
        check_states(&self.states, name, [requirements])
    }
}

fn check_states<'a>(
    states: &States,
    name: &str,
    requirements: impl IntoIterator<Item = &'a Requirements>,
) -> Result<(), BuildError> {
    for needed in requirements.into_iter().flat_map(|requirements| &requirements.states) {
        if !states.contains(needed.id) {
            return Err(BuildError::MissingState { handler: name.to_owned(), state: needed.name });
        }
    }
    Ok(())
}

fn insert_once<T>(map: &mut BTreeMap<String, T>, name: String, value: T) -> Result<(), BuildError> {
    if map.contains_key(&name) {
        return Err(BuildError::invalid(&name, "this name is declared twice"));
    }
    map.insert(name, value);
    Ok(())
}

/// The values whose keys sort after `key`, or all of them if there is no key.
fn values_after<'a, T>(
    map: &'a BTreeMap<String, Arc<T>>,
    key: Option<&str>,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let start = key.map_or(Bound::Unbounded, Bound::Excluded);
    map.range::<str, _>((start, Bound::Unbounded)).map(|(_, value)| &**value)
}

fn decode_escapes(uri: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(uri).decode_utf8_lossy()
}

impl fmt::Debug for CompiledCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompiledCatalog").field("offered", &self.offered).finish_non_exhaustive()
    }
}
