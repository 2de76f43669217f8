//! The metrics that are read off the node when they are collected.

use std::sync::Arc;

use opentelemetry::metrics::{AsyncInstrument, Meter};

use super::Readings;

pub(super) fn register(meter: &Meter, read: impl Fn() -> Option<Readings> + Send + Sync + 'static) {
    let read = Arc::new(read);
    let callback = |pick: fn(Readings) -> usize| {
        let read = read.clone();
        move |instrument: &dyn AsyncInstrument<u64>| {
            if let Some(readings) = read() {
                instrument.observe(pick(readings) as u64, &[]);
            }
        }
    };
    let gauge = |name, description, pick| {
        let builder = meter.u64_observable_gauge(name).with_description(description);
        builder.with_callback(callback(pick)).build();
    };
    let counter = |name, description, pick| {
        let builder = meter.u64_observable_counter(name).with_description(description);
        builder.with_callback(callback(pick)).build();
    };
    gauge("mcpcast.streams", "Open notification streams.", |node| node.streams);
    gauge("mcpcast.subscriptions", "Subscriptions of open streams.", |node| node.subscriptions);
    gauge("mcpcast.requests.active", "Requests in flight.", |node| node.requests);
    gauge("mcpcast.cache.bytes", "Size of the read cache.", |node| node.cache_bytes);
    gauge("mcpcast.hub.connected", "1 while the hub is reachable.", |node| {
        node.is_hub_connected.into()
    });
    counter("mcpcast.notifications.sent", "Notifications written to streams.", |node| {
        node.notifications_sent
    });
    counter("mcpcast.notifications.merged", "Changes merged into one still pending.", |node| {
        node.notifications_merged
    });
    counter("mcpcast.notifications.replayed", "Notifications owed to resumed sessions.", |node| {
        node.notifications_replayed
    });
    counter("mcpcast.hub.gaps", "Times that messages may have been missed.", |node| node.hub_gaps);
}
