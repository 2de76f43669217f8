use mcpcast_uri::{Router, Template};

use crate::router;

/// Checks each `(template, uri)`, with the templates registered in every rotation, both ways round.
fn assert_routes(cases: &[(&str, &str)]) {
    let mut templates: Vec<_> = cases.iter().map(|(template, _)| *template).collect();
    for _ in cases {
        templates.rotate_left(1);
        for router in [router(&templates), router(templates.iter().rev())] {
            for (template, uri) in cases {
                let (route, _) = router.find(uri).unwrap().unwrap();
                assert_eq!(route, template, "{uri}");
            }
        }
    }
}

#[test]
fn the_fixed_uri_wins_and_then_the_most_literal() {
    assert_routes(&[
        ("r://{t}/{id}", "r://teams/1"),
        ("r://users/{id}", "r://users/1"),
        ("r://users/me", "r://users/me"),
        ("r://{t}/settings", "r://users/settings"),
    ]);
}

#[test]
fn of_equally_literal_templates_the_narrower_or_earlier_wins() {
    assert_routes(&[("f://{p}", "f://a"), ("f://{+p}", "f://a/b")]);
    assert_routes(&[("r://a/{x}", "r://a/b"), ("r://{x}/b", "r://c/b")]);
}

#[test]
fn a_template_without_optional_parts_wins_where_they_are_absent() {
    assert_routes(&[("x://p", "x://p"), ("x://p{?q}", "x://p?q=1"), ("x://p{/s}", "x://p/1")]);
    assert_routes(&[("x://{a}", "x://1"), ("x://{a}{?q}", "x://1?q=1")]);
}

#[test]
fn two_of_one_shape_are_an_error_that_names_both() {
    for pair in [
        ["r://{a}", "r://{b}"],
        ["r://café", "R://caf%C3%A9"],
        ["r://p{?a}", "r://p{?b,c}"],
        ["r://{+a}{?q}{#f}", "r://{b*}{?q}{#f}"],
    ] {
        let routes = pair.map(|text| (Template::parse(text).unwrap(), ()));
        let error = Router::new(routes).unwrap_err().to_string();
        assert!(pair.iter().all(|text| error.contains(text)), "{error}");
    }
}

#[test]
fn an_empty_router_matches_nothing() {
    assert!(router::<&str>([]).find("").unwrap().is_none());
    assert!(router::<&str>([]).find("x://a").unwrap().is_none());
}

#[test]
fn each_of_many_templates_is_found() {
    let router = router((0..2000).map(|n| format!("x://{{+a}}/k{n}/{{b}}")));
    for n in 0..2000 {
        let (route, _) = router.find(&format!("x://p/q/k{n}/1")).unwrap().unwrap();
        assert_eq!(*route, format!("x://{{+a}}/k{n}/{{b}}"));
    }
}

#[test]
fn a_template_in_any_spelling_of_a_local_file_matches_them_all() {
    for template in [
        "file:///{name}",
        "file:/{name}",
        "file:{/name}",
        "file://localhost/{name}",
        "file://{host}/{name}",
    ] {
        for uri in ["file:///a", "file:/a", "file://localhost/a"] {
            let variables = crate::matched(template, uri).expect(template);
            assert_eq!(variables.joined("name").unwrap(), "a", "{template} {uri}");
        }
    }
}
