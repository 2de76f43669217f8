use std::borrow::Cow;

use mcpcast_uri::{canonical, change_key, has_scheme};

#[test]
fn a_scheme_is_a_letter_and_then_letters_digits_and_three_signs_up_to_a_colon() {
    for uri in ["a:", "orders://42", "Git+SSH://key", "x-1.2:{b}"] {
        assert!(has_scheme(uri), "{uri}");
    }
    for text in ["", ":", "://a", "a.md", "/a:b", "a/b:c", "1a://b", "a_b://c", " a://b", "é://a"]
    {
        assert!(!has_scheme(text), "{text}");
    }
}

#[test]
fn equivalent_spellings_have_one_canonical_form() {
    for (uri, expected) in [
        ("file:///café", "file:///caf%C3%A9"),
        ("file:///caf%c3%a9", "file:///caf%C3%A9"),
        ("x://a b|\"", "x://a%20b%7C%22"),
        ("x://%7E%41", "x://~A"),
        ("Git+SSH://Key", "git+ssh://Key"),
    ] {
        assert_eq!(canonical(uri), expected);
    }
}

#[test]
fn a_canonical_uri_is_borrowed() {
    for uri in ["", "x://A/../b?c=d#e", "x://a%2Fb%40%25", "x://caf%C3%A9", "x://%zz%", "x:%%32F"] {
        assert!(matches!(canonical(uri), Cow::Borrowed(same) if same == uri), "{uri}");
    }
}

#[test]
fn an_expanded_uri_and_a_formatted_one_have_one_change_key() {
    for (expanded, formatted) in [
        ("u://user%40x.com", "u://user@x.com"),
        ("u://a%3Ab/a%2cb", "u://a:b/a,b"),
        ("u://a%26b%3Dc", "u://a&b=c"),
        ("u://caf%C3%A9%20x", "U://café x"),
        ("u://p?a=%40&b=2#%3D", "u://p?b=2&a=@#="),
        ("u://p", "u://p?"),
    ] {
        assert_eq!(change_key(expanded), change_key(formatted));
    }
}

#[test]
fn a_change_key_keeps_what_changes_the_structure() {
    for (one, other) in [
        ("u://a%2Fb", "u://a/b"),
        ("u://a%3Fb", "u://a?b"),
        ("u://a%23b", "u://a#b"),
        ("u://a%2540", "u://a%40"),
        ("u://p?a=1%26b", "u://p?a=1&b"),
        ("u://p?a%3D1", "u://p?a=1"),
        ("u://p?t=1&t=2", "u://p?t=2&t=1"),
    ] {
        assert_ne!(change_key(one), change_key(other));
    }
}

#[test]
fn the_three_spellings_of_a_local_file_are_one() {
    for uri in ["file:///a/b", "file:/a/b", "file://localhost/a/b", "FILE://LocalHost/%61/b"] {
        assert_eq!(canonical(uri), "file:///a/b");
        assert_eq!(change_key(uri), "file:///a/b");
    }
    for uri in ["file://host/a", "file://localhost.example/a", "file:a", "files:/a", "x:/a"] {
        assert!(matches!(canonical(uri), Cow::Borrowed(same) if same == uri), "{uri}");
    }
}

#[test]
fn a_stray_percent_sign_does_not_affect_the_next_parameter() {
    assert_eq!(change_key("u://p?a=%&%62=1"), change_key("u://p?%62=1&a=%"));
}
