use iri_string::spec::UriSpec;
use iri_string::template::UriTemplateStr;
use iri_string::template::simple_context::{SimpleContext, Value as IriStringValue};
use mcpcast_uri::{Router, Template, Value, Variables, canonical, change_key};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{matched, router, seeded};

const AWKWARD_TEXT: &str = "[ab2F %/?#&=;,+@:é日~]{1,6}";
const AWKWARD_URI: &str =
    "[xX]://(a|2|F|é| |%|/|\\?|#|&|=|@|\\.|%2[fF]|%32|%46|%c3|%A9|%40|%25){0,8}";

/// Templates whose every expansion can be matched in only one way, each with the names of its
/// optional variables. The variable `l` is a list.
const TEMPLATES: &[(&str, &str)] = &[
    ("x://{a}/{b}.json", ""),
    ("x://{a,b}", "b"),
    ("x://{a}{/b}", "b"),
    ("x://{a}{/l*}{?b}", "lb"),
    ("x://{a}{;b,l*}/z", "lb"),
    ("x://r{.l*}/{a}{#b}", "lb"),
    ("x://{l*}", ""),
    ("x://r{?a,l*}{&b}", "abl"),
    ("x://r?k={a}{&b,l*}", "bl"),
    ("x://{+a}", ""),
    ("x://{+a,b}", "b"),
    ("x://{+a}/meta{?l*}{#b}", "lb"),
];

fn template_with_values() -> impl Strategy<Value = (Template, Variables)> {
    let values = (AWKWARD_TEXT, AWKWARD_TEXT, vec(AWKWARD_TEXT, 1..4));
    (select(TEMPLATES), values, "[abl]{0,3}").prop_map(|((text, optional), (a, b, l), absent)| {
        let template = Template::parse(text).unwrap();
        let variables = [("a", Value::One(a)), ("b", Value::One(b)), ("l", Value::Many(l))]
            .into_iter()
            .filter(|(name, _)| template.variables().any(|used| used == *name))
            .filter(|(name, _)| !(optional.contains(name) && absent.contains(name)))
            .collect();
        (template, variables)
    })
}

fn expand_with_iri_string(template: &Template, variables: &Variables) -> String {
    let mut context = SimpleContext::new();
    for (name, value) in variables.iter() {
        match value {
            Value::One(text) => context.insert(name, text.as_str()),
            Value::Many(items) => context.insert(name, IriStringValue::List(items.clone())),
        };
    }
    let template = UriTemplateStr::new(template.as_str()).unwrap();
    template.expand::<UriSpec, _>(&context).unwrap().to_string()
}

/// Generates a template in shorthand: `*` is a simple variable, `+` a reserved one, and the rest
/// literal.
fn shorthand() -> impl Strategy<Value = String> {
    "[a/-]{0,2}([*+][a/-]{1,2}){0,3}[*+]?"
}

fn template_of(shorthand: &str) -> String {
    let spell = |(at, symbol)| match symbol {
        '*' => format!("{{v{at}}}"),
        '+' => format!("{{+v{at}}}"),
        literal => literal.to_string(),
    };
    format!("x:{}", shorthand.char_indices().map(spell).collect::<String>())
}

/// Matches by plain backtracking, trying the longest value first.
fn naive_match(shorthand: &str, at: usize, uri: &str) -> Option<Vec<(String, Value)>> {
    match shorthand[at..].chars().next() {
        None => uri.is_empty().then(Vec::new),
        Some(symbol @ ('*' | '+')) => (1..=uri.len()).rev().find_map(|end| {
            let value = Some(&uri[..end]).filter(|value| symbol == '+' || !value.contains('/'))?;
            let mut values = naive_match(shorthand, at + 1, &uri[end..])?;
            values.push((format!("v{at}"), Value::One(value.into())));
            Some(values)
        }),
        Some(literal) => naive_match(shorthand, at + 1, uri.strip_prefix(literal)?),
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_expansion_matches_back((template, variables) in template_with_values()) {
        let uri = template.expand(&variables);
        prop_assert_eq!(canonical(&uri), uri.as_str());
        prop_assert_eq!(matched(template.as_str(), &uri), Some(variables), "{}", uri);
    }

    #[test]
    fn another_expander_agrees((template, variables) in template_with_values()) {
        // `Template::expand` departs from RFC 6570 for these two operators.
        if !template.as_str().contains(['+', '#']) {
            let theirs = expand_with_iri_string(&template, &variables);
            prop_assert_eq!(matched(template.as_str(), &theirs), Some(variables.clone()));
            prop_assert_eq!(template.expand(&variables), theirs.replacen("r&", "r?", 1));
        }
    }

    #[test]
    fn the_router_agrees_with_a_naive_matcher(
        shorthands in proptest::collection::btree_set(shorthand(), 1..12),
        paths in vec("[a/-]{0,10}", 20),
    ) {
        let routes: Vec<_> = (shorthands.iter())
            .filter_map(|text| Some((Template::parse(&template_of(text)).ok()?, text)))
            .collect();
        let forwards = Router::new(routes.clone()).unwrap();
        let backwards = Router::new(routes.iter().cloned().rev()).unwrap();
        let literals = |text: &str| text.matches(['a', '/', '-']).count();
        for path in paths {
            let uri = format!("x:{path}");
            let found = forwards.find(&uri).unwrap();
            prop_assert_eq!(&found, &backwards.find(&uri).unwrap());
            let fitting = routes.iter().filter(|(_, text)| naive_match(text, 0, &path).is_some());
            let best = fitting.map(|(_, text)| literals(text)).max();
            prop_assert_eq!(found.as_ref().map(|(text, _)| literals(text)), best);
            if let Some((text, variables)) = found {
                let expected = naive_match(text, 0, &path).map(Variables::from_iter);
                prop_assert_eq!(Some(variables), expected);
            }
        }
    }

    #[test]
    fn a_canonical_form_is_final_and_keeps_the_meaning(uri in AWKWARD_URI) {
        let form = canonical(&uri);
        prop_assert!(form.is_ascii());
        prop_assert_eq!(canonical(&form), &*form);
        let decoded = |uri: &str| percent_encoding::percent_decode_str(&uri[1..]).collect::<Vec<_>>();
        prop_assert_eq!(decoded(&form), decoded(&uri));
        let router = router(["x://{a}", "x://{a}2{b}", "x://é{/l*}{?a}", "x://{+a}{.b}{#c}"]);
        prop_assert_eq!(router.find(&form), router.find(&uri));
    }

    #[test]
    fn a_change_key_is_final_and_coarser_than_the_canonical_form(uri in AWKWARD_URI) {
        let key = change_key(&uri);
        let form = canonical(&uri);
        prop_assert_eq!(change_key(&form), &*key);
        prop_assert_eq!(change_key(&key), &*key);
    }

    #[test]
    fn whatever_parses_can_be_routed(
        text in "x:(a|é|/|\\?|#|%|\\{[+#./;?&]?[a-h]\\*?(,[i-k])?\\}|\\{|\\}){0,6}",
        value in AWKWARD_TEXT,
    ) {
        if let Ok(template) = Template::parse(&text) {
            let variables = template.variables().map(|name| (name, Value::One(value.clone())));
            let uri = template.expand(&variables.collect());
            prop_assert!(matched(&text, &uri).is_some(), "{}", uri);
        }
    }
}
