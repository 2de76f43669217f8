use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::time::sleep;

use super::Sources;
use crate::support::{RawClient, RequestError, SourceOfTruth};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Every fault ends, so a request is retried for as long as it takes.
pub const RETRY_POLICY: ConstantBuilder =
    ConstantBuilder::new().with_delay(PAUSE_AFTER_FAILURE).without_max_times();

/// What the current fault is allowed to break. A stale subscriber is never allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tolerance {
    /// Not even a request may fail.
    None,
    /// A request may get 503 or no answer. All that follow allow this too.
    #[default]
    FailedRequests,
    /// Redis loses its data, and the sessions with it.
    LoseSessions,
    /// There may be two primaries.
    StaleReads,
    /// A node may lack a resource, since its folder is being replaced or its configuration is old.
    MissingResources,
}

#[derive(Clone, Debug, Default)]
pub struct Stats {
    pub publishes: u64,
    pub reads: u64,
    pub notifications: u64,
    pub streams: u64,
    pub sessions: u64,
    pub failed_requests: u64,
    pub excused_stale_reads: u64,
    /// The longest that subscribers took to catch up after a round's last publish.
    pub slowest_catch_up: Duration,
}

/// Makes requests, checks the answers against the promises, and records each violation.
pub struct CheckedClient {
    pub raw: RawClient,
    pub truth: Arc<SourceOfTruth>,
    pub sources: Sources,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The highest version of each resource whose publish has returned.
    published: HashMap<String, u64>,
    tolerance: Tolerance,
    stats: Stats,
    violations: Vec<String>,
}

impl CheckedClient {
    pub fn new(raw: RawClient, truth: Arc<SourceOfTruth>, sources: Sources) -> Self {
        Self { raw, truth, sources, state: Mutex::default() }
    }

    pub fn tolerate(&self, tolerance: Tolerance) {
        self.state.lock().tolerance = tolerance;
    }

    pub fn stats(&self) -> MappedMutexGuard<'_, Stats> {
        MutexGuard::map(self.state.lock(), |state| &mut state.stats)
    }

    pub fn record_violation(&self, description: String) {
        self.state.lock().violations.push(description);
    }

    pub fn violations(&self) -> Vec<String> {
        self.state.lock().violations.clone()
    }

    /// Changes the resource. Unless the nodes watch it, this also publishes the change, retrying
    /// until a publish succeeds.
    pub async fn change(&self, uri: &str) {
        let version = self.truth.bump(uri);
        if self.sources == Sources::Handlers {
            let uris = [uri.to_owned()];
            let publish = || async { self.check(self.raw.publish(&uris).await) };
            publish.retry(RETRY_POLICY).await.expect("the retries have no limit");
        }
        let mut state = self.state.lock();
        state.stats.publishes += 1;
        let published = state.published.entry(uri.into()).or_default();
        *published = version.max(*published);
    }

    /// Reads once, and checks that the version is no older than what was published beforehand.
    ///
    /// A failure returns `None` after a pause, which paces the callers that read in a loop.
    pub async fn read(&self, session: Option<&str>, uri: &str) -> Option<u64> {
        let published = self.state.lock().published.get(uri).copied().unwrap_or_default();
        let tolerance = self.state.lock().tolerance;
        let result = match self.raw.read(session, uri).await {
            Err(RequestError::Unavailable) if session.is_none() => {
                Err(RequestError::Unexpected(format!("503 for a sessionless read of {uri}")))
            }
            // The loss of a session is checked when its stream next opens.
            Err(RequestError::NoSession) if session.is_some() => Err(RequestError::Unavailable),
            // The round that excuses this may have ended while the answer was on its way.
            Err(RequestError::NoResource(_)) if tolerance == Tolerance::MissingResources => {
                Err(RequestError::Unavailable)
            }
            other => other,
        };
        let Ok(version) = self.check(result) else {
            sleep(PAUSE_AFTER_FAILURE).await;
            return None;
        };
        self.stats().reads += 1;
        if version < published && tolerance == Tolerance::StaleReads {
            self.stats().excused_stale_reads += 1;
        } else if version < published {
            self.record_violation(format!(
                "stale read: {uri} was {version} after {published} was published"
            ));
        }
        Some(version)
    }

    /// Counts a failure, and records a violation if the current fault does not excuse it.
    pub fn check<T>(&self, result: Result<T, RequestError>) -> Result<T, RequestError> {
        let Err(error) = &result else { return result };
        let tolerance = self.state.lock().tolerance;
        self.stats().failed_requests += 1;
        match error {
            _ if tolerance == Tolerance::None => {
                self.record_violation(format!("failed request: {error:?}"));
            }
            RequestError::Unexpected(answer) | RequestError::OverQuota(answer) => {
                self.record_violation(format!("wrong answer: {answer}"));
            }
            RequestError::NoSession if tolerance != Tolerance::LoseSessions => {
                self.record_violation("lost session: 404 although Redis kept its data".into());
            }
            RequestError::NoResource(answer) if tolerance != Tolerance::MissingResources => {
                self.record_violation(format!("missing resource: {answer}"));
            }
            _ => {}
        }
        result
    }
}
