use std::sync::Arc;

use parking_lot::Mutex;

use super::eventually;

/// Lines that handlers write, for a test to check.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl Into<String>) {
        self.0.lock().push(line.into());
    }

    /// The lines since the last call.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }

    /// Waits until there are as many lines as `expected` has, and asserts that they are those.
    pub async fn expect(&self, expected: &[&str]) {
        eventually("the lines are written", || async { self.0.lock().len() >= expected.len() })
            .await;
        assert_eq!(self.take(), expected);
    }

    /// A value that writes `line` when it is dropped.
    pub fn on_drop(&self, line: &str) -> impl Send + Sync + use<> {
        WritesOnDrop { log: self.clone(), line: line.into() }
    }
}

struct WritesOnDrop {
    log: Log,
    line: String,
}

impl Drop for WritesOnDrop {
    fn drop(&mut self) {
        self.log.push(&self.line);
    }
}
