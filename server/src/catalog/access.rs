//! The one check of what a caller may use, behind listing, reading, calling and subscribing.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use mcpcast_uri::{Value, Variables};

use super::{
    BoxedHandler, CheckedTool, CompiledCatalog, Context, Input, Partial, Prompt, RequestState,
    Resource,
};
use crate::auth::Access;
use crate::protocol::{Failure, FailureKind};

/// How many guards run at a time when many URIs are checked.
pub(crate) const GUARDS_AT_ONCE: usize = 32;

/// The resource that serves a URI, and the context in which its handlers run for that URI.
pub(crate) struct Located<'a> {
    pub(crate) resource: &'a Arc<Resource>,
    pub(crate) cx: Context,
}

impl Located<'_> {
    /// Refuses a caller that the resource's tenants, scopes or guard do not admit.
    pub(crate) async fn authorize(&self) -> Result<(), Failure> {
        let Self { resource, cx } = self;
        let not_found = || Failure::not_found(cx.uri());
        resource.access.check(&cx.request.peer.caller, not_found)?;
        match &resource.guard {
            // Few resources have a guard, so its future is boxed to keep a read's future small.
            Some(guard) if !Box::pin(guard.run(cx, &resource.info.name)).await? => Err(not_found()),
            _ => Ok(()),
        }
    }

    /// Subscribing takes the right to read, and the consent of the `subscribe_guard` if there is
    /// one.
    pub(crate) async fn authorize_subscription(&self) -> Result<(), Failure> {
        self.authorize().await?;
        if self.ask_subscribe_guard().await? {
            Ok(())
        } else {
            Err(Failure::not_found(self.cx.uri()))
        }
    }

    async fn ask_subscribe_guard(&self) -> Result<bool, Failure> {
        match &self.resource.subscribe_guard {
            Some(guard) => Box::pin(guard.run(&self.cx, &self.resource.info.name)).await,
            None => Ok(true),
        }
    }
}

/// Whether a caller may be told that a URI has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Permitted,
    Refused,
    /// No resource here serves it, or its `subscribe_guard` says that it does not exist. It may
    /// have been deleted, which those who hold it must learn.
    Missing,
}

impl CompiledCatalog {
    /// Whether `uri` is a prefix to which anyone may subscribe, since each URI beneath it is
    /// checked on delivery. One that would start a resource's subscriber hooks takes the usual
    /// right.
    pub(crate) fn is_open_prefix(&self, uri: &str) -> bool {
        uri.ends_with('/')
            && mcpcast_uri::has_scheme(uri)
            && !uri.contains('?')
            && self.normalize(uri).ends_with('/')
            && !self.resource_for(uri).is_some_and(|resource| resource.has_subscriber_hooks())
    }
}

impl RequestState {
    /// Finds the resource that serves `uri`. The caller is yet to be authorized.
    pub(crate) fn locate(self: &Arc<Self>, uri: String) -> Result<Located<'_>, Failure> {
        self.limits().check_uri_length(&uri)?;
        match self.catalog.find(&uri)? {
            Some((resource, variables))
                if (resource.allows_parent_segments || !has_parent_segment(&variables))
                    && !self.catalog.disguises_restricted(&uri, resource, &self.peer.caller) =>
            {
                Ok(Located { resource, cx: self.context(Input::Resource { uri, variables }) })
            }
            _ => Err(Failure::not_found(&uri)),
        }
    }

    /// Whether the caller may read `uri`. A guard that fails gives an error, never a silent no.
    pub(crate) async fn may_read(self: &Arc<Self>, uri: &str) -> Result<bool, Failure> {
        let Ok(located) = self.locate(uri.to_owned()) else { return Ok(false) };
        refusal_as_false(located.authorize().await.map(|()| true))
    }

    /// Whether a list may show `uri` to the caller. It may name what no resource serves here and
    /// clients fetch elsewhere, such as an `https:` URI.
    pub(crate) async fn may_see_listed(self: &Arc<Self>, uri: &str) -> Result<bool, Failure> {
        Ok(self.is_unserved(uri) || self.may_read(uri).await?)
    }

    pub(crate) async fn may_hear_of(self: &Arc<Self>, uri: &str) -> Result<Verdict, Failure> {
        let Ok(located) = self.locate(uri.to_owned()) else {
            return Ok(if self.is_unserved(uri) { Verdict::Missing } else { Verdict::Refused });
        };
        if !refusal_as_false(located.authorize().await.map(|()| true))? {
            return Ok(Verdict::Refused);
        }
        Ok(match located.ask_subscribe_guard().await {
            Err(failure) if *failure.kind() == FailureKind::ResourceNotFound => Verdict::Missing,
            consent => {
                if refusal_as_false(consent)? {
                    Verdict::Permitted
                } else {
                    Verdict::Refused
                }
            }
        })
    }

    pub(crate) async fn may_subscribe(self: &Arc<Self>, uri: &str) -> Result<bool, Failure> {
        Ok(self.catalog.is_open_prefix(uri) || self.may_hear_of(uri).await? == Verdict::Permitted)
    }

    /// A subscription that was once granted outlives its resource, which may come back or exist on
    /// another node.
    pub(crate) async fn may_stay_subscribed(self: &Arc<Self>, uri: &str) -> Result<bool, Failure> {
        Ok(self.catalog.is_open_prefix(uri) || self.may_hear_of(uri).await? != Verdict::Refused)
    }

    fn is_unserved(&self, uri: &str) -> bool {
        matches!(self.catalog.find(uri), Ok(None))
    }

    /// Leaves out the completions of a `template` that would make a URI which the caller may not
    /// read. While other variables are still open there is no URI yet, and nothing to check.
    pub(crate) async fn permitted_completions(
        self: &Arc<Self>,
        template: &str,
        partial: &Partial,
        values: Vec<String>,
    ) -> Result<Vec<String>, Failure> {
        let template = self.catalog.parsed_templates.get(template);
        let Some(template) = template.filter(|_| self.catalog.has_restricted_resources) else {
            return Ok(values);
        };
        let check = |value: String| async move {
            let mut filled = partial.filled.clone();
            filled.insert(partial.name.clone(), value.clone());
            let variables =
                filled.into_iter().map(|(name, text)| (name, Value::One(text))).collect();
            Ok::<_, Failure>(
                self.may_see_listed(&template.expand(&variables)).await?.then_some(value),
            )
        };
        let checked: Vec<_> =
            stream::iter(values).map(check).buffered(GUARDS_AT_ONCE).try_collect().await?;
        Ok(checked.into_iter().flatten().collect())
    }

    /// The tool of this name, if the caller may call it.
    pub(crate) async fn permitted_tool(
        self: &Arc<Self>,
        name: &str,
    ) -> Result<&CheckedTool, Failure> {
        let not_found = || unknown("tool", name);
        let checked = self.catalog.tool(name).ok_or_else(not_found)?;
        checked.tool.access.check(&self.peer.caller, not_found)?;
        if !self.passes_guard(checked.tool.guard.as_ref(), name).await? {
            return Err(not_found());
        }
        Ok(checked)
    }

    /// The prompt of this name, if the caller may use it.
    pub(crate) async fn permitted_prompt(self: &Arc<Self>, name: &str) -> Result<&Prompt, Failure> {
        let not_found = || unknown("prompt", name);
        let prompt = self.catalog.prompt(name).ok_or_else(not_found)?;
        prompt.access.check(&self.peer.caller, not_found)?;
        if !self.passes_guard(prompt.guard.as_ref(), name).await? {
            return Err(not_found());
        }
        Ok(prompt)
    }

    /// The resource that was declared with this template, if the caller has its tenant and scopes.
    pub(crate) fn permitted_template(&self, text: &str) -> Result<&Resource, Failure> {
        let not_found = || unknown("template", text);
        let resource = self.catalog.resource_declared_as(text).ok_or_else(not_found)?;
        resource.access.check(&self.peer.caller, not_found)?;
        Ok(resource)
    }

    /// Whether the caller may see the tool or prompt `name` in a list.
    pub(crate) async fn may_list(
        self: &Arc<Self>,
        name: &str,
        access: &Access,
        guard: Option<&BoxedHandler<bool>>,
    ) -> Result<bool, Failure> {
        Ok(access.admits(&self.peer.caller) && self.passes_guard(guard, name).await?)
    }

    async fn passes_guard(
        self: &Arc<Self>,
        guard: Option<&BoxedHandler<bool>>,
        name: &str,
    ) -> Result<bool, Failure> {
        match guard {
            Some(guard) => {
                refusal_as_false(Box::pin(guard.run(&self.context(Input::None), name)).await)
            }
            None => Ok(true),
        }
    }
}

fn has_parent_segment(variables: &Variables) -> bool {
    let is_in = |text: &String| {
        text.contains("..") && text.split(['/', '\\']).any(|segment| segment == "..")
    };
    variables.iter().any(|(_, value)| match value {
        Value::One(text) => is_in(text),
        Value::Many(items) => items.iter().any(is_in),
    })
}

/// A guard, or one of its arguments, can also say no with an error. Any other error is a failure to
/// decide, and stays one.
fn refusal_as_false(verdict: Result<bool, Failure>) -> Result<bool, Failure> {
    match verdict.as_ref().map_err(Failure::kind) {
        Err(
            FailureKind::ResourceNotFound
            | FailureKind::InsufficientScope(_)
            | FailureKind::Forbidden
            | FailureKind::InvalidParams,
        ) => Ok(false),
        _ => verdict,
    }
}

/// The answer for what does not exist, and for what the caller may not know to exist.
fn unknown(kind: &str, name: &str) -> Failure {
    FailureKind::InvalidParams.because(format!("Unknown {kind}: {name:.200}"))
}
