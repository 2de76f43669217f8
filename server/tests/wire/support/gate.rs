use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use mcpcast::{Builder, Resource, State, Tool};
use tokio_util::sync::CancellationToken;

use super::eventually;

/// Holds handlers up until a test lets them go, and tells what became of them.
#[derive(Clone, Default)]
pub struct Gate(Arc<Counts>);

#[derive(Default)]
struct Counts {
    open: CancellationToken,
    entered: AtomicUsize,
    passed: AtomicUsize,
    left: AtomicUsize,
}

struct Leaving<'a>(&'a Counts);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.left.fetch_add(1, SeqCst);
    }
}

impl Gate {
    /// Adds the resource `slow://it` and the tool `slow`, which wait here and then say "done".
    pub fn install(&self, builder: Builder) -> Builder {
        let slow = |State(gate): State<Self>| async move {
            gate.pass().await;
            "done"
        };
        builder
            .state(self.clone())
            .resource(Resource::new("slow://it", slow))
            .tool(Tool::new("slow", slow))
    }

    pub async fn pass(&self) {
        let _leaving = Leaving(&self.0);
        self.0.entered.fetch_add(1, SeqCst);
        self.0.open.cancelled().await;
        self.0.passed.fetch_add(1, SeqCst);
    }

    pub fn open(&self) {
        self.0.open.cancel();
    }

    pub async fn entered(&self, count: usize) {
        eventually("handlers have begun", || async { self.0.entered.load(SeqCst) >= count }).await;
    }

    #[track_caller]
    pub fn assert_entered(&self, count: usize) {
        assert_eq!(self.0.entered.load(SeqCst), count);
    }

    /// Waits until no handler is inside, and gives how many ran to their end.
    pub async fn finished(&self) -> usize {
        let is_empty = || async { self.0.left.load(SeqCst) == self.0.entered.load(SeqCst) };
        eventually("handlers have ended", is_empty).await;
        self.0.passed.load(SeqCst)
    }
}
