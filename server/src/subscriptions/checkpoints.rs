//! Positions in the hub, for those who come back with one and have no session.

use mcpcast_hub::Position;

use super::{StreamId, Subscriptions};

/// A hub message that does nothing but take up a position.
pub(crate) const MARK: &str = r#"{"method":"mcpcast/mark"}"#;

impl Subscriptions {
    /// The position of the last hub message that this node has applied.
    pub(crate) fn position(&self) -> Position {
        self.index.lock().position()
    }

    /// Whether the last change that this node applied came after that position.
    pub(crate) fn has_unlogged_change(&self) -> bool {
        self.index.lock().has_unlogged_change
    }

    /// Tells a sessionless stream of all that has changed since `position`. Gives false if that is
    /// not known, and it is told of all that it subscribes to.
    pub(crate) fn resume(&self, id: StreamId, position: Position) -> bool {
        self.update_index(|index| {
            index.resume(id, position);
            index.remembers_since(position)
        })
    }

    /// The URIs under `prefix` that have changed since `position`, if they are all known, and the
    /// position of now.
    pub(crate) fn changed_beneath(
        &self,
        prefix: &str,
        position: Position,
    ) -> (Option<Vec<String>>, Position) {
        let index = self.index.lock();
        (index.changed_beneath(&mcpcast_uri::prefix_key(prefix), position), index.position())
    }
}
