use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use mcpcast::Limits;
use serde::Deserialize;

/// How a test configures a node. A limit that is left out keeps its default.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub listen: SocketAddr,
    pub redis: String,
    pub versions: PathBuf,
    #[serde(default)]
    pub lossy: bool,
    streams: Option<usize>,
    cache_bytes: Option<usize>,
    drain_delay_ms: Option<u64>,
    hub_outage_ms: Option<u64>,
    session_idle_ms: Option<u64>,
    stalled_peer_ms: Option<u64>,
}

impl Settings {
    pub fn limits(&self) -> Limits {
        let default = Limits::default();
        let time = |ms: Option<u64>, default| ms.map_or(default, Duration::from_millis);
        Limits {
            streams: self.streams.unwrap_or(default.streams),
            cache_bytes: self.cache_bytes.unwrap_or(default.cache_bytes),
            drain_delay: time(self.drain_delay_ms, default.drain_delay),
            hub_outage: time(self.hub_outage_ms, default.hub_outage),
            session_idle: time(self.session_idle_ms, default.session_idle),
            stalled_peer: time(self.stalled_peer_ms, default.stalled_peer),
            ..default
        }
    }
}
