//! Runs the comparison of sources from a node's start to its end.

use std::time::Duration;

use mcpcast::Server;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{Continuity, Manifest};

/// How long a node waits for Redis when it starts, and when it stops.
const MAX_WAIT: Duration = Duration::from_secs(1);

/// A handle to the background task. The default has none, for a node that shares no store.
#[derive(Debug, Default)]
pub struct ContinuityTask {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl ContinuityTask {
    /// Starts the task, and waits briefly for it to announce what changed before the node started.
    pub async fn start(server: Server, manifest: watch::Receiver<Manifest>) -> Self {
        let mut continuity = Continuity::new(server, manifest);
        let (done, caught_up) = oneshot::channel::<()>();
        let (stop, mut stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                () = continuity.catch_up() => drop(done),
                _ = &mut stopped => return,
            }
            tokio::select! {
                () = continuity.run() => {}
                _ = stopped => {}
            }
            if let Err(error) = continuity.leave().await {
                tracing::debug!(%error, "leaving the lease on the sources to expire");
            }
        });
        // If Redis is away, the task goes on while the node serves.
        let _ = timeout(MAX_WAIT, caught_up).await;
        Self { running: Some((stop, task)) }
    }

    /// Tells the other nodes that this one has stopped serving.
    pub async fn finish(self) {
        if let Some((stop, task)) = self.running {
            drop(stop);
            // If this takes too long, they learn of it when the lease expires.
            let _ = timeout(MAX_WAIT, task).await;
        }
    }
}
