//! `[limits]`. A key is the name of the library's field, with `_ms` added for a duration.

use mcpcast::{Limits, Quota};

use super::reader::{Result, Table};
use super::value::Positive;

/// Reads each field of a struct of limits from the key of the same name.
///
/// The struct is built without `..`, so a limit that the library gains is a compile error until it
/// is listed here.
macro_rules! read_fields {
    ($table:ident, $defaults:expr, $kind:ident {
        counts: [$($count:ident),*], optional_counts: [$($optional:ident),*], nonzero_counts: [$($positive:ident),*], durations: [$($duration:ident),*], nonzero_durations: [$($nonzero:ident),*], quotas: [$($quota:ident),*]
    }) => {{
        let defaults = $defaults;
        let fields = $kind {
            $($count: $table.get(stringify!($count))?.unwrap_or(defaults.$count),)*
            $($optional: $table.get(stringify!($optional))?,)*
            $($positive: $table.get(stringify!($positive))?.map_or(defaults.$positive, |Positive(count)| count),)*
            $($duration: $table.get(concat!(stringify!($duration), "_ms"))?.unwrap_or(defaults.$duration),)*
            $($nonzero: $table.get(concat!(stringify!($nonzero), "_ms"))?.map_or(defaults.$nonzero, |Positive(duration)| duration),)*
            $($quota: quota($table.table(stringify!($quota))?, defaults.$quota)?,)*
        };
        $table.finish().map(|()| fields)
    }};
}

/// Reads the limits. One that `table` does not set keeps the library's default.
pub fn read(mut table: Table<'_>) -> Result<Limits> {
    read_fields!(
        table,
        Limits::default(),
        Limits {
            counts: [
                body_bytes,
                uri_bytes,
                contents_bytes,
                hub_message_bytes,
                cache_bytes,
                buffered_bytes,
                batch_size,
                subscriptions,
                node_subscriptions,
                streams,
                requests,
                memory_sessions,
                session_values
            ],
            optional_counts: [session_bytes],
            nonzero_counts: [page_size, resource_tool_characters],
            durations: [
                resource_timeout,
                tool_timeout,
                cancel_grace,
                hub_outage,
                drain_delay,
                drain
            ],
            nonzero_durations: [
                session_idle,
                request_timeout,
                idle_connection,
                answer_timeout,
                keep_alive,
                stalled_peer
            ],
            quotas: [per_subject, per_tenant]
        }
    )
}

fn quota(mut table: Table<'_>, defaults: Quota) -> Result<Quota> {
    read_fields!(
        table,
        defaults,
        Quota {
            counts: [
                streams,
                sessions,
                subscriptions,
                buffered_bytes,
                requests,
                requests_per_second
            ],
            optional_counts: [],
            nonzero_counts: [],
            durations: [],
            nonzero_durations: [],
            quotas: []
        }
    )
}
