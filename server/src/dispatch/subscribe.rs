//! Opening streams of changes, for callers who may hear of them.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Dispatcher, Reply, ReplyStream};
use crate::catalog::{GUARDS_AT_ONCE, Peer, RequestState};
use crate::protocol::{Failure, FailureKind, Filter};
use crate::sessions::SessionStream;
use crate::subscriptions::{ChangeStream, Target};

/// An accepted `subscriptions/listen`.
#[derive(Debug)]
pub(crate) struct Listen {
    /// The part of what the client asked for that it gets.
    pub(crate) granted: Filter,
    pub(crate) changes: ChangeStream,
}

impl Dispatcher {
    /// Serves `resources/subscribe`.
    pub(super) async fn subscribe(
        &self,
        request: &Arc<RequestState>,
        uri: String,
    ) -> Result<Reply, Failure> {
        let session = request.peer.require_session()?;
        request.limits().check_uri_length(&uri)?;
        let mut guarded = false;
        if !request.catalog.is_open_prefix(&uri) {
            let located = request.locate(uri.clone())?;
            located.authorize_subscription().await?;
            guarded = located.resource.guards_subscriptions();
        }
        self.parts.sessions.subscribe(session, &request.peer.caller, uri, guarded).await?;
        Ok(Reply::empty())
    }

    /// Serves `subscriptions/listen`.
    pub(super) async fn listen(
        self: &Arc<Self>,
        request: &Arc<RequestState>,
        mut asked: Filter,
    ) -> Result<Reply, Failure> {
        if !request.peer.accepts_streams {
            let message = "subscriptions/listen needs `Accept: text/event-stream`";
            return Err(FailureKind::NotAcceptable.because(message));
        }
        let uris = permitted_uris(request, asked.resource_subscriptions.take().unwrap_or_default())
            .await?;
        let mut targets: Vec<_> =
            uris.iter().map(|uri| Target::Resource(uri.as_str().into())).collect();
        let mut granted = Filter::default();
        if !uris.is_empty() {
            granted.resource_subscriptions = Some(uris);
        }
        for feature in request.catalog.offered() {
            if *asked.list_changed_mut(feature) == Some(true) {
                *granted.list_changed_mut(feature) = Some(true);
                targets.push(Target::List(feature));
            }
        }
        // This proves that the hub is there, and keeps earlier changes from reaching the stream.
        self.parts.subscriptions.catch_up().await?;
        let changes = self.parts.subscriptions.listen(request, targets)?;
        self.recheck_if_catalog_changed(request, changes.id()).await;
        Ok(Reply::Stream(ReplyStream::of_listen(Listen { granted, changes })))
    }

    /// Opens the stream of `peer`'s session, after the event with this id if the client gave one.
    pub(crate) async fn open_session_stream(
        self: &Arc<Self>,
        peer: Peer,
        last_event_id: Option<&str>,
    ) -> Result<SessionStream, Failure> {
        let request = self.request_state(peer);
        let stream = self.parts.sessions.open_stream(&request, last_event_id).await?;
        self.recheck_if_catalog_changed(&request, stream.changes.id()).await;
        Ok(stream)
    }
}

/// Those of `uris` that the caller may subscribe to, with only the first spelling of each.
async fn permitted_uris(
    request: &Arc<RequestState>,
    uris: Vec<String>,
) -> Result<Vec<String>, Failure> {
    let limits = request.limits();
    if uris.len() > limits.subscriptions {
        return Err(limits.too_many_subscriptions());
    }
    for uri in &uris {
        limits.check_uri_length(uri)?;
    }
    let check =
        |uri: String| async { Ok::<_, Failure>(request.may_subscribe(&uri).await?.then_some(uri)) };
    let checked: Vec<_> =
        stream::iter(uris).map(check).buffered(GUARDS_AT_ONCE).try_collect().await?;
    let mut seen = HashSet::new();
    let is_first = |uri: &String| seen.insert(mcpcast_uri::canonical(uri).into_owned());
    Ok(checked.into_iter().flatten().filter(is_first).collect())
}
