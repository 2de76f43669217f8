//! The body and headers of a server's response, as the client reads them.

#![no_main]

libfuzzer_sys::fuzz_target!(|body: &[u8]| mcpcast::fuzzing::client_response(body));
