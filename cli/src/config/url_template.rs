//! Builds an upstream's URL from a resource's variables.
//!
//! The values come from clients, so none may change the host, the path around it or the query.

use mcpcast::uri::{Template, Value, Variables};
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::Setting;

/// A URL template with a fixed host. It has no `Debug`, since its query may hold a key.
#[derive(Clone)]
pub struct UrlTemplate {
    /// The template, with each `/{+x}` rewritten as `{/x*}`. Both keep the slashes in a value, but
    /// only the second escapes `?` and `#`.
    template: Template,
    /// The variables that were written as `{+x}`.
    path_variables: Vec<String>,
}

/// A value would lead the request away from the path that was configured.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a variable in the path may not be empty, or be or hold a `.` or `..` segment")]
pub struct UnsafePath;

impl Setting for UrlTemplate {
    fn parse(text: &str) -> Result<Self, String> {
        // Only the first colon ends the scheme. A later `://` is in the path or beyond it.
        let scheme_end = text.find(':').filter(|&at| text[at..].starts_with("://"));
        let host_start = scheme_end.map_or(0, |at| at + "://".len());
        let host_len = text[host_start..].find(['/', '?', '#', '{']);
        let (origin, rest) = text.split_at(host_len.map_or(text.len(), |len| host_start + len));
        if rest.starts_with('{') && !rest.starts_with("{/") && !rest.starts_with("{?") {
            return Err("the scheme, host and port cannot hold a variable".into());
        }
        <Url as Setting>::parse(origin)?;
        if rest.contains('#') {
            return Err("cannot have a fragment".into());
        }
        let mut rewritten = text.to_owned();
        let mut path_variables = Vec::new();
        for after in without_query(rest).split("/{+").skip(1) {
            if let Some((name, _)) = after.split_once('}')
                && !name.contains(',')
            {
                rewritten =
                    rewritten.replacen(&format!("/{{+{name}}}"), &format!("{{/{name}*}}"), 1);
                path_variables.push(name.to_owned());
            }
        }
        if rewritten.contains("{+") {
            return Err("`{+name}` goes after a `/` in the path; elsewhere write `{name}`".into());
        }
        // The parser's message quotes the template, which may hold a key.
        let template = Template::parse(&rewritten)
            .map_err(|error| error.to_string().replace(&format!(" `{rewritten}`"), ""))?;
        let parsed = Self { template, path_variables };
        match parsed.example() {
            Ok(_) => Ok(parsed),
            Err(UnsafePath) => Err("cannot have a `.` or `..` segment".into()),
        }
    }
}

impl UrlTemplate {
    /// The template's text. Do not log it.
    pub fn as_str(&self) -> &str {
        self.template.as_str()
    }

    /// The names of its variables.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.template.variables()
    }

    /// Whether it is reached over TLS.
    pub fn is_https(&self) -> bool {
        self.template.as_str().get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"))
    }

    /// Returns the URL with a placeholder for each variable.
    pub fn example(&self) -> Result<Url, UnsafePath> {
        self.fill(&self.with_placeholders(&Variables::default()))
    }

    /// Returns the URL for these values.
    pub fn fill(&self, variables: &Variables) -> Result<Url, UnsafePath> {
        let url = self.expand(variables);
        // The path is decoded first, since many servers decode `..%2F` and then resolve it.
        let decoded = percent_decode_str(without_query(&url)).decode_utf8_lossy();
        let has_dot_segment = decoded
            .split(['/', '\\'])
            .any(|segment| matches!(segment.split(';').next(), Some("." | "..")));
        // `/orders/{id}` without an id would fetch the whole collection.
        let empty_segments =
            |url: &str| without_query(url).split('/').filter(|segment| segment.is_empty()).count();
        let complete_url = self.expand(&self.with_placeholders(variables));
        if has_dot_segment || empty_segments(&url) > empty_segments(&complete_url) {
            return Err(UnsafePath);
        }
        Url::parse(&url).map_err(|_| UnsafePath)
    }

    fn expand(&self, variables: &Variables) -> String {
        let given = variables.iter().map(|(name, value)| (name, value.clone()));
        let segments = self.path_variables.iter().map(|name| {
            let path = variables.joined(name).unwrap_or_default();
            (name.as_str(), Value::Many(path.split('/').map(String::from).collect()))
        });
        self.template.expand(&given.chain(segments).collect())
    }

    /// Returns `variables` with a placeholder for each value that is absent or empty.
    fn with_placeholders(&self, variables: &Variables) -> Variables {
        let value = |name| {
            let has_text = variables.joined(name).is_some_and(|text| !text.is_empty());
            match variables.get(name) {
                Some(value) if has_text => value.clone(),
                _ => Value::One("x".into()),
            }
        };
        self.variables().map(|name| (name, value(name))).collect()
    }
}

fn without_query(url: &str) -> &str {
    url.split_once('?').map_or(url, |(before, _)| before)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn url(template: &str, x: &str) -> Result<Url, UnsafePath> {
        UrlTemplate::parse(template)
            .unwrap()
            .fill(&[("x", Value::One(x.into()))].into_iter().collect())
    }

    #[test]
    fn values_are_escaped_for_their_place() {
        for (template, x, expected) in [
            ("http://h/o/{x}", "a/b?c#d", "http://h/o/a%2Fb%3Fc%23d"),
            ("http://h/o/{x}", "v1..v2", "http://h/o/v1..v2"),
            ("http://h/o/{+x}", "a/b?c#d%2e", "http://h/o/a/b%3Fc%23d%252e"),
            ("http://h/o?k=1&q={x}", "../&k=2", "http://h/o?k=1&q=..%2F%26k%3D2"),
            ("http://h/{+x}.json{?y}", "a;b/c", "http://h/a%3Bb/c.json"),
            ("http://h{/x}", "@evil", "http://h/%40evil"),
            ("http://h/o{?x}", "", "http://h/o?x="),
        ] {
            assert_eq!(url(template, x).unwrap().as_str(), expected);
        }
    }

    #[test]
    fn a_value_cannot_climb_or_vanish() {
        for x in [".", "..", "../admin", "a/../../b", "..\\b", "..;/b", ""] {
            assert_eq!(url("http://h/o/{x}", x), Err(UnsafePath), "{x}");
            assert_eq!(url("http://h/o/{+x}/items", x), Err(UnsafePath), "{x}");
        }
        assert_eq!(url("http://h/o/.{x}", "."), Err(UnsafePath));
        assert_eq!(url("http://h/o/{absent}", "1"), Err(UnsafePath));
        assert_eq!(url("http://h/o/{+absent}", "1"), Err(UnsafePath));
    }

    #[test]
    fn a_template_that_lets_a_value_out_is_refused_without_being_quoted() {
        for template in [
            "http://{x}/s3cret",
            "http://h{x}/s3cret",
            "http://h{.x}/s3cret",
            "http://h:80{+x}?s3cret",
            "http://h/?key=s3cret&q={+x}",
            "http://h/s3cret{+x}",
            "http://h/{x?key=s3cret",
            "file:///s3cret/{x}",
            "http:h/#s3cret://h/{x}",
            "http:{x}/s3cret://h",
        ] {
            let problem = UrlTemplate::parse(template).err().expect(template);
            assert!(!problem.contains("s3cret"), "{problem}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_value_changes_the_host_the_path_around_it_or_the_query(
            x in r"([./\\?#@:&;=\t\na é]|%2e|%2F|\.\.){0,8}",
            template in prop_oneof![Just("http://h/a/{x}/z?k=1"), Just("http://h/a/{+x}/z?k=1")],
        ) {
            if let Ok(url) = url(template, &x) {
                prop_assert_eq!((url.host_str(), url.query(), url.fragment()), (Some("h"), Some("k=1"), None));
                let path = percent_decode_str(url.path()).decode_utf8().unwrap();
                prop_assert_eq!(path, format!("/a/{x}/z"));
            }
        }
    }
}
