//! Which spellings of a URI give its handler the same values, and so are one resource.

use std::borrow::Cow;
use std::sync::Arc;

use super::CompiledCatalog;

impl CompiledCatalog {
    /// The one form of all the spellings of `uri` that a change to it reaches.
    pub(crate) fn normalize<'a>(&self, uri: &'a str) -> Cow<'a, str> {
        let with_plain_slashes = self.with_plain_slashes(uri);
        let with_usual_numbers =
            self.with_usual_numbers(with_plain_slashes.as_deref().unwrap_or(uri));
        match with_usual_numbers.or(with_plain_slashes) {
            Some(respelled) => mcpcast_uri::change_key(&respelled).into_owned().into(),
            None => mcpcast_uri::change_key(uri),
        }
    }

    /// `uri` with `/` for each `%2F`, if its handler would get the same values, as in a `{+path}`.
    fn with_plain_slashes(&self, uri: &str) -> Option<String> {
        if !uri.contains('%') {
            return None;
        }
        let plain = uri.replace("%2F", "/").replace("%2f", "/");
        if plain == uri {
            return None;
        }
        let (resource, variables) = self.router.find(uri).ok()??;
        let (plain_resource, plain_variables) = self.router.find(&plain).ok()??;
        let mut names = variables.iter().chain(plain_variables.iter()).map(|(name, _)| name);
        let is_same = Arc::ptr_eq(resource, plain_resource)
            && names.all(|name| variables.joined(name) == plain_variables.joined(name));
        is_same.then_some(plain)
    }

    /// `uri` with `7` for `007` and the like, where its handler takes the variable as a number.
    fn with_usual_numbers(&self, uri: &str) -> Option<String> {
        if !may_hold_unusual_number(uri) {
            return None;
        }
        let (resource, variables) = self.router.find(uri).ok()??;
        let template = self.parsed_templates.get(&resource.info.uri)?;
        let usual = template.expand(&resource.respell(&variables)?);
        // The usual spelling may belong to another resource, such as a fixed `users://0`.
        Arc::ptr_eq(self.resource_for(&usual)?, resource).then_some(usual)
    }
}

/// A quick test that spares most URIs a match and a parse. It looks for a leading zero, a sign, an
/// escape, a fraction or an exponent.
fn may_hold_unusual_number(uri: &str) -> bool {
    let bytes = uri.as_bytes();
    let is_digit_at = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_digit);
    bytes.iter().enumerate().any(|(index, byte)| {
        let follows_digit = index > 0 && is_digit_at(index - 1);
        match byte {
            b'0' => !follows_digit,
            b'+' | b'%' => true,
            b'.' => follows_digit || is_digit_at(index + 1),
            b'e' | b'E' => follows_digit,
            _ => false,
        }
    })
}
