//! A URI template, and on the next line a URI.

#![no_main]

use mcpcast::uri::{Router, Template, canonical, change_key};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let Some((template, uri)) = text.split_once('\n') else { return };
    let Ok(template) = Template::parse(template) else { return };
    let router = Router::new([(template.clone(), ())]).unwrap();
    let found = router.find(uri);
    assert_eq!(router.find(&canonical(uri)), found);
    if let Ok(Some(((), variables))) = found {
        let prefix = template.literal_prefix();
        assert!(change_key(uri).starts_with(&prefix), "{prefix} does not reach {uri}");
        let expanded = template.expand(&variables);
        assert!(matches!(router.find(&expanded), Ok(Some(_))), "{expanded} does not match back");
    }
});
