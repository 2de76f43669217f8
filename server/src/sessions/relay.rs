//! Frames on their way to an HTTP+SSE stream, from whichever node served the request.
//!
//! A frame waits in one of the session's values, and the hub carries only a wake-up message. So the
//! frame may be large, other nodes never see it, and it is still there if that message is lost.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use futures_util::Stream;
use mcpcast_session::SessionId;

use super::Sessions;
use super::events::SessionEvent;
use super::waiters::{Awaited, Signal, Waiter};
use crate::admission::SMALL_BUFFER;
use crate::protocol::{Failure, FailureKind};

/// A frame's key is `stream:TIME-RANDOM-LENGTH`. Sorting by the time restores the order of frames
/// whose wake-up messages were lost.
const KEY_PREFIX: &str = "stream:";

fn new_key(frame: &Bytes) -> String {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    format!("{KEY_PREFIX}{time:020}-{:x}-{}", fastrand::u64(..), frame.len())
}

fn frame_length(key: &str) -> Option<usize> {
    key.rsplit('-').next()?.parse().ok()
}

impl Sessions {
    /// Passes a frame to the session's stream, on whichever node has it.
    pub(crate) async fn relay(&self, session: SessionId, frame: Bytes) -> Result<(), Failure> {
        let key = new_key(&frame);
        self.retry_while_unavailable(|| self.store_frame(session, &key, frame.clone())).await?;
        let wake = || SessionEvent::Wake { awaited: Awaited::Stream, key: Some(key.clone()) };
        self.retry_while_unavailable(|| self.publish_event(session, wake())).await
    }

    async fn store_frame(
        &self,
        session: SessionId,
        key: &str,
        frame: Bytes,
    ) -> Result<(), Failure> {
        let _one_at_a_time;
        if frame.len() > SMALL_BUFFER {
            // Large frames must not pile up behind others that the client has yet to read.
            _one_at_a_time = self.storing_large_frame.lock().await;
            let keys = self.frame_keys(session).await?;
            let waiting: usize = keys.iter().filter_map(|key| frame_length(key)).sum();
            if waiting > 0 && waiting + frame.len() > self.limits.body_bytes {
                return Err(
                    FailureKind::OverQuota.because("The session's stream is not being read")
                );
            }
        }
        self.swap_value(session, key, None, Some(frame)).await?;
        Ok(())
    }

    /// The keys of the frames that are waiting in the session.
    async fn frame_keys(&self, session: SessionId) -> Result<Vec<String>, Failure> {
        let snapshot = self.store.snapshot(session).await?;
        let mut keys = snapshot.ok_or_else(Failure::unknown_session)?.value_keys;
        keys.retain(|key| key.starts_with(KEY_PREFIX));
        Ok(keys)
    }

    /// The frames that are relayed to a session's stream. It ends if they cannot be fetched.
    pub(crate) fn relayed_frames(
        self: &Arc<Self>,
        session: SessionId,
    ) -> impl Stream<Item = Bytes> + use<> {
        let receiver = Receiver {
            sessions: self.clone(),
            session,
            waiter: self.waiters.register(session, Awaited::Stream),
            keys: VecDeque::new(),
        };
        futures_util::stream::unfold(receiver, |mut receiver| async {
            Some((receiver.next().await.ok()?, receiver))
        })
    }
}

struct Receiver {
    sessions: Arc<Sessions>,
    session: SessionId,
    waiter: Waiter,
    /// The frames to fetch next. One may be named twice, and is then gone the second time.
    keys: VecDeque<String>,
}

impl Receiver {
    async fn next(&mut self) -> Result<Bytes, Failure> {
        let sessions = &self.sessions;
        loop {
            while let Some(key) = self.keys.pop_front() {
                let fetch = || sessions.value(self.session, &key);
                if let Some(frame) = sessions.retry_while_unavailable(fetch).await? {
                    let remove =
                        || sessions.swap_value(self.session, &key, Some(frame.clone()), None);
                    sessions.retry_while_unavailable(remove).await?;
                    return Ok(frame);
                }
            }
            match self.waiter.next().await {
                Signal::Ready { key } => self.keys.extend(key),
                Signal::CheckStore => {
                    let list = || sessions.frame_keys(self.session);
                    self.keys.extend(sessions.retry_while_unavailable(list).await?);
                    self.keys.make_contiguous().sort_unstable();
                }
            }
        }
    }
}
