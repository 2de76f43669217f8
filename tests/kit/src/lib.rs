//! Real Redis processes and faulty links for tests.
//!
//! Everything listens on loopback, stops when it is dropped, and panics when it cannot do its job.
//!
//! ```
//! use mcpcast_testkit::{Redis, eventually};
//!
//! # #[tokio::main] async fn main() {
//! let redis = Redis::start().await;
//! redis.command(&["SET", "greeting", "hello", "PX", "10"]).await;
//! eventually("the key expires", || async { redis.command(&["DBSIZE"]).await == "0" }).await;
//! # }
//! ```

mod cluster;
mod late_pushes;
mod layers;
mod link;
mod port;
mod programs;
mod round_robin;
mod sentinel;
mod server;
mod tls;
mod wait;

pub use cluster::{Cluster, SlotMove};
pub use late_pushes::LatePushes;
pub use layers::imports_against_layers;
pub use link::Link;
pub use port::free_port;
pub use programs::{built_program, released_program};
pub use round_robin::RoundRobin;
pub use sentinel::Sentinel;
pub use server::Redis;
pub use tls::Certificates;
pub use wait::{Condition, DEADLINE, eventually, within};
