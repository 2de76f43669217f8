//! The ids of a session's SSE events: `TAG/POSITION/STREAM.EVENT`.
//!
//! Only the position matters for resuming. The tag tells one session's ids from another's, and the
//! two counts make each id unique within its session.

use mcpcast_hub::Position;
use mcpcast_session::SessionId;

pub(crate) struct EventIds {
    tag: String,
    stream: u64,
    events: u64,
}

impl EventIds {
    pub(super) fn new(session: SessionId, stream: u64) -> Self {
        Self { tag: tag(session), stream, events: 0 }
    }

    pub(crate) fn next(&mut self, position: Position) -> String {
        self.events += 1;
        format!("{}/{position}/{}.{}", self.tag, self.stream, self.events)
    }
}

/// The position in a `Last-Event-ID`, if the id is one of this session's.
pub(crate) fn parse_event_id(session: SessionId, id: &str) -> Option<Position> {
    let (position, _) = id.strip_prefix(&tag(session))?.strip_prefix('/')?.split_once('/')?;
    position.parse().ok()
}

fn tag(session: SessionId) -> String {
    session.to_string().chars().take(8).collect()
}
