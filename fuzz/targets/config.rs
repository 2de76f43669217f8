//! The binary's configuration: a TOML file, a string with `${NAME}`, or a URL template with a value
//! on the next line.
//!
//! The binary has no library, so its files are compiled in. Settings that look up a host or open a
//! file are left out.

#![no_main]
#![allow(dead_code, reason = "the rest of the binary is not here to use everything")]

#[path = "../../cli/src/config/expand.rs"]
mod expand;
#[path = "../../cli/src/config/reader.rs"]
mod reader;
#[path = "../../cli/src/config/url_template.rs"]
mod url_template;
#[path = "../../cli/src/config/value.rs"]
mod value;

use std::path::Path;
use std::time::Duration;

use mcpcast::uri::Value;
use reader::{Input, Table};
use reqwest::header::{HeaderName, HeaderValue};
use url_template::UrlTemplate;
use value::Setting;

libfuzzer_sys::fuzz_target!(|text: &str| {
    check_expansion(text);
    check_url_template(text);
    if let Err(error) = read_settings(text) {
        assert!(error.place.starts_with("fuzz.toml, line "), "{error} has no line");
    }
});

fn env(name: &str) -> Option<String> {
    (name == "A").then(|| "${A}".to_owned())
}

/// Any text survives being escaped.
fn check_expansion(text: &str) {
    if let Ok(expanded) = expand::expand(text, &env) {
        assert!(expanded == text || text.contains("${"));
    }
    assert_eq!(expand::expand(&text.replace("${", "$${"), &env).as_deref(), Ok(text));
}

/// No value leads a request to another origin, or adds a fragment.
fn check_url_template(text: &str) {
    let Some((template, value)) = text.split_once('\n') else { return };
    let Ok(template) = UrlTemplate::parse(template) else { return };
    let variables = template.variables().map(|name| (name, Value::One(value.into()))).collect();
    if let Ok(url) = template.fill(&variables) {
        assert_eq!(url.origin(), template.example().unwrap().origin());
        assert_eq!(url.fragment(), None);
    }
}

/// Reads one setting of each shape.
fn read_settings(text: &str) -> reader::Result<()> {
    let mut top = Table::parse(Input { path: Path::new("fuzz.toml"), text, env: &env })?;
    top.get::<bool>("flag")?;
    top.get::<Duration>("time")?;
    top.list::<usize>("list")?;
    top.json("json")?;
    top.each("source", |mut source| {
        source.map::<HeaderName, HeaderValue>("headers")?;
        source.finish()
    })?;
    top.finish()
}
