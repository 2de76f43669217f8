use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::task::JoinHandle;

const INTERVAL: Duration = Duration::from_millis(500);

/// Runs a background check twice a second. It starts on first use, and ends with its owner.
#[derive(Debug, Default)]
pub struct Ticker {
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Ticker {
    /// Starts calling `tick`, unless the ticker is already running.
    pub fn ensure_started<T, F>(&self, owner: &Arc<T>, tick: fn(Arc<T>) -> F)
    where
        T: Send + Sync + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        let mut task = self.task.lock();
        // A finished task means that its runtime is gone, while the owner lives on in another.
        if task.as_ref().is_none_or(JoinHandle::is_finished) {
            let owner = Arc::downgrade(owner);
            *task = Some(tokio::spawn(async move {
                loop {
                    tokio::time::sleep(INTERVAL).await;
                    let Some(owner) = owner.upgrade() else { return };
                    tick(owner).await;
                }
            }));
        }
    }
}
