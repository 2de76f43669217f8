//! Closes connections that keep the server waiting too long.
//!
//! A timer for each request would cost more than parsing the request. So a connection only notes
//! its next deadline, on a coarse clock that is cheap to read, and a periodic sweep checks them
//! all.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;

use crate::admission::Limits;

#[derive(Debug)]
pub(super) struct ConnectionMonitor {
    connections: Mutex<Slab<Monitored>>,
    clock: Arc<Clock>,
    sweep_period: Duration,
    is_closing: AtomicBool,
}

#[derive(Debug)]
struct Monitored {
    activity: Arc<ConnectionActivity>,
    /// Wakes the connection's task.
    waker: Waker,
}

/// Time and timeouts, counted in sweeps.
#[derive(Debug)]
struct Clock {
    now: AtomicU64,
    header_timeout: u64,
    idle_timeout: u64,
}

/// What one connection has been doing.
#[derive(Debug)]
pub(super) struct ConnectionActivity {
    clock: Arc<Clock>,
    deadline: AtomicU64,
    /// Whether the next bytes that arrive begin a request. It is never set on HTTP/2, where bytes
    /// also arrive for other reasons, and pings find a dead peer.
    is_between_requests: AtomicBool,
    is_http2: AtomicBool,
    has_had_request: AtomicBool,
    has_streamed: AtomicBool,
    must_close: AtomicBool,
}

/// Keeps a connection monitored until it is dropped.
pub(super) struct Registration<'a> {
    monitor: &'a ConnectionMonitor,
    slot: usize,
}

impl ConnectionMonitor {
    pub(super) fn new(limits: &Limits) -> Self {
        let shortest = limits.request_timeout.min(limits.idle_connection);
        let sweep_period = (shortest / 8).clamp(Duration::from_millis(1), Duration::from_secs(1));
        // One sweep is added, since a wait may begin just before a sweep.
        let in_sweeps = |timeout: Duration| {
            (timeout.div_duration_f64(sweep_period).ceil() as u64).min(u64::MAX / 2) + 1
        };
        let clock = Clock {
            now: AtomicU64::new(0),
            header_timeout: in_sweeps(limits.request_timeout),
            idle_timeout: in_sweeps(limits.idle_connection),
        };
        Self {
            connections: Mutex::default(),
            clock: Arc::new(clock),
            sweep_period,
            is_closing: false.into(),
        }
    }

    /// The activity of a new connection, whose first request is due.
    pub(super) fn new_connection(&self) -> Arc<ConnectionActivity> {
        Arc::new(ConnectionActivity {
            clock: self.clock.clone(),
            deadline: (self.clock.now.load(Relaxed) + self.clock.header_timeout).into(),
            is_between_requests: false.into(),
            is_http2: false.into(),
            has_had_request: false.into(),
            has_streamed: false.into(),
            must_close: false.into(),
        })
    }

    /// Wakes `waker` once the connection must close.
    pub(super) fn register(
        &self,
        activity: Arc<ConnectionActivity>,
        waker: Waker,
    ) -> Registration<'_> {
        let mut connections = self.connections.lock();
        activity.must_close.store(self.is_closing.load(Relaxed), Relaxed);
        Registration { monitor: self, slot: connections.insert(Monitored { activity, waker }) }
    }

    /// Sweeps the connections. It never returns.
    pub(super) async fn run(&self) {
        loop {
            tokio::time::sleep(self.sweep_period).await;
            self.close_overdue(self.clock.now.fetch_add(1, Relaxed) + 1);
        }
    }

    pub(super) fn close_all(&self) {
        self.is_closing.store(true, Relaxed);
        self.close_overdue(u64::MAX);
    }

    fn close_overdue(&self, now: u64) {
        for (_, Monitored { activity, waker }) in self.connections.lock().iter() {
            if activity.deadline.load(Relaxed) <= now && !activity.must_close.swap(true, Relaxed) {
                waker.wake_by_ref();
            }
        }
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.monitor.connections.lock().remove(self.slot);
    }
}

impl ConnectionActivity {
    pub(super) fn bytes_arrived(&self) {
        if self.is_between_requests.load(Relaxed) {
            self.is_between_requests.store(false, Relaxed);
            self.set_deadline(self.clock.header_timeout);
        }
    }

    pub(super) fn request_arrived(&self, is_http2: bool) {
        self.is_http2.store(is_http2, Relaxed);
        self.has_had_request.store(true, Relaxed);
        self.set_deadline(self.clock.idle_timeout);
    }

    pub(super) fn response_ready(&self, is_stream: bool) {
        self.is_between_requests.store(!self.is_http2.load(Relaxed), Relaxed);
        if is_stream {
            self.has_streamed.store(true, Relaxed);
        }
    }

    pub(super) fn bytes_sent(&self) {
        if self.has_had_request() {
            self.set_deadline(self.clock.idle_timeout);
        }
    }

    pub(super) fn has_had_request(&self) -> bool {
        self.has_had_request.load(Relaxed)
    }

    pub(super) fn has_streamed(&self) -> bool {
        self.has_streamed.load(Relaxed)
    }

    pub(super) fn must_close(&self) -> bool {
        self.must_close.load(Relaxed)
    }

    fn set_deadline(&self, sweeps_from_now: u64) {
        self.deadline.store(self.clock.now.load(Relaxed) + sweeps_from_now, Relaxed);
    }
}
