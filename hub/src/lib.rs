//! Publish a change once, and have every mcpcast node hear it.
//!
//! ```no_run
//! use mcpcast_hub::{Hub, Notification, RedisHub, Topic};
//!
//! # async fn run() -> Result<(), mcpcast_hub::Error> {
//! let hub = RedisHub::connect("redis://127.0.0.1").await?;
//! hub.publish(Topic::notifications(), Notification::resource_updated("config://app")).await?;
//! # Ok(()) }
//! ```
//!
//! A [`Hub`] carries any JSON on any [`Topic`]. A [`Subscription`] yields each message in order,
//! or an [`Event::Gap`] where it may have missed one: it is never silently behind. To write a
//! backend of your own, start at [`recovery`].
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `redis` | on | `RedisHub` |
//! | `tls` | on | `rediss://` URLs, if `redis` is on |
//! | `telemetry` | on | The current OpenTelemetry span on each published message |
//! | `contract` | off | The test suite that every backend must pass |

#[cfg(feature = "contract")]
pub mod contract;
mod error;
mod hub;
mod memory;
mod message;
mod notification;
mod position;
pub mod recovery;
#[cfg(feature = "redis")]
mod redis_hub;
mod subscription;
mod trace;

pub use error::Error;
pub use hub::{Hub, Limits, Start, Topic};
#[cfg(feature = "redis")]
pub use mcpcast_redis::Redis;
pub use memory::MemoryHub;
pub use message::{Event, Message};
pub use notification::{Audience, Change, Notification};
pub use position::{InvalidPosition, Position};
#[cfg(feature = "redis")]
pub use redis_hub::RedisHub;
#[cfg(feature = "redis")]
#[doc(hidden)]
pub use redis_hub::envelope::decode as decode_envelope;
pub use subscription::{Barrier, BarrierBatch, EventSender, Subscription};
pub use trace::TraceContext;
