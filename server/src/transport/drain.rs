//! Taking a node out of service without failing a request.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::admission::{Admission, Limits, Shutdown};
use crate::subscriptions::Subscriptions;

/// How long a response is given to get from its request to an HTTP+SSE stream.
const RELAY_TIME: Duration = Duration::from_millis(250);

pub(crate) struct Drain {
    pub(crate) shutdown: Arc<Shutdown>,
    pub(crate) subscriptions: Arc<Subscriptions>,
    pub(crate) admission: Arc<Admission>,
    pub(crate) limits: Arc<Limits>,
}

impl Drain {
    /// Ends the streams, and waits for the requests in flight, for `drain` at most.
    pub(crate) async fn run(&self) {
        let steps = async {
            self.end_streams().await;
            self.admission.idle().await;
        };
        tokio::time::timeout(self.limits.drain, steps).await.ok();
    }

    /// Fails the readiness probe, gives the balancer time to notice, and then ends the streams.
    pub(super) async fn end_streams(&self) {
        self.shutdown.begin_draining();
        let deadline = Instant::now() + self.limits.drain.mul_f32(0.9);
        sleep(self.limits.drain_delay.min(self.limits.drain / 2)).await;
        self.shutdown.begin_ending_streams();
        self.subscriptions.close(self.shutdown.spread()).await;
        // The streams that carry responses stay open until the requests in flight have theirs.
        if self.subscriptions.any_stream_carries_responses() {
            let responses = async {
                self.admission.idle().await;
                sleep(RELAY_TIME).await;
            };
            timeout_at(deadline, responses).await.ok();
            self.subscriptions.end_all_streams(Duration::ZERO).await;
        }
    }
}
