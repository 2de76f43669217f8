//! Tells the operator which sources cannot be served, and why.

use std::collections::BTreeMap;

use mcpcast::Server;
use tokio::sync::watch;

/// A handle to the current problem of each source.
#[derive(Clone, Debug, Default)]
pub struct Problems {
    by_source: watch::Sender<BTreeMap<String, Option<String>>>,
}

impl Problems {
    /// Returns why `source` cannot be served, if it cannot.
    pub fn get(&self, source: &str) -> Option<String> {
        self.by_source.borrow().get(source).cloned().flatten()
    }

    /// Sets or clears the problem of `source`. Only a change is logged.
    pub fn set(&self, source: &str, problem: Option<String>) {
        let has_changed = self.by_source.send_if_modified(|problems| {
            problems.insert(source.to_owned(), problem.clone()).flatten() != problem
        });
        match problem {
            Some(problem) if has_changed => {
                tracing::warn!(source, problem, "cannot serve a source");
            }
            None if has_changed => tracing::info!(source, "serving a source again"),
            _ => {}
        }
    }

    /// Shows in the probes of `server` whether any source has a problem. It never returns.
    pub async fn run(self, server: Server) {
        let mut changes = self.by_source.subscribe();
        loop {
            // Anyone can read the probes, and a source may be one tenant's, so only the log names
            // it.
            let problem = changes.borrow_and_update().values().flatten().next().cloned();
            server.report_problem("sources", problem);
            // This cannot fail while `self` holds the sender.
            let _ = changes.changed().await;
        }
    }
}
