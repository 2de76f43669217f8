use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;

/// How long one batch may hold up the next, so that a silent server delays only its own callers.
const MAX_BATCH_WAIT: Duration = Duration::from_millis(10);

/// How many times a batch yields to other tasks, which may add to it, before it starts.
const MAX_YIELDS: usize = 4;

/// Handles requests that are cheaper together than one by one.
pub trait BatchHandler: Send + Sync + 'static {
    /// One caller's request, with the means to answer it.
    type Request: Send + 'static;

    /// Answers each request of a batch, which is never empty.
    fn handle(
        self: Arc<Self>,
        requests: Vec<Self::Request>,
    ) -> impl Future<Output = ()> + Send + 'static;
}

/// Lets concurrent callers share round trips.
///
/// A lone request starts at once. Those that arrive while a batch is under way form the next batch.
pub struct Batcher<H: BatchHandler> {
    shared: Arc<Shared<H>>,
}

struct Shared<H: BatchHandler> {
    handler: Arc<H>,
    /// This is `Some` exactly while a [`Worker`] is running.
    queue: Mutex<Option<Vec<H::Request>>>,
}

impl<H: BatchHandler> Batcher<H> {
    /// Creates an idle batcher. It needs a runtime only once it has a request.
    pub fn new(handler: H) -> Self {
        Self { shared: Arc::new(Shared { handler: Arc::new(handler), queue: Mutex::new(None) }) }
    }

    /// Queues a request, which is handled even if its caller stops waiting.
    pub fn submit(&self, request: H::Request) {
        let mut queue = self.shared.queue.lock();
        if let Some(requests) = &mut *queue {
            requests.push(request);
            return;
        }
        *queue = Some(vec![request]);
        drop(queue);
        tokio::spawn(Worker { shared: self.shared.clone(), finished: false }.run());
    }
}

impl<H: BatchHandler> Clone for Batcher<H> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone() }
    }
}

impl<H: BatchHandler> fmt::Debug for Batcher<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batcher").finish_non_exhaustive()
    }
}

/// The one task that takes batches from the queue. It ends when it finds the queue empty.
struct Worker<H: BatchHandler> {
    shared: Arc<Shared<H>>,
    finished: bool,
}

impl<H: BatchHandler> Worker<H> {
    async fn run(mut self) {
        loop {
            self.yield_while_queue_grows().await;
            let Some(requests) = self.take_batch() else { return };
            let mut batch = Box::pin(self.shared.handler.clone().handle(requests));
            if tokio::time::timeout(MAX_BATCH_WAIT, &mut batch).await.is_err() {
                tokio::spawn(batch);
            }
        }
    }

    /// When several callers have arrived, more are usually ready to run. Yielding to them costs far
    /// less than a round trip of their own.
    async fn yield_while_queue_grows(&self) {
        let mut previous_length = 1;
        for _ in 0..MAX_YIELDS {
            let length = self.shared.queue.lock().as_ref().map_or(0, Vec::len);
            if length <= previous_length {
                break;
            }
            previous_length = length;
            tokio::task::yield_now().await;
        }
    }

    /// Takes the queued requests. If there are none, it marks the batcher as idle.
    fn take_batch(&mut self) -> Option<Vec<H::Request>> {
        let mut queue = self.shared.queue.lock();
        let requests = queue.take().unwrap_or_default();
        if requests.is_empty() {
            self.finished = true;
            return None;
        }
        *queue = Some(Vec::with_capacity(requests.len()));
        Some(requests)
    }
}

impl<H: BatchHandler> Drop for Worker<H> {
    /// If the task dies with its runtime, its requests fail and the next caller starts another.
    fn drop(&mut self) {
        if !self.finished {
            *self.shared.queue.lock() = None;
        }
    }
}
