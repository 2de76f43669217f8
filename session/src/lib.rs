//! MCP sessions as plain data that any mcpcast node can serve.
//!
//! A session is changed field by field, so two nodes never overwrite each other.
//!
//! ```
//! use std::time::Duration;
//! use mcpcast_session::{MemorySessionStore, Session, SessionId, SessionStore};
//!
//! # #[tokio::main] async fn main() -> Result<(), mcpcast_session::UpdateError> {
//! let store = MemorySessionStore::new();
//! let id = SessionId::random();
//! store.create(id, &Session::default(), Duration::from_secs(60)).await?;
//! assert_eq!(store.open_stream(id).await?, 1);
//! # Ok(()) }
//! ```
//!
//! Shared state that belongs to no session goes in a [`KeyValueStore`].
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `redis` | on | `RedisSessionStore` and `RedisKeyValueStore` |
//! | `tls` | on | `rediss://` URLs, if `redis` is on |
//! | `contract` | off | The test suites that every backend must pass |

mod budget;
#[cfg(feature = "contract")]
pub mod contract;
mod error;
mod expiring_map;
mod id;
mod key_value;
mod memory;
#[cfg(feature = "redis")]
mod redis_store;
#[cfg(feature = "redis")]
mod redis_support;
mod session;
mod store;
mod ttl;

pub use error::{Error, UpdateError};
pub use id::{InvalidSessionId, SessionId};
#[cfg(feature = "redis")]
pub use key_value::RedisKeyValueStore;
pub use key_value::{KeyValueStore, MemoryKeyValueStore};
#[cfg(feature = "redis")]
pub use mcpcast_redis::Redis;
pub use memory::MemorySessionStore;
#[cfg(feature = "redis")]
pub use redis_store::RedisSessionStore;
#[cfg(all(fuzzing, feature = "redis"))]
#[doc(hidden)]
pub use redis_store::record::{decode as decode_record, encode as encode_record};
pub use session::{Session, Snapshot, Subscription};
pub use store::SessionStore;
