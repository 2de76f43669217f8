//! mcpcast against other people's work: the official conformance suite, clients and schemas.
//!
//! `tests/run` installs those, and builds the programs that these tests start.

mod agent_tools;
mod clients;
mod conformance;
mod fixture;
mod issuer;
mod programs;
mod rust_client;
mod schemas;
mod tool_caller;
