use mcpcast_uri::{Template, change_key, prefix_key};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{router, seeded};

#[test]
fn a_literal_prefix_is_as_long_as_it_can_be() {
    for (template, expected) in [
        ("orders://{id}", "orders://"),
        ("FILE:///café/a%40b%2F{+path}", "file:///caf%C3%A9/a@b%2F"),
        ("x://fixed?b=2&a=%40#f", "x://fixed?a=@&b=2#f"),
        ("x://fixed?", "x://fixed"),
        // Optional parts.
        ("x://n{/a}", "x://n"),
        ("x://n{/a}/b", "x://n/"),
        ("x://n{.a}.json", "x://n."),
        ("x://n{?a}", "x://n"),
        ("x://n{?a}#f", "x://n"),
        ("x://n?b&a{#f}", "x://n?a&b"),
        // The order of the query.
        ("x://s?k={k}", "x://s?k="),
        ("x://s?z=1&a={a}", "x://s?a="),
        ("x://s?z={z}&a=1", "x://s?a=1&z="),
        ("x://s?k=1&{name}=2", "x://s?"),
        ("x://s?k=1{&more}", "x://s?"),
        ("x://s?k={+rest}", "x://s?"),
        ("x://s?{+query}", "x://s"),
        ("x://s?b=2&a=1#f/{part}", "x://s?a=1&b=2#f/"),
    ] {
        assert_eq!(Template::parse(template).unwrap().literal_prefix(), expected, "{template}");
    }
}

#[test]
fn a_prefix_reaches_a_uri_wherever_it_is_cut_off() {
    for uri in ["file://localhost/a", "file:/a", "file://host/a", "x://%61%c3%a9%40%2fb?z=1&a=2"] {
        for end in uri.find(':').unwrap() + 1..=uri.len() {
            assert!(change_key(uri).starts_with(&*prefix_key(&uri[..end])), "{}", &uri[..end]);
        }
    }
    assert_eq!(prefix_key("file://localhost/docs/"), "file:///docs/");
}

/// Replaces each expression of `template` with the next of `values`, which are not escaped. An
/// expression with an operator such as `/` gets that character too, unless its value is `None`.
fn fill(template: &str, values: &[Option<String>]) -> String {
    let mut pieces = template.split('{');
    let mut uri = pieces.next().unwrap().to_owned();
    for (piece, value) in pieces.zip(values.iter().cycle()) {
        let (expression, literal) = piece.split_once('}').unwrap();
        if let Some(value) = value {
            uri.extend(expression.matches(['#', '.', '/', ';', '?', '&']));
            uri.push_str(value);
        }
        uri.push_str(literal);
    }
    uri
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_change_key_of_every_matching_uri_starts_with_the_literal_prefix(
        text in "[xX]:(a|é|/|%40)?\\??(k|k|a|=|=|&|&|/|\\.|#|%40|%26|\\{[+#./;?&]?[a-z]\\*?\\}|\\{\\+?[A-Z]\\}){0,7}",
        samples in vec(vec(proptest::option::weighted(0.8, "(a|k|!|~|=|&|#|/|\\?|%40|%3D){0,3}"), 3), 40),
    ) {
        if let Ok(template) = Template::parse(&text) {
            let prefix = template.literal_prefix();
            let router = router([&text]);
            for values in samples {
                let uri = fill(&text, &values);
                // An error means that the URI matches, but has a value that cannot be read.
                if !matches!(router.find(&uri), Ok(None)) {
                    let key = change_key(&uri);
                    prop_assert!(key.starts_with(&prefix), "{} does not start with {}", key, prefix);
                    prop_assert!(!template.is_fixed() || key == prefix);
                }
            }
        }
    }
}
