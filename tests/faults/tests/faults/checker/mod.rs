//! Runs publishers, readers and subscribers, and checks what they see against the promises.
//!
//! Work comes in rounds, one for each fault. There are many more resources than a round has time to
//! change twice, and publishing stops with the fault. So a lost notification is rarely covered up
//! by a later one, and shows as a subscriber that never catches up.

mod checked_client;
mod sources;
mod subscriber;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

pub use checked_client::{CheckedClient, Tolerance};
use fastrand::Rng;
use futures_util::future::{join, join_all};
use mcpcast_testkit::eventually;
pub use sources::Sources;
pub use subscriber::StreamMode;
use subscriber::{Subscriber, SubscriberKind};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::support::{RawClient, SourceOfTruth};

const SUBSCRIBERS: usize = 18;
const PUBLISHERS: u64 = 4;

pub struct Checker {
    pub client: Arc<CheckedClient>,
    pub stream_mode: watch::Sender<StreamMode>,
    /// How long subscribers have to catch up.
    pub catch_up_timeout: Duration,
    subscribers: Vec<Arc<Subscriber>>,
    _tasks: JoinSet<()>,
}

impl Checker {
    /// Returns once every subscriber is connected and holds all that it watches.
    pub async fn start(
        raw: RawClient,
        truth: Arc<SourceOfTruth>,
        sources: Sources,
        rng: &mut Rng,
    ) -> Self {
        use SubscriberKind::{Session, SessionWithEventIds, Sessionless};

        let client = Arc::new(CheckedClient::new(raw, truth, sources));
        let stream_mode = watch::Sender::new(StreamMode::Reading);
        let mut subscribers = Vec::new();
        let mut tasks = JoinSet::new();
        for kind in
            [Sessionless, Session, SessionWithEventIds].into_iter().cycle().take(SUBSCRIBERS)
        {
            let uris = sources.choose_subscriptions(rng);
            let subscriber = Arc::new(Subscriber::new(kind, uris, client.clone()));
            tasks.spawn(subscriber.clone().run(stream_mode.subscribe()));
            subscribers.push(subscriber);
        }
        let catch_up_timeout = mcpcast_testkit::DEADLINE;
        let checker = Self { client, stream_mode, catch_up_timeout, subscribers, _tasks: tasks };
        checker.wait_for_catch_up().await;
        checker
    }

    /// Publishes and reads for as long as `fault` takes, and then checks the subscribers.
    pub async fn round(&self, tolerance: Tolerance, seed: u64, fault: impl Future<Output = ()>) {
        self.client.tolerate(tolerance);
        let fault_is_over = watch::Sender::new(false);
        let mut rng = Rng::with_seed(seed);
        let publishers =
            join_all((0..PUBLISHERS).map(|_| self.publish(rng.fork(), &fault_is_over)));
        let mut work = pin!(join(publishers, self.read_at_random(rng, &fault_is_over)));
        tokio::select! {
            () = fault => {}
            _ = &mut work => unreachable!("work goes on until the fault is over"),
        }
        fault_is_over.send_replace(true);
        mcpcast_testkit::within("publishes to succeed again", work).await;
        self.wait_for_catch_up().await;
        self.client.tolerate(Tolerance::FailedRequests);
    }

    /// Changes some resources without publishing that.
    pub fn change_unannounced(&self, rng: &mut Rng) {
        for uri in self.client.sources.random_batch(rng) {
            self.client.truth.bump(&uri);
        }
    }

    /// Has every subscriber that is in a session subscribe to `uri` as well, through `raw`. Returns
    /// once they have all read it.
    pub async fn subscribe_sessions_to(&self, uri: &str, raw: &RawClient) {
        join_all(self.subscribers.iter().map(|subscriber| subscriber.subscribe_to(uri, raw))).await;
        self.wait_until_held(uri).await;
    }

    /// Waits until every subscriber of `uri` holds its latest version.
    pub async fn wait_until_held(&self, uri: &str) {
        let is_held = || async { !self.subscribers.iter().any(|one| one.is_stale(uri)) };
        eventually(&format!("every subscriber holds the latest {uri}"), is_held).await;
    }

    /// Has every subscriber close its stream, and open another after `meanwhile`.
    pub async fn reconnect_after(&self, meanwhile: impl Future<Output = ()>) {
        let connected = || self.subscribers.iter().filter(|one| one.is_connected()).count();
        self.stream_mode.send_replace(StreamMode::Away);
        eventually("every stream is closed", || async { connected() == 0 }).await;
        meanwhile.await;
        self.stream_mode.send_replace(StreamMode::Reading);
        eventually("every stream is open", || async { connected() == SUBSCRIBERS }).await;
    }

    async fn publish(&self, mut rng: Rng, fault_is_over: &watch::Sender<bool>) {
        while !*fault_is_over.borrow() {
            let uri = self.client.sources.random_uri(&mut rng);
            self.client.change(&uri).await;
            // An immediate read, most likely on another node, is the hardest to keep fresh.
            self.client.read(None, &uri).await;
            sleep(Duration::from_millis(rng.u64(..100))).await;
        }
    }

    /// Keeps the caches full, so that there is something in them to go stale.
    async fn read_at_random(&self, mut rng: Rng, fault_is_over: &watch::Sender<bool>) {
        while !*fault_is_over.borrow() {
            let uris = [(); 4].map(|()| self.client.sources.random_uri(&mut rng));
            join_all(uris.iter().map(|uri| self.client.read(None, uri))).await;
            sleep(Duration::from_millis(30)).await;
        }
    }

    /// Waits until every subscriber is up to date, and records a violation for any that is late.
    async fn wait_for_catch_up(&self) {
        let started = Instant::now();
        loop {
            let problems: Vec<_> =
                self.subscribers.iter().flat_map(|subscriber| subscriber.staleness()).collect();
            if problems.is_empty() {
                let mut stats = self.client.stats();
                stats.slowest_catch_up = stats.slowest_catch_up.max(started.elapsed());
                return;
            }
            if started.elapsed() > self.catch_up_timeout {
                for problem in problems {
                    self.client.record_violation(problem);
                }
                return;
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    #[track_caller]
    pub fn assert_no_violations(&self, context: &str) {
        let violations = self.client.violations();
        assert!(violations.is_empty(), "{context}: {violations:#?}");
    }
}
