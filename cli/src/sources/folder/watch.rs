//! The thread that watches a folder. It decides when to scan, from events or from the clock.

use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::ROOT;
use super::os_watcher::ScanRequest;
use super::scanner::{DirtyPaths, Scanner};
use crate::sources::version::FileChange;

/// An editor's save causes several events, so a scan waits until none has come for this long.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// If the events never pause, the scan starts this long after the first of them.
const MAX_DEBOUNCE: Duration = Duration::from_millis(500);

/// The paths that the next scan must cover, and the handlers that are waiting for it.
#[derive(Debug, Default)]
struct PendingScan {
    dirty: DirtyPaths,
    written: Vec<PathBuf>,
    announced: DirtyPaths,
    waiters: Vec<oneshot::Sender<()>>,
}

impl PendingScan {
    fn add(&mut self, request: ScanRequest, scanner: &Scanner) {
        match request {
            ScanRequest::Paths(paths) => {
                self.dirty.extend(paths.iter().filter_map(|path| scanner.dirty_path_for(path)));
            }
            ScanRequest::Written(paths) => {
                self.written.extend(paths.iter().cloned());
                self.add(ScanRequest::Paths(paths), scanner);
            }
            ScanRequest::Announced(paths) => self.announced.extend(paths),
            ScanRequest::Everything => {
                self.dirty.insert(ROOT.into());
            }
            ScanRequest::CatchUp(waiter) => self.waiters.push(waiter),
        }
    }

    /// Adds further requests until they pause. Once a handler is waiting, it adds only those that
    /// have already arrived.
    fn debounce(&mut self, requests: &Receiver<ScanRequest>, scanner: &Scanner) {
        let deadline = Instant::now() + MAX_DEBOUNCE;
        while Instant::now() < deadline {
            let timeout = if self.waiters.is_empty() { DEBOUNCE } else { Duration::ZERO };
            let Ok(request) = requests.recv_timeout(timeout) else { break };
            self.add(request, scanner);
        }
    }
}

/// Runs for the life of the process, and passes the changes that each scan finds to `announce`.
///
/// It also wakes after each idle `interval`, to scan [what no event
/// reports](Scanner::dirty_without_events).
pub fn run(
    mut scanner: Scanner,
    requests: &Receiver<ScanRequest>,
    interval: Duration,
    announce: impl Fn(Vec<(String, FileChange)>),
) -> ! {
    loop {
        let mut pending = PendingScan::default();
        if let Ok(request) = requests.recv_timeout(interval) {
            pending.add(request, &scanner);
            pending.debounce(requests, &scanner);
        }
        pending.dirty.append(&mut scanner.dirty_without_events());
        if !(pending.dirty.is_empty() && pending.announced.is_empty()) {
            announce(scanner.scan(pending.dirty, pending.written, pending.announced));
        }
        for waiter in pending.waiters {
            // This fails if the request was cancelled meanwhile.
            let _ = waiter.send(());
        }
    }
}
