//! Opening a session's stream, on any node, where its last one left off.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use mcpcast_hub::Change;
use mcpcast_session::SessionId;

use super::event_id::EventIds;
use super::index::{Loading, Resume, SessionStream, Stored};
use super::listener::Style;
use super::{Listener, SessionEvent, parse_event_id};
use crate::auth::Held;
use crate::dispatch::{Peer, subscriptions};
use crate::handler::Scope;
use crate::protocol::{Failure, Framing};
use crate::server::Node;

/// How a session's stream reaches its client.
pub(crate) enum Opening<'a> {
    /// A GET, with its `Last-Event-ID`.
    Get(Option<&'a str>),
    /// The connection that the session begins and ends with.
    Connection(Framing),
}

/// Opens the session's stream here, and ends any that it had before.
pub(crate) async fn open(
    node: &Arc<Node>,
    session: SessionId,
    peer: Peer,
    opening: Opening<'_>,
) -> Result<Listener, Failure> {
    let ticket = node.load.admit(&peer.caller, Held::Stream)?;
    let number = node.sessions.open_stream(session).await?;
    let (style, resume) = match opening {
        Opening::Connection(framing) => ((Style::Plain, framing), Resume::Subscribed),
        Opening::Get(last_event_id) => {
            let heard = last_event_id.map(|id| parse_event_id(session, id));
            let resume =
                heard.map_or(Resume::Subscribed, |it| it.map_or(Resume::Unknown, Resume::After));
            let ids = Some(EventIds::new(session, number));
            let empty_events = peer.revision.has_empty_events();
            ((Style::Resumable { ids, empty_events }, Framing::Events), resume)
        }
    };
    let who = node.fanout.keys.identity(peer.caller.tenant(), peer.caller.subject());
    let mut link = SessionStream::new(session, peer.caller.clone(), number);
    link.carries_replies = peer.duplex;
    let (id, loading) = node.fanout.update(|index| {
        let id = index.open_session(who, link);
        (id, index.loading(id))
    });
    let mut listener = Listener::new(node, &peer.caller, ticket, id, style);
    let loading = loading.ok_or_else(Failure::internal)?;
    let (fetched, (), _) = tokio::try_join!(
        fetch(node, &loading, peer),
        SessionEvent::StreamOpened { number }.announce(node, session),
        node.fanout.catch_up(),
    )?;
    if let Some(Fetched { permitted, any_refused }) = &fetched {
        let weight = permitted.iter().map(|stored| stored.watch.weight()).sum();
        super::check_room(node, &loading.caller, weight)?;
        any_refused.then(|| listener.forgo_event_ids());
    }
    install(node, &loading, fetched, resume);
    Ok(listener)
}

/// Brings an open stream back in step with its session after a gap.
pub(super) async fn reload(node: &Arc<Node>, loading: &Loading) -> Result<(), Failure> {
    let peer = Peer::in_session(node, loading.session, loading.caller.clone()).await?;
    // Guards run here without the request that opened the stream, and may refuse for that alone.
    // Ending the stream makes the client bring a new one, where dropping the URI would be silent.
    let fetched = fetch(node, loading, peer).await?.filter(|fetched| !fetched.any_refused);
    install(node, loading, fetched, Resume::Gap);
    Ok(())
}

fn install(node: &Node, loading: &Loading, fetched: Option<Fetched>, resume: Resume) {
    node.fanout.update(|index| match fetched {
        Some(fetched) => index.load(loading, fetched.permitted, resume),
        None => index.end(loading.stream),
    });
}

struct Fetched {
    permitted: Vec<Stored>,
    any_refused: bool,
}

/// What the session subscribes to, as far as `peer` may still hear of it. `None` if another stream
/// has taken over.
async fn fetch(
    node: &Arc<Node>,
    loading: &Loading,
    peer: Peer,
) -> Result<Option<Fetched>, Failure> {
    let snapshot = node.sessions.snapshot(loading.session).await?;
    let snapshot = snapshot.ok_or_else(Failure::unknown_session)?;
    if snapshot.stream > loading.number {
        return Ok(None);
    }
    let (keys, began) = (&node.fanout.keys, peer.since.parse().ok());
    let scope = &Arc::new(Scope::new(node.clone(), peer));
    let subscribed = snapshot.subscriptions.len();
    let mut permitted: Vec<_> = stream::iter(snapshot.subscriptions)
        .map(|subscription| async move {
            let permitted = subscriptions::is_permitted(scope, &subscription.uri).await?;
            let watch = keys.watch(&Change::Resource(subscription.uri));
            Ok::<_, Failure>(
                permitted.then(|| Stored { watch, since: subscription.since.parse().ok() }),
            )
        })
        .buffered(subscriptions::CHECKS_AT_ONCE)
        .try_filter_map(|stored| std::future::ready(Ok(stored)))
        .try_collect()
        .await?;
    let any_refused = permitted.len() < subscribed;
    let lists =
        subscriptions::lists(node).map(|list| Stored { watch: keys.watch(&list), since: began });
    permitted.extend(lists);
    Ok(Some(Fetched { permitted, any_refused }))
}
