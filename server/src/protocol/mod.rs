//! JSON-RPC and MCP on the wire. Nothing here does I/O.

mod decode;
mod encode;
mod failure;
mod framing;
mod message;
mod mirror;
#[allow(dead_code, reason = "the server spells out some of these names itself")]
pub(crate) mod names;
mod revision;
mod writer;

pub(crate) use decode::decode;
pub(crate) use encode::{CacheHint, Encoder, Reply, write_contents};
pub(crate) use failure::{Failure, Fault};
pub(crate) use framing::Framing;
pub use message::LogLevel;
pub(crate) use message::{
    Call, Completable, CompletionRequest, Filter, Incoming, List, Message, Request, RequestId,
    RequestMeta, Retry,
};
pub(crate) use mirror::Mirrored;
pub(crate) use revision::Adapt;
pub use revision::{Revision, UnknownRevision};
pub(crate) use writer::Writer;
