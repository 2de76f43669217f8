//! The node's one subscription to the hub, and what each of its events does.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use mcpcast_hub::{
    Change, Event, Hub, Message, Notification, Position, Start, Subscription, Topic,
};
use mcpcast_redis::backend::backoff;
use mcpcast_session::SessionId;
use opentelemetry::KeyValue;
use opentelemetry::trace::Span;
use tokio_util::task::AbortOnDropHandle;

use super::control::Control;
use super::{SessionEvent, recovery};
use crate::Caller;
use crate::server::Node;

/// Events that are ready together are applied together, so each stream is woken once for all.
const BATCH: usize = 1024;

/// Follows the hub for as long as the node lives.
pub(crate) fn follow_hub(node: &Arc<Node>) -> impl Future<Output = ()> + use<> {
    let (hub, node) = (node.hub.clone(), Arc::downgrade(node));
    async move {
        let mut pump = Pump { node, started: SystemTime::now(), response: None };
        let mut backoff = backoff(recovery::LONGEST_PAUSE);
        let mut warned = false;
        loop {
            // The log's messages show what changed before this node began, for sessions to resume.
            match hub.subscribe(Topic::notifications(), Start::Oldest).await {
                Ok(subscription) => _ = pump.follow(subscription).await,
                Err(error) if !std::mem::replace(&mut warned, true) => {
                    tracing::warn!(%error, "waiting for the hub");
                }
                Err(_) => {}
            }
            tokio::time::sleep(backoff.next().unwrap_or_default()).await;
        }
    }
}

struct Pump {
    node: Weak<Node>,
    started: SystemTime,
    /// The response to the last gap or outage. The next one replaces it, and covers all streams.
    response: Option<AbortOnDropHandle<()>>,
}

impl Pump {
    async fn follow(&mut self, mut subscription: Subscription) -> Option<()> {
        self.restart(&self.node.upgrade()?, &subscription, subscription.position());
        while let Some(first) = subscription.next().await {
            let node = self.node.upgrade()?;
            let mut next = Some(first);
            for applied in 1..=BATCH {
                match next.take() {
                    Some(Event::Message(message)) => self.apply(&node, message),
                    Some(Event::Gap(position)) => self.restart(&node, &subscription, position),
                    Some(Event::Disconnected) => self.disconnected(&node),
                    Some(_) => {}
                    None => break,
                }
                if applied < BATCH {
                    next = subscription.next().now_or_never().flatten();
                }
            }
            node.fanout.update(|_| {});
            tokio::task::coop::consume_budget().await;
        }
        self.disconnected(&self.node.upgrade()?);
        None
    }

    /// Trusts nothing from before `position`.
    fn restart(&mut self, node: &Arc<Node>, subscription: &Subscription, position: Position) {
        let fanout = &node.fanout;
        let is_gap = fanout.has_connected.swap(true, Ordering::Relaxed);
        if is_gap {
            tracing::warn!(
                "hub messages may have been missed: every subscriber will be told to read again"
            );
        }
        node.cache.lock().clear();
        let streams = fanout.update(|index| {
            index.counts.gaps += usize::from(is_gap);
            index.restart(position);
            index.stream_ids()
        });
        fanout.bells.gap();
        fanout.link.send_replace(Some(subscription.barrier()));
        self.respond(recovery::refresh(node.clone(), streams));
    }

    fn disconnected(&mut self, node: &Arc<Node>) {
        if node.fanout.link.send_replace(None).is_none() {
            return;
        }
        tracing::warn!("the hub is unreachable");
        let (patience, node) = (node.limits.hub_outage, self.node.clone());
        self.respond(async move {
            tokio::time::sleep(patience).await;
            let Some(node) = node.upgrade() else { return };
            tracing::warn!(
                ?patience,
                "the hub is still unreachable: ending streams so that clients move"
            );
            node.fanout.end_streams(Duration::from_secs(3), false).await;
        });
    }

    fn respond(&mut self, response: impl Future<Output = ()> + Send + 'static) {
        self.response = Some(AbortOnDropHandle::new(tokio::spawn(response)));
    }

    fn apply(&self, node: &Node, message: Message) {
        let error = match serde_json::from_slice(&message.payload) {
            Ok(notification) => return self.announce(node, &notification, message),
            Err(error) => error,
        };
        match serde_json::from_slice(&message.payload) {
            Ok(Control::Session { session, event }) => apply_to_session(node, session, event),
            Err(_) => tracing::warn!(%error, "ignoring a hub message that is not a notification"),
        }
        message.position.inspect(|&position| node.fanout.index.lock().advance(position));
    }

    fn announce(&self, node: &Node, notification: &Notification, message: Message) {
        let keys = &node.fanout.keys;
        let is_news = message.published_at.is_none_or(|at| at >= self.started);
        let span = message.trace.filter(|_| is_news).map(|trace| node.telemetry.fan_out(&trace));
        let change = (keys.change(&notification.change), keys.reach(&notification.audience));
        // The cache goes first: a client may read the moment that it is told.
        node.cache.lock().invalidate(change.0);
        let fingerprint = notification.fingerprint.as_deref().map(|it| keys.fingerprint(it));
        let reached = node.fanout.index.lock().announce(change, message.position, fingerprint);
        if let Some(published_at) = message.published_at.filter(|_| is_news) {
            node.telemetry.delivered(published_at);
        }
        if let Some(mut span) = span {
            span.set_attribute(KeyValue::new("mcpcast.subscribers", reached as i64));
            if let Change::Resource(uri) = &notification.change {
                span.set_attribute(KeyValue::new("mcp.resource.uri", uri.clone()));
            }
        }
    }
}

fn apply_to_session(node: &Node, session: SessionId, event: SessionEvent) {
    let fanout = &node.fanout;
    let streams = fanout.index.lock().streams_of(session);
    let end = |id| fanout.index.lock().end(id);
    let set = |id, uri: &str, subscribed| {
        let watch = fanout.keys.watch(&Change::Resource(uri.to_owned()));
        fanout.index.lock().set_subscribed(id, watch, subscribed);
    };
    match event {
        SessionEvent::Subscribed { uri } => {
            for (id, _, caller) in streams {
                // The stream may hold an older token than the request did. If that one falls
                // short, the client opens the stream again with the one that it has now.
                match node.registry.find(&uri) {
                    Ok(Some((resource, _))) if !resource.access.admits(&caller) => end(id),
                    _ => set(id, &uri, true),
                }
            }
        }
        SessionEvent::Unsubscribed { uri } => streams.iter().for_each(|it| set(it.0, &uri, false)),
        SessionEvent::StreamOpened { number } => {
            streams.iter().filter(|it| it.1 < number).for_each(|it| end(it.0));
        }
        SessionEvent::Ended { subject, tenant } => {
            streams.iter().for_each(|it| end(it.0));
            fanout.bells.session_ended(session);
            node.load.quotas.end_session(&Caller::owner(subject, tenant), session);
        }
        SessionEvent::Ring { address, key } => fanout.bells.ring(session, address, key),
    }
}
