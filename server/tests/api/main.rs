//! The library, through its public API.

mod catalog;
mod client;
mod jwt;
mod metadata;
mod support;
