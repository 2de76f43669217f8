//! A prefix, and on the next line the rest of a URI.

#![no_main]

use mcpcast::uri::{canonical, change_key, has_scheme, prefix_key};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (prefix, rest) = text.split_once('\n').unwrap_or((text, ""));
    let uri = format!("{prefix}{rest}");
    let (form, key) = (canonical(&uri), change_key(&uri));
    assert!(form.is_ascii());
    assert_eq!(canonical(&form), form);
    assert_eq!(change_key(&form), key);
    assert_eq!(change_key(&key), key);
    if has_scheme(prefix) {
        assert!(key.starts_with(&*prefix_key(prefix)), "{prefix} does not reach {key}");
    }
});
