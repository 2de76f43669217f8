//! A value that is repeated in a header, or a tool's schema that asks for that.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| mcpcast::fuzzing::header_value(text));
