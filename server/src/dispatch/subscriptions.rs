//! Asking to be told of changes: `subscriptions/listen`, and a session's subscribe and unsubscribe.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use mcpcast_hub::Change;
use mcpcast_session::{Subscription, UpdateError};

use super::read;
use crate::fanout::{Listener, SessionEvent, check_room};
use crate::handler::Scope;
use crate::protocol::{Failure, Fault, Filter, RequestId};
use crate::server::Node;

/// How many guards run at a time when a stream opens.
pub(crate) const CHECKS_AT_ONCE: usize = 32;

pub(super) async fn listen(
    scope: &Arc<Scope>,
    asked: Filter,
    id: &RequestId,
) -> Result<Listener, Failure> {
    let node = &scope.node;
    let framing = scope.peer.framing.ok_or_else(|| {
        Fault::NotAcceptable.because("subscriptions/listen needs `Accept: text/event-stream`")
    })?;
    let uris = asked.resource_subscriptions.unwrap_or_default();
    if uris.len() > node.limits.subscriptions {
        return Err(too_many(node));
    }
    uris.iter().try_for_each(|uri| read::check_length(node, uri))?;
    let permitted: Vec<_> = stream::iter(uris)
        .map(|uri| async { is_permitted(scope, &uri).await.map(|yes| yes.then_some(uri)) })
        .buffered(CHECKS_AT_ONCE)
        .try_collect()
        .await?;

    let (mut watches, mut seen) = (Vec::new(), HashSet::new());
    let mut uris: Vec<String> = permitted.into_iter().flatten().collect();
    uris.retain(|uri| {
        let watch = node.fanout.keys.watch(&Change::Resource(uri.clone()));
        seen.insert(watch.exact).then(|| watches.push(watch)).is_some()
    });
    let mut grant = |asked: Option<bool>, list: Change| {
        let granted = asked == Some(true) && lists(node).any(|offered| offered == list);
        granted.then(|| watches.push(node.fanout.keys.watch(&list))).map(|()| true)
    };
    let granted = Filter {
        resources_list_changed: grant(asked.resources_list_changed, Change::ResourceList),
        tools_list_changed: grant(asked.tools_list_changed, Change::ToolList),
        prompts_list_changed: grant(asked.prompts_list_changed, Change::PromptList),
        resource_subscriptions: (!uris.is_empty()).then_some(uris),
    };
    // Proves that the hub is there, and keeps earlier changes from reaching the new stream.
    node.fanout.catch_up().await?;
    Listener::listen(node, &scope.peer.caller, (id, framing), &granted, watches)
}

pub(super) async fn subscribe(scope: &Arc<Scope>, uri: String) -> Result<(), Failure> {
    let (node, session) = (&scope.node, scope.peer.require_session()?);
    let (resource, cx) = read::locate(scope, uri.clone())?;
    read::authorize(resource, &cx).await?;
    let weight = node.fanout.keys.watch(&Change::Resource(uri.clone())).weight();
    check_room(node, &scope.peer.caller, weight)?;
    let since = node.fanout.catch_up().await?.to_string();
    let subscription =
        Subscription { key: mcpcast_uri::canonical(&uri).into(), uri: uri.clone(), since };
    match node.sessions.subscribe(session, subscription, node.limits.subscriptions).await {
        Err(UpdateError::LimitReached) => return Err(too_many(node)),
        result => result?,
    }
    SessionEvent::Subscribed { uri }.announce(node, session).await
}

pub(super) async fn unsubscribe(scope: &Scope, uri: String) -> Result<(), Failure> {
    let (node, session) = (&scope.node, scope.peer.require_session()?);
    read::check_length(node, &uri)?;
    node.sessions.unsubscribe(session, &mcpcast_uri::canonical(&uri)).await?;
    SessionEvent::Unsubscribed { uri }.announce(node, session).await
}

/// Whether the caller may hear of `uri`. A guard that fails is an error, never a silent no.
pub(crate) async fn is_permitted(scope: &Arc<Scope>, uri: &str) -> Result<bool, Failure> {
    let Ok((resource, cx)) = read::locate(scope, uri.to_owned()) else { return Ok(false) };
    read::allows(resource, &cx).await
}

/// The lists that this server has, and so may change.
pub(crate) fn lists(node: &Node) -> impl Iterator<Item = Change> {
    let registry = &node.registry;
    let lists = [
        registry.has_resources().then_some(Change::ResourceList),
        (!registry.tools.is_empty()).then_some(Change::ToolList),
        (!registry.prompts.is_empty()).then_some(Change::PromptList),
    ];
    lists.into_iter().flatten()
}

fn too_many(node: &Node) -> Failure {
    let limit = node.limits.subscriptions;
    Failure::over_limit(Fault::InvalidParams, "Too many subscriptions", "subscriptions", limit)
}
