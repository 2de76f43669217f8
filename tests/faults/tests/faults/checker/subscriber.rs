use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use backon::Retryable;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::checked_client::{CheckedClient, RETRY_POLICY};
use crate::support::{EventStream, LIST, RawClient, RequestError, padded_uri};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SubscriberKind {
    /// Reads everything whenever its stream opens, since it has nothing to resume.
    Sessionless,
    /// Reads everything when its session begins, and after that only what it is notified of.
    Session,
    /// Does the same, and also sends `Last-Event-ID`.
    SessionWithEventIds,
}

/// What subscribers do with their streams.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StreamMode {
    Reading,
    /// They keep them open, but read nothing.
    Stalled,
    /// They close them, and open no others.
    Away,
}

/// A client that keeps a copy of some resources.
pub struct Subscriber {
    kind: SubscriberKind,
    client: Arc<CheckedClient>,
    state: Mutex<State>,
    /// Wakes [`Self::read_dirty`].
    marked_dirty: Notify,
}

#[derive(Default)]
struct State {
    /// What it keeps a copy of.
    uris: Vec<String>,
    session: Option<String>,
    last_event_id: Option<String>,
    connected: bool,
    /// The URIs that must be read again.
    dirty: BTreeSet<String>,
    /// The version that the last read of each URI returned, even if an earlier one was newer.
    copies: HashMap<String, u64>,
}

impl State {
    fn watches(&self, uri: &str) -> bool {
        self.uris.iter().any(|watched| watched == uri)
    }
}

impl Subscriber {
    pub fn new(kind: SubscriberKind, uris: Vec<String>, client: Arc<CheckedClient>) -> Self {
        let state = Mutex::new(State { uris, ..State::default() });
        Self { kind, client, state, marked_dirty: Notify::new() }
    }

    pub async fn run(self: Arc<Self>, mode: watch::Receiver<StreamMode>) {
        tokio::join!(self.follow_streams(mode), self.read_dirty());
    }

    pub fn is_connected(&self) -> bool {
        self.state.lock().connected
    }

    /// Adds `uri` to the subscriptions of its session, if it has one.
    pub async fn subscribe_to(&self, uri: &str, raw: &RawClient) {
        let session = {
            let mut state = self.state.lock();
            let Some(session) = state.session.clone() else { return };
            if state.watches(uri) {
                return;
            }
            state.uris.push(uri.into());
            session
        };
        // If the session has been lost, the next one subscribes to all of `uris`.
        let _ = self.subscribe(raw, &session, uri).await;
        self.mark_dirty([uri.into()]);
    }

    /// Whether it watches `uri` and does not hold the latest version.
    pub fn is_stale(&self, uri: &str) -> bool {
        let state = self.state.lock();
        state.watches(uri) && state.copies.get(uri) != Some(&self.client.truth.version(uri))
    }

    /// Describes each way in which the subscriber is not up to date.
    pub fn staleness(&self) -> Vec<String> {
        let state = self.state.lock();
        let kind = self.kind;
        let mut problems = Vec::new();
        for uri in &state.uris {
            let copy = state.copies.get(uri);
            let latest = self.client.truth.version(uri);
            if copy != Some(&latest) {
                problems.push(format!(
                    "stale subscriber: {kind:?} holds {copy:?} of {uri}, not {latest}"
                ));
            }
        }
        if !state.connected {
            problems.push(format!("no stream: {kind:?}"));
        }
        problems
    }

    /// Receives notifications for ever, and opens a new stream whenever the last one ends.
    async fn follow_streams(&self, mut mode: watch::Receiver<StreamMode>) {
        loop {
            let connect = || self.connect(mode.clone());
            let mut stream = connect.retry(RETRY_POLICY).await.expect("the retries have no limit");
            self.client.stats().streams += 1;
            self.state.lock().connected = true;
            self.receive(&mut stream, &mut mode).await;

            let mut state = self.state.lock();
            state.connected = false;
            if self.kind == SubscriberKind::SessionWithEventIds && stream.last_id.is_some() {
                state.last_event_id = stream.last_id;
            }
        }
    }

    /// Tries once to open a stream, as soon as `mode` allows. Forgets a session that was lost.
    async fn connect(
        &self,
        mut mode: watch::Receiver<StreamMode>,
    ) -> Result<EventStream, RequestError> {
        // This fails only when the checker has been dropped, which also ends this task.
        let _ = mode.wait_for(|mode| *mode != StreamMode::Away).await;
        let result = self.client.check(self.open_stream().await);
        if let Err(RequestError::NoSession) = result {
            let mut state = self.state.lock();
            state.session = None;
            state.last_event_id = None;
        }
        result
    }

    async fn open_stream(&self) -> Result<EventStream, RequestError> {
        let raw = &self.client.raw;
        let uris = self.state.lock().uris.clone();
        let subscriptions = [&uris[..], &[padded_uri()]].concat();
        if self.kind == SubscriberKind::Sessionless {
            let stream = raw.listen(&subscriptions).await?;
            self.mark_dirty(uris);
            return Ok(stream);
        }
        let existing_session = self.state.lock().session.clone();
        if let Some(session) = existing_session {
            let last_event_id = self.state.lock().last_event_id.clone();
            return raw.open_stream(&session, last_event_id.as_deref()).await;
        }
        let session = raw.begin_session().await?;
        self.client.stats().sessions += 1;
        // A session hears of changes to the list without asking.
        for uri in subscriptions.iter().filter(|uri| *uri != LIST) {
            self.subscribe(raw, &session, uri).await?;
        }
        self.state.lock().session = Some(session.clone());
        self.mark_dirty(uris);
        raw.open_stream(&session, None).await
    }

    /// Tries until the subscription is granted, or the session turns out to be lost.
    async fn subscribe(
        &self,
        raw: &RawClient,
        session: &str,
        uri: &str,
    ) -> Result<(), RequestError> {
        let subscribe = || async { self.client.check(raw.subscribe(session, uri).await) };
        subscribe.retry(RETRY_POLICY).when(|error| *error != RequestError::NoSession).await
    }

    /// Marks each announced URI as dirty, until the stream ends or `mode` says to leave it.
    async fn receive(&self, stream: &mut EventStream, mode: &mut watch::Receiver<StreamMode>) {
        loop {
            let current_mode = *mode.borrow_and_update();
            if current_mode == StreamMode::Away {
                return;
            }
            tokio::select! {
                _ = mode.changed() => {}
                changed = stream.changed(), if current_mode == StreamMode::Reading => match changed {
                    None => return,
                    Some(uri) if self.state.lock().watches(&uri) => {
                        self.client.stats().notifications += 1;
                        self.mark_dirty([uri]);
                    }
                    Some(uri) if uri == padded_uri() || uri == LIST => {}
                    Some(uri) => self.client.record_violation(format!("never subscribed to {uri}")),
                },
            }
        }
    }

    fn mark_dirty(&self, uris: impl IntoIterator<Item = String>) {
        self.state.lock().dirty.extend(uris);
        self.marked_dirty.notify_one();
    }

    /// Reads each URI that is marked as dirty, for ever. One whose read fails is marked again.
    async fn read_dirty(&self) {
        loop {
            self.marked_dirty.notified().await;
            let uris = std::mem::take(&mut self.state.lock().dirty);
            let session = self.state.lock().session.clone();
            let read = async |uri: String| {
                if let Some(version) = self.client.read(session.as_deref(), &uri).await {
                    self.state.lock().copies.insert(uri, version);
                } else {
                    self.mark_dirty([uri]);
                }
            };
            join_all(uris.into_iter().map(read)).await;
        }
    }
}
