//! A Redis URL, or the password in one.

#![no_main]

use mcpcast::hub::Redis;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// These options would make the parser read whichever file the fuzzer names.
const FILE_OPTIONS: [&str; 3] = ["ca=", "cert=", "key="];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let password = utf8_percent_encode(text, NON_ALPHANUMERIC);
    let with_login = Redis::new(&format!("redis://app:{password}@host/2")).unwrap();
    assert_eq!(with_login.to_string(), "redis://host:6379/2");

    if FILE_OPTIONS.iter().any(|option| text.contains(option)) {
        return;
    }
    let Ok(redis) = Redis::new(text) else { return };
    let shown = redis.to_string();
    // The name of a Sentinel's primary is shown without its escapes.
    if !shown.contains("+sentinel") {
        assert_eq!(Redis::new(&shown).unwrap().to_string(), shown);
    }
});
