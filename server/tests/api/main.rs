//! The library, through its public API.

mod client;
mod jwt;
mod support;
