//! What mcpcast ships on top of its core. Each part uses the crate's public API alone, as an
//! application's own extension would.

mod agent_tools;

pub(crate) use agent_tools::{INSTRUCTIONS, agent_tools};
