//! A session as Redis stores it.

#![no_main]

use mcpcast::session::{decode_record, encode_record};

libfuzzer_sys::fuzz_target!(|record: &str| {
    let Ok(session) = decode_record(record) else { return };
    let written = String::from_utf8(encode_record(&session).unwrap()).unwrap();
    assert_eq!(decode_record(&written).unwrap(), session);
});
