use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;

/// How long one batch may hold up the next, so that a silent server delays nobody else.
const PATIENCE: Duration = Duration::from_millis(10);

/// How often a batch lets other tasks run before it starts.
const MOST_TURNS: usize = 4;

/// Jobs that are cheaper together.
pub trait Work: Send + Sync + 'static {
    /// One caller's request, with the means to answer it.
    type Job: Send + 'static;

    /// Does a batch of jobs, and answers each.
    fn run(self: Arc<Self>, jobs: Vec<Self::Job>) -> impl Future<Output = ()> + Send + 'static;
}

/// Lets concurrent callers share round trips.
///
/// A lone job starts at once. Those that arrive while a batch is under way form the next.
pub struct Batcher<W: Work>(Arc<Shared<W>>);

struct Shared<W: Work> {
    work: Arc<W>,
    /// `None` while no task is draining it.
    queue: Mutex<Option<Vec<W::Job>>>,
}

impl<W: Work> Batcher<W> {
    /// An idle batcher. It needs a runtime only once it has a job.
    pub fn new(work: W) -> Self {
        Self(Arc::new(Shared { work: Arc::new(work), queue: Mutex::new(None) }))
    }

    /// Queues a job. It is done even if its caller stops waiting.
    pub fn submit(&self, job: W::Job) {
        let mut queue = self.0.queue.lock();
        if let Some(jobs) = &mut *queue {
            return jobs.push(job);
        }
        *queue = Some(vec![job]);
        drop(queue);
        tokio::spawn(Drain { shared: self.0.clone(), finished: false }.run());
    }
}

impl<W: Work> Clone for Batcher<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<W: Work> fmt::Debug for Batcher<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batcher").finish_non_exhaustive()
    }
}

/// The right to empty the queue.
struct Drain<W: Work> {
    shared: Arc<Shared<W>>,
    finished: bool,
}

impl<W: Work> Drain<W> {
    async fn run(mut self) {
        while let Some(jobs) = self.gather().await {
            let mut batch = Box::pin(self.shared.work.clone().run(jobs));
            if tokio::time::timeout(PATIENCE, &mut batch).await.is_err() {
                tokio::spawn(batch);
            }
        }
    }

    /// Where several callers have come, more are usually ready to run, and a turn of the scheduler
    /// costs far less than a round trip of their own.
    async fn gather(&mut self) -> Option<Vec<W::Job>> {
        let mut seen = 1;
        for _ in 0..MOST_TURNS {
            let queued = self.shared.queue.lock().as_ref().map_or(0, Vec::len);
            if queued <= std::mem::replace(&mut seen, queued) {
                break;
            }
            tokio::task::yield_now().await;
        }
        self.take()
    }

    fn take(&mut self) -> Option<Vec<W::Job>> {
        let mut queue = self.shared.queue.lock();
        let jobs = queue.take().filter(|jobs| !jobs.is_empty());
        *queue = jobs.as_ref().map(|jobs| Vec::with_capacity(jobs.len()));
        self.finished = jobs.is_none();
        jobs
    }
}

impl<W: Work> Drop for Drain<W> {
    /// If the task dies with its runtime, its jobs fail and the next caller starts another.
    fn drop(&mut self) {
        if !self.finished {
            *self.shared.queue.lock() = None;
        }
    }
}
