//! Running a resource's `while_subscribed` and `on_unsubscribed` as subscribers come and go.
//!
//! Each URI has at most one task, so its hooks never overlap.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Dispatcher;
use crate::auth::Caller;
use crate::background::restart_on_failure;
use crate::catalog::{Context, Input, Peer, Resource};
use crate::protocol::Revision;
use crate::subscriptions::{Subscriber, Subscriptions};

/// Runs the hooks until this future is dropped.
pub(crate) async fn run_subscriber_hooks(
    dispatcher: Weak<Dispatcher>,
    subscriptions: Arc<Subscriptions>,
) {
    let mut hooks =
        Hooks { dispatcher, subscriptions, running: HashMap::new(), tasks: JoinSet::new() };
    loop {
        tokio::select! {
            uris = hooks.subscriptions.next_uris_to_reconcile() => {
                for uri in uris {
                    hooks.reconcile(uri);
                    tokio::task::coop::consume_budget().await;
                }
            }
            Some(Ok(uri)) = hooks.tasks.join_next() => {
                hooks.running.remove(&uri);
                hooks.reconcile(uri);
            }
        }
    }
}

struct Hooks {
    dispatcher: Weak<Dispatcher>,
    subscriptions: Arc<Subscriptions>,
    /// By normalized URI.
    running: HashMap<Arc<str>, Running>,
    /// Each gives its normalized URI when it has finished.
    tasks: JoinSet<Arc<str>>,
}

struct Running {
    resource: Arc<Resource>,
    stop: CancellationToken,
}

/// A resource whose hooks should be running, and the context for them.
struct Wanted {
    resource: Arc<Resource>,
    cx: Context,
    /// The clean-up is counted against this one.
    subscriber: Subscriber,
}

impl Hooks {
    /// Starts or stops the task of a URI, so that it runs just while the URI has subscribers. A
    /// task that is stopping is left to finish, and the URI is then looked at again.
    fn reconcile(&mut self, uri: Arc<str>) {
        match (self.running.get(&uri), self.wanted(&uri)) {
            (Some(running), Some(wanted)) if Arc::ptr_eq(&running.resource, &wanted.resource) => {}
            (Some(running), _) => running.stop.cancel(),
            (None, Some(wanted)) => {
                let stop = CancellationToken::new();
                let running = Running { resource: wanted.resource.clone(), stop: stop.clone() };
                self.running.insert(uri.clone(), running);
                let subscriptions = self.subscriptions.clone();
                self.tasks.spawn(async move {
                    run_hooks(wanted, stop, &subscriptions).await;
                    uri
                });
            }
            (None, None) => {}
        }
    }

    fn wanted(&self, normalized: &str) -> Option<Wanted> {
        let subscriber = self.subscriptions.any_subscriber(normalized)?;
        let uri = &subscriber.uri;
        let peer = Peer::new(Revision::LATEST, Caller::anonymous());
        let request = self.dispatcher.upgrade()?.request_state(peer);
        let (resource, variables) = request.catalog.find(uri).ok()??;
        if !resource.has_subscriber_hooks() || !resource.accepts(&variables) {
            return None;
        }
        let cx = request.context(Input::Resource { uri: uri.to_string(), variables });
        Some(Wanted { resource: resource.clone(), cx, subscriber })
    }
}

async fn run_hooks(
    Wanted { resource, cx, subscriber }: Wanted,
    stop: CancellationToken,
    subscriptions: &Arc<Subscriptions>,
) {
    let name = &resource.info.name;
    if let Some(hook) = &resource.while_subscribed {
        stop.run_until_cancelled(restart_on_failure(name, || hook.run_without_limit(&cx))).await;
    }
    stop.cancelled().await;
    let Some(hook) = &resource.on_unsubscribed else { return };
    // Without this, a caller that keeps subscribing and leaving could pile up any number of these.
    let _permit = subscriptions.keep_counting(subscriber);
    if let Err(failure) = hook.run(&cx, name).await {
        tracing::warn!(handler = name, %failure, "on_unsubscribed failed");
    }
}
