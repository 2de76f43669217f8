//! What every store must do, as tests that any backend can run.
//!
//! ```
//! # #[tokio::main] async fn main() {
//! use mcpcast_session::{MemoryKeyValueStore, MemorySessionStore, contract};
//!
//! let sessions = MemorySessionStore::new();
//! contract::check(&sessions, &sessions.clone()).await;
//!
//! let values = MemoryKeyValueStore::new();
//! contract::check_key_value(&values, &values.clone()).await;
//! # }
//! ```

mod key_value;
mod sessions;

use std::time::Duration;

pub use self::{key_value::check_key_value, sessions::check};

const HOUR: Duration = Duration::from_secs(3600);

/// How long a whole suite may take.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Text that a careless encoding would damage.
const AWKWARD: &str = "a:b/\"c\" {d}\\\n\0é😀";
