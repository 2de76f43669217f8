//! A token's header, its claims and an issuer's key, each on a line.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| mcpcast::fuzzing::jwt(text));
