//! JSON-RPC and MCP on the wire, in every revision. Nothing here does I/O.

mod adapt;
mod decode;
mod encode;
mod failure;
mod feature;
mod message;
mod mirrored;
mod model;
pub(crate) mod names;
mod params;
mod parsed_size;
mod revision;
mod writer;

pub(crate) use adapt::{Adapt, adapt_form};
pub(crate) use decode::decode;
pub(crate) use encode::{CacheHint, Encoder, error_response, notification, write_contents};
pub(crate) use failure::{Failure, FailureKind, TRY_AGAIN};
pub(crate) use feature::Feature;
pub use message::LogLevel;
pub(crate) use message::{
    Call, Completable, CompletionRequest, Filter, Incoming, List, Message, MessageText, Request,
    RequestId, RequestMeta, Retry, TraceField,
};
pub(crate) use mirrored::MirroredArgument;
pub use model::*;
pub(crate) use params::is_core_method;
pub(crate) use parsed_size::parsed_size;
pub use revision::{Revision, UnknownRevision};
pub(crate) use writer::{LARGE_CONTENTS, Writer};
