//! Templates, routing and normalisation, through the public API.

mod matching;
mod normalizing;
mod parsing;
mod prefixes;
mod properties;
mod routing;

use mcpcast_uri::{Router, Template, Value, Variables};
use proptest::test_runner::{Config, RngSeed};

/// Makes a property test take the same cases on every run.
fn seeded() -> Config {
    Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(6570),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A router whose routes are the texts of their templates.
fn router<S: AsRef<str>>(templates: impl IntoIterator<Item = S>) -> Router<String> {
    let route = |text: S| (Template::parse(text.as_ref()).unwrap(), text.as_ref().to_owned());
    Router::new(templates.into_iter().map(route)).unwrap()
}

fn matched(template: &str, uri: &str) -> Option<Variables> {
    router([template]).find(uri).unwrap().map(|(_, variables)| variables)
}

fn texts(pairs: &[(&str, &str)]) -> Option<Variables> {
    Some(pairs.iter().map(|&(name, value)| (name, Value::One(value.into()))).collect())
}

fn list(name: &str, items: &[&str]) -> Option<Variables> {
    let items = items.iter().map(|&item| item.into()).collect();
    Some(Variables::from_iter([(name, Value::Many(items))]))
}
