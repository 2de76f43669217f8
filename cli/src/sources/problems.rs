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

    /// Passes each problem on to `server`, now and whenever one changes. It never returns.
    pub async fn run(self, server: Server) {
        let mut changes = self.by_source.subscribe();
        loop {
            let problems = changes.borrow_and_update().clone();
            for (source, problem) in problems {
                report_to_server(&server, &source, problem);
            }
            // This cannot fail while `self` holds the sender.
            let _ = changes.changed().await;
        }
    }
}

/// The place from which a problem reaches `/readyz`, once the server takes such reports.
fn report_to_server(_server: &Server, _source: &str, _problem: Option<String>) {}
