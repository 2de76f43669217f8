//! How mcpcast reaches Redis: one server, Sentinel or Cluster, with or without TLS.
//!
//! An application makes one [`Redis`] and gives a clone to its hub and to each of its stores.
//!
//! ```
//! let redis = mcpcast_redis::Redis::new("redis://app:s3cret@127.0.0.1/2?prefix=shop")?;
//! assert_eq!(redis.to_string(), "redis://127.0.0.1:6379/2");
//! assert_eq!(redis.prefix(), "shop");
//! # Ok::<(), mcpcast_redis::Error>(())
//! ```
//!
//! `rediss://` URLs need the `tls` feature, which is on by default.

#[doc(hidden)]
pub mod backend;
mod connector;
mod discovery;
mod endpoint;
mod error;
mod handle;
mod router;
mod settings;
mod survey;
#[cfg_attr(not(feature = "tls"), path = "no_tls.rs")]
mod tls;

pub use error::{CommandError, Error};
pub use handle::Redis;
