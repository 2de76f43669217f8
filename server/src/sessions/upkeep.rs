//! Periodic work: keeping sessions alive, and noticing those that have expired.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcpcast_session::SessionId;
use tokio::time::timeout;

use super::Sessions;

const LOADS_AT_ONCE: usize = 128;

/// After a gap, a node that comes back late may find that Redis lost changes to a session, and
/// delete it. So sessions with a stream are looked at soon, and then less and less often.
const FIRST_PAUSE_AFTER_GAP: Duration = Duration::from_secs(2);

impl Sessions {
    /// Does the periodic work. It never returns.
    pub(crate) async fn keep_up(&self) {
        let period = (self.limits.session_idle / 4).min(Duration::from_mins(10));
        let renew = async {
            let mut pause = period;
            loop {
                if timeout(pause, self.hub_had_gap.notified()).await.is_ok() {
                    pause = FIRST_PAUSE_AFTER_GAP.min(period);
                } else {
                    self.renew_sessions_with_streams().await;
                    pause = (2 * pause).min(period);
                }
            }
        };
        let forget = async {
            loop {
                tokio::time::sleep(period).await;
                self.forget_expired_sessions().await;
            }
        };
        tokio::join!(renew, forget);
    }

    /// An open stream keeps its session alive. One whose session is gone all the same ends.
    async fn renew_sessions_with_streams(&self) {
        let streams = self.subscriptions.session_streams();
        let sessions = streams.iter().map(|(session, _)| *session).collect();
        let gone = self.find_gone(sessions, Some(self.limits.session_idle)).await;
        for (session, stream) in streams {
            if gone.contains(&session) {
                self.subscriptions.end_stream(stream);
            }
        }
    }

    /// Stops counting expired sessions against their owners' quotas.
    async fn forget_expired_sessions(&self) {
        let quotas = self.admission.quotas();
        quotas.forget_unused(&self.find_gone(quotas.counted_sessions(), None).await);
    }

    /// Those of `sessions` that the store surely no longer has. The rest are renewed for `renew`.
    async fn find_gone(
        &self,
        sessions: HashSet<SessionId>,
        renew: Option<Duration>,
    ) -> HashSet<SessionId> {
        let check = |id| async move {
            let is_gone = matches!(self.store.load(id, renew).await, Ok(None));
            is_gone.then_some(id)
        };
        let checked = stream::iter(sessions).map(check).buffer_unordered(LOADS_AT_ONCE);
        checked.filter_map(std::future::ready).collect().await
    }
}
