//! Every bound on what a node accepts, holds and waits for.

use std::time::Duration;

use crate::protocol::{Failure, FailureKind};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The limits of one node. A refusal names the field that caused it.
///
/// ```
/// let limits = mcpcast::Limits { page_size: 100, ..Default::default() };
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest request body, or line on stdio. 4 MiB.
    pub body_bytes: usize,
    /// The longest resource URI. 8 KiB.
    pub uri_bytes: usize,
    /// The most that one read may return, before encoding. 32 MiB.
    pub contents_bytes: usize,
    /// The largest hub message, on a hub that the builder makes. 64 KiB.
    pub hub_message_bytes: usize,
    /// The size of the read cache; zero turns it off. 256 MiB.
    pub cache_bytes: usize,
    /// The most that large requests and replies may hold while they travel. 1 GiB.
    pub buffered_bytes: usize,
    /// Entries in one page of a list. 1,000.
    pub page_size: usize,
    /// The text in one result of a [resource tool](crate::Builder::resource_tools). 20,000.
    pub resource_tool_characters: usize,
    /// Messages in one batch. 100.
    pub batch_size: usize,
    /// Subscriptions of one stream or session. 10,000.
    pub subscriptions: usize,
    /// Subscriptions of all open streams, where a URI counts once more for each 256 bytes.
    /// 5,000,000.
    pub node_subscriptions: usize,
    /// Open streams on the node. 200,000.
    pub streams: usize,
    /// Requests in flight on the node. 20,000.
    pub requests: usize,
    /// Sessions in the memory store that the builder makes. 100,000.
    pub memory_sessions: usize,
    /// What all sessions may hold, in a store that the builder makes. `None` stands for two fifths
    /// of Redis's `maxmemory`, or without one for 256 MiB.
    pub session_bytes: Option<usize>,
    /// Values that one session holds: application state and messages in transit. 1,000.
    pub session_values: usize,
    /// How long a session lives with no request and no open stream. 24 h.
    pub session_idle: Duration,
    /// How long a request's headers may take to arrive, and then its body. 30 s.
    pub request_timeout: Duration,
    /// How long a connection may lie idle. It should outlast the balancer's own limit. 11 min.
    pub idle_connection: Duration,
    /// How long any handler but a tool's may run, not counting waits for the client. 30 s.
    pub resource_timeout: Duration,
    /// How long a tool may run, not counting waits for the client. 1 h.
    pub tool_timeout: Duration,
    /// How long a tool that is not read-only may run on once it has been cancelled. 10 s.
    pub cancel_grace: Duration,
    /// How long the client has to answer a handler's question. 10 min.
    pub answer_timeout: Duration,
    /// The time between keep-alive comments on a quiet stream. 15 s.
    pub keep_alive: Duration,
    /// How long a peer may leave data unread before it is closed. 60 s.
    pub stalled_peer: Duration,
    /// How long the hub may be unreachable before the node ends its streams. 30 s.
    pub hub_outage: Duration,
    /// How long a draining node carries on as usual, while its balancer notices. 3 s.
    pub drain_delay: Duration,
    /// The longest that a drain takes in all. 25 s.
    pub drain: Duration,
    /// What one subject may use of the node.
    pub per_subject: Quota,
    /// What all the subjects of one tenant may use of the node.
    pub per_tenant: Quota,
}

/// What one caller may use of one node. Going past it is answered with 429.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    /// Open streams. 1,000 a subject, 50,000 a tenant.
    pub streams: usize,
    /// Live sessions that began on this node. 10,000 a subject, 50,000 a tenant.
    pub sessions: usize,
    /// Subscriptions of open streams. 100,000 a subject, 2,000,000 a tenant.
    pub subscriptions: usize,
    /// Large requests and replies on their way. 256 MiB a subject, 512 MiB a tenant.
    pub buffered_bytes: usize,
    /// Requests in flight. 2,000 a subject, 10,000 a tenant.
    pub requests: usize,
    /// Requests a second, with one second's worth as a burst. 10,000 a subject, 50,000 a tenant.
    pub requests_per_second: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 4 * MIB,
            uri_bytes: 8 * KIB,
            contents_bytes: 32 * MIB,
            hub_message_bytes: 64 * KIB,
            cache_bytes: 256 * MIB,
            buffered_bytes: 1024 * MIB,
            page_size: 1_000,
            resource_tool_characters: 20_000,
            batch_size: 100,
            subscriptions: 10_000,
            node_subscriptions: 5_000_000,
            streams: 200_000,
            requests: 20_000,
            memory_sessions: 100_000,
            session_bytes: None,
            session_values: 1_000,
            session_idle: Duration::from_hours(24),
            request_timeout: Duration::from_secs(30),
            idle_connection: Duration::from_mins(11),
            resource_timeout: Duration::from_secs(30),
            tool_timeout: Duration::from_hours(1),
            cancel_grace: Duration::from_secs(10),
            answer_timeout: Duration::from_mins(10),
            keep_alive: Duration::from_secs(15),
            stalled_peer: Duration::from_secs(60),
            hub_outage: Duration::from_secs(30),
            drain_delay: Duration::from_secs(3),
            drain: Duration::from_secs(25),
            per_subject: Quota {
                streams: 1_000,
                sessions: 10_000,
                subscriptions: 100_000,
                buffered_bytes: 256 * MIB,
                requests: 2_000,
                requests_per_second: 10_000,
            },
            per_tenant: Quota {
                streams: 50_000,
                sessions: 50_000,
                subscriptions: 2_000_000,
                buffered_bytes: 512 * MIB,
                requests: 10_000,
                requests_per_second: 50_000,
            },
        }
    }
}

impl Limits {
    /// Refuses a URI that is longer than `uri_bytes`.
    pub(crate) fn check_uri_length(&self, uri: &str) -> Result<(), Failure> {
        if uri.len() <= self.uri_bytes {
            return Ok(());
        }
        let kind = FailureKind::InvalidParams;
        Err(Failure::over_limit(kind, "The URI is too long", "uri_bytes", self.uri_bytes))
    }

    /// The refusal of a stream or session that would have more than `subscriptions`.
    pub(crate) fn too_many_subscriptions(&self) -> Failure {
        let kind = FailureKind::InvalidParams;
        Failure::over_limit(kind, "Too many subscriptions", "subscriptions", self.subscriptions)
    }

    /// Shortens each time that is too long to add to a clock, such as `Duration::MAX`.
    pub(crate) fn with_usable_times(mut self) -> Self {
        const TEN_YEARS: Duration = Duration::from_hours(10 * 365 * 24);
        for time in [
            &mut self.session_idle,
            &mut self.request_timeout,
            &mut self.idle_connection,
            &mut self.resource_timeout,
            &mut self.tool_timeout,
            &mut self.cancel_grace,
            &mut self.answer_timeout,
            &mut self.keep_alive,
            &mut self.stalled_peer,
            &mut self.hub_outage,
            &mut self.drain_delay,
            &mut self.drain,
        ] {
            *time = TEN_YEARS.min(*time);
        }
        self
    }

    /// The name of the first limit that is zero, among those that must not be.
    pub(crate) fn first_unusable(&self) -> Option<&'static str> {
        [
            ("page_size", self.page_size == 0),
            ("session_idle", self.session_idle.is_zero()),
            ("request_timeout", self.request_timeout.is_zero()),
            ("answer_timeout", self.answer_timeout.is_zero()),
            ("keep_alive", self.keep_alive.is_zero()),
            ("stalled_peer", self.stalled_peer.is_zero()),
        ]
        .into_iter()
        .find_map(|(name, zero)| zero.then_some(name))
    }
}
