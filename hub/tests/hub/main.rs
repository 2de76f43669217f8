//! The hub, on real Redis processes.

mod access;
mod backends;
mod deployments;
mod failover;
mod faults;
mod format;
mod limits;
mod prefixes;
mod support;
