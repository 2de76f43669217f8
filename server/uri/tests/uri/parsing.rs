use mcpcast_uri::Template;

use crate::{matched, texts};

#[test]
fn an_error_names_the_template_and_the_cause() {
    for (template, cause) in [
        ("users/me", "no scheme"),
        ("", "no scheme"),
        ("{scheme}://a", "no scheme"),
        ("x://{a?}", "`a?` is not a variable name"),
        ("x://{a b}", "`a b` is not a variable name"),
        ("x://{é}", "`é` is not a variable name"),
        ("x://{a%2}", "`a%2` is not a variable name"),
        ("x://r{?%C3%9F,%c3%9f}", "`%c3%9f` is repeated"),
        ("x://{}", "no variable name"),
        ("x://{a,}", "no variable name"),
        ("x://{a}/{a}", "`a` is repeated"),
        ("x://{a", "never closed"),
        ("x://{a/{b}", "never closed"),
        ("x://a}", "never opened"),
        ("x://a\n", "control character"),
        ("x://100%", "%25"),
        ("x://{a:3}", "only a prefix"),
        ("x://{a}{b}", "`b` cannot be matched unambiguously"),
        ("x://{+a}/{+b}", "`b` cannot be matched unambiguously"),
        ("x://r{/a*}{/b*}", "`b` cannot be matched unambiguously"),
        ("x://r{&a}", "use `{?...}`"),
        ("x://r?k=1{?a}", "use `{&...}`"),
        ("x://r#f{?a}", "cannot follow the fragment"),
        ("x://r{?a}/b", "can follow query parameters"),
        ("x://r{?a}{/b}", "can follow query parameters"),
        ("x://{/a}1{/b}2{/c}3{/d}4{/e}5{/f}6{/g}7{/h}8{/i}", "more than 256 ways"),
    ] {
        let error = Template::parse(template).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains(template), "{error}");
    }
}

#[test]
fn a_template_keeps_its_text_and_lists_its_variables() {
    let template = Template::parse("X://café/{id}{/rest*}{?a,b.c}{&d}").unwrap();
    assert_eq!(template.to_string(), "X://café/{id}{/rest*}{?a,b.c}{&d}");
    assert_eq!(template.variables().collect::<Vec<_>>(), ["id", "rest", "a", "b.c", "d"]);
    assert!(!template.is_fixed());
    assert!(Template::parse("urn:isbn:1?x#y").unwrap().is_fixed());
}

#[test]
fn a_name_may_hold_escapes_and_matches_in_any_spelling() {
    let template = "x://r{?Stra%C3%9Fe,page%5bsize%5d}";
    let values = texts(&[("Stra%C3%9Fe", "a"), ("page%5bsize%5d", "2")]);
    let expanded = Template::parse(template).unwrap().expand(values.as_ref().unwrap());
    assert_eq!(expanded, "x://r?Stra%C3%9Fe=a&page%5bsize%5d=2");
    for uri in [&expanded, "x://r?page[size]=2&Straße=a", "x://r?Stra%c3%9fe=a&page%5Bsize%5D=2"] {
        assert_eq!(matched(template, uri), values, "{uri}");
    }
    assert_eq!(matched(template, "x://r?Straßen=a"), texts(&[]));
    assert_eq!(matched("x://{%C3%A9}", "x://1"), texts(&[("%C3%A9", "1")]));
}
