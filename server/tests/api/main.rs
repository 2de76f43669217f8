//! The library, through its public API.

mod catalog;
mod client;
mod forms;
mod jwt;
mod metadata;
mod support;
