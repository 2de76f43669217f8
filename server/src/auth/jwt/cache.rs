//! When an issuer's keys are fetched, and for how long they are trusted.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::RwLock;
use tokio::time::Instant;

use super::issuer::{FetchError, Issuer};
use super::keys::KeySet;
use crate::auth::AuthError;

const DEFAULT_REFRESH_PERIOD: Duration = Duration::from_secs(300);
/// The least time between two fetches for an unknown key, which any caller can cause.
const UNKNOWN_KEY_INTERVAL: Duration = Duration::from_secs(5);
/// The least time between a fetch that failed and the next one.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How long after their refresh was due the keys are still used, if the issuer is unreachable.
const OUTAGE_GRACE: Duration = Duration::from_secs(3600);

type SharedFetch = Shared<BoxFuture<'static, Result<Arc<KeySet>, Arc<FetchError>>>>;

/// The issuer's current keys. Requests that need new ones at the same time share one fetch.
#[derive(Debug)]
pub(super) struct KeyCache {
    issuer: Arc<Issuer>,
    pub refresh_period: Duration,
    state: Arc<RwLock<CacheState>>,
}

#[derive(Debug, Default)]
struct CacheState {
    cached: Option<CachedKeys>,
    /// The latest fetch, which may still be running.
    latest_fetch: Option<SharedFetch>,
    /// When the last fetch to finish failed, or `None` if it succeeded.
    failed_at: Option<Instant>,
    /// When a token with an unknown key last caused a fetch.
    unknown_key_at: Option<Instant>,
}

#[derive(Debug)]
struct CachedKeys {
    keys: Arc<KeySet>,
    fetched_at: Instant,
}

impl KeyCache {
    pub fn new(issuer: Issuer) -> Self {
        Self {
            issuer: Arc::new(issuer),
            refresh_period: DEFAULT_REFRESH_PERIOD,
            state: Arc::default(),
        }
    }

    /// Returns the keys, unless their refresh is due.
    pub fn get_if_fresh(&self) -> Option<Arc<KeySet>> {
        self.state.read().keys_younger_than(self.refresh_period)
    }

    /// Returns the keys, and starts a refresh if one is due. It waits for the refresh only if the
    /// cached keys are too old to use meanwhile.
    pub async fn get(&self) -> Result<Arc<KeySet>, AuthError> {
        if let Some(keys) = self.get_if_fresh() {
            return Ok(keys);
        }
        let max_age_in_outage = self.refresh_period.saturating_add(OUTAGE_GRACE);
        let fetch = {
            let mut state = self.state.write();
            let is_due = state.keys_younger_than(self.refresh_period).is_none();
            let fetch = self.start_or_join_fetch(&mut state, is_due);
            let max_age = match state.failed_at {
                Some(_) => max_age_in_outage,
                None => self.refresh_period.saturating_mul(2),
            };
            if let Some(keys) = state.keys_younger_than(max_age) {
                return Ok(keys);
            }
            fetch
        };
        match fetch.await {
            Ok(keys) => Ok(keys),
            Err(error) => {
                let stale = self.state.read().keys_younger_than(max_age_in_outage);
                stale.ok_or_else(|| unavailable(error))
            }
        }
    }

    /// Fetches the keys again because none of the cached ones signed a token. If that was done a
    /// moment ago, it returns what that fetch found.
    pub async fn refresh_for_unknown_key(&self) -> Result<Arc<KeySet>, AuthError> {
        let fetch = {
            let mut state = self.state.write();
            let is_due = state.unknown_key_at.is_none_or(|at| at.elapsed() >= UNKNOWN_KEY_INTERVAL);
            if is_due {
                state.unknown_key_at = Some(Instant::now());
            }
            let has_failed = state.failed_at.is_some();
            self.start_or_join_fetch(&mut state, is_due || has_failed)
        };
        fetch.await.map_err(unavailable)
    }

    /// Starts a fetch if one is due, unless another is running or has just failed. In every other
    /// case it returns the latest fetch.
    fn start_or_join_fetch(&self, state: &mut CacheState, is_due: bool) -> SharedFetch {
        if let Some(latest) = &state.latest_fetch {
            let is_running = latest.peek().is_none();
            let has_just_failed = state.failed_at.is_some_and(|at| at.elapsed() < RETRY_INTERVAL);
            if is_running || has_just_failed || !is_due {
                return latest.clone();
            }
        }
        let issuer = self.issuer.clone();
        let shared_state = self.state.clone();
        let fetch = async move {
            let outcome = issuer.fetch_keys().await;
            shared_state.write().record_fetch(outcome)
        };
        let fetch = fetch.boxed().shared();
        state.latest_fetch = Some(fetch.clone());
        // The fetch must finish even if every request that waits for it is cancelled.
        tokio::spawn(fetch.clone());
        fetch
    }
}

impl CacheState {
    fn keys_younger_than(&self, max_age: Duration) -> Option<Arc<KeySet>> {
        let cached = self.cached.as_ref()?;
        (cached.fetched_at.elapsed() < max_age).then(|| cached.keys.clone())
    }

    fn record_fetch(
        &mut self,
        outcome: Result<KeySet, FetchError>,
    ) -> Result<Arc<KeySet>, Arc<FetchError>> {
        let fetched = match outcome {
            Ok(fetched) => fetched,
            Err(error) => {
                self.failed_at = Some(Instant::now());
                tracing::warn!(
                    error = &error as &dyn std::error::Error,
                    "cannot fetch the signing keys"
                );
                return Err(Arc::new(error));
            }
        };
        self.failed_at = None;
        let keys = match self.cached.take() {
            // An unchanged set is kept, and with it the tokens that it has verified.
            Some(cached) if cached.keys.has_same_keys(&fetched) => cached.keys,
            _ => Arc::new(fetched),
        };
        self.cached = Some(CachedKeys { keys: keys.clone(), fetched_at: Instant::now() });
        Ok(keys)
    }
}

fn unavailable(error: Arc<FetchError>) -> AuthError {
    AuthError::Unavailable(Box::new(error))
}
