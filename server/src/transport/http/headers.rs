//! What MCP's request headers say, and whether they agree with the body.

use std::borrow::Cow;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use serde_json::Value;

use crate::catalog::CurrentCatalog;
use crate::protocol::names::header;
use crate::protocol::{
    Call, Failure, FailureKind, MirroredArgument, Request, Revision, TraceField,
};

/// The forms of response that a client takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Accept {
    pub(super) json: bool,
    pub(super) events: bool,
}

/// MCP's own headers. They are gathered in one pass, which costs less than looking each one up.
#[derive(Debug)]
pub(super) struct McpHeaders<'a> {
    all: &'a HeaderMap,
    pub(super) session: Option<&'a str>,
    version: Option<&'a str>,
    method: Option<&'a str>,
    name: Option<&'a str>,
    is_traced: bool,
}

impl<'a> McpHeaders<'a> {
    pub(super) fn of(all: &'a HeaderMap) -> Result<Self, Failure> {
        let mut found =
            Self { all, session: None, version: None, method: None, name: None, is_traced: false };
        for (name, value) in all {
            let field = match name.as_str() {
                header::PROTOCOL_VERSION => &mut found.version,
                header::SESSION_ID => &mut found.session,
                header::METHOD => &mut found.method,
                header::NAME => &mut found.name,
                other => {
                    found.is_traced |= other == header::TRACEPARENT;
                    continue;
                }
            };
            // A proxy that routes by one of two values must not see the server act on the other.
            let value = text(value);
            if field.replace(value).is_some_and(|earlier| earlier != value) {
                return Err(
                    FailureKind::HeaderMismatch.because(format!("The {name} header is repeated"))
                );
            }
        }
        Ok(found)
    }

    /// The revision that the version header names, if there is one.
    pub(super) fn revision(&self) -> Result<Option<Revision>, Failure> {
        let parse = |text: &str| text.parse().map_err(|_| Failure::unsupported_revision(text));
        self.version.map(parse).transpose()
    }

    pub(super) fn trace_context(&self) -> Vec<TraceField> {
        if !self.is_traced {
            return Vec::new();
        }
        let field = |name| Some(TraceField { name, value: text(self.all.get(name)?).to_owned() });
        header::TRACE_CONTEXT.into_iter().filter_map(field).collect()
    }

    /// Checks the version header of a sessionless request against its `_meta`.
    pub(super) fn check_version(&self, request: &Request) -> Result<(), Failure> {
        let in_body = match &request.meta.revision {
            Some(Ok(revision)) => revision.as_str(),
            Some(Err(unknown)) => unknown,
            None => return Ok(()),
        };
        check(header::PROTOCOL_VERSION, self.version.map(Cow::from), |sent| sent == in_body)
    }

    /// Checks the headers that repeat a sessionless request's method, target and arguments. A
    /// mismatch of the arguments is noted in the request, for dispatch to report.
    pub(super) fn check_mirrors(
        &self,
        request: &mut Request,
        catalog: &CurrentCatalog,
    ) -> Result<(), Failure> {
        check(header::METHOD, self.method.map(Cow::from), |sent| sent == request.method)?;
        if let Some(target) = request.target() {
            check(header::NAME, self.name.and_then(header::decode), |sent| sent == target)?;
        }
        if let Ok(Call::Tool { name, arguments, header_mismatch, .. }) = &mut request.call
            && let Some(tool) = catalog.get().tool(name)
        {
            let mut mirrored = tool.mirrored.iter();
            *header_mismatch =
                mirrored.try_for_each(|one| self.check_argument(one, arguments)).err();
        }
        Ok(())
    }

    fn check_argument(
        &self,
        mirrored: &MirroredArgument,
        arguments: &Value,
    ) -> Result<(), Failure> {
        let name = mirrored.header.as_str();
        let value = mirrored.value(arguments);
        if value.is_some() && !self.all.contains_key(name) {
            return check(name, None, |_| false);
        }
        for sent in self.all.get_all(name) {
            let sent = sent.to_str().ok().and_then(header::decode);
            check(name, sent, |sent| value.is_some_and(|value| is_same(sent, value)))?;
        }
        Ok(())
    }
}

/// The value as text. Raw UTF-8 is outside the specification, but its meaning is clear.
fn text(value: &HeaderValue) -> &str {
    std::str::from_utf8(value.as_bytes()).unwrap_or_default().trim_ascii()
}

fn is_same(header: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => header == text,
        Value::Bool(flag) => header.parse() == Ok(*flag),
        number => header.parse().is_ok_and(|header| number.as_f64() == Some(header)),
    }
}

/// Refuses a header that is missing, or whose value `matches` does not accept.
fn check(
    name: &str,
    header: Option<Cow<str>>,
    matches: impl FnOnce(&str) -> bool,
) -> Result<(), Failure> {
    let problem = match header {
        Some(header) if matches(&header) => return Ok(()),
        Some(_) => "does not match the body",
        None => "is missing or malformed",
    };
    Err(FailureKind::HeaderMismatch.because(format!("Header mismatch: {name} {problem}")))
}

impl Accept {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        let mut values = headers.get_all(ACCEPT).iter().peekable();
        if values.peek().is_none_or(|value| *value == "application/json, text/event-stream") {
            return Self { json: true, events: true };
        }
        let ranges = values.flat_map(|value| text(value).split(','));
        let ranges: Vec<_> = ranges.collect();
        // The most specific range that covers a type decides.
        let takes = |names: [&str; 3]| {
            let named =
                |name| ranges.iter().find(|range| media_type(range).eq_ignore_ascii_case(name));
            names.into_iter().find_map(named).is_some_and(|range| !is_refused(range))
        };
        Self {
            json: takes(["application/json", "application/*", "*/*"]),
            events: takes(["text/event-stream", "text/*", "*/*"]),
        }
    }
}

/// Refuses a body that says it is not JSON. A web page can send such a POST to any origin,
/// with no preflight.
pub(super) fn check_content_type(headers: &HeaderMap) -> Result<(), Failure> {
    let unusual = headers.get(CONTENT_TYPE).filter(|value| *value != "application/json");
    match unusual.map(|value| media_type(text(value))) {
        Some(kind) if !kind.eq_ignore_ascii_case("application/json") => {
            Err(FailureKind::UnsupportedMedia.because("Content-Type must be application/json"))
        }
        _ => Ok(()),
    }
}

fn media_type(value: &str) -> &str {
    value.split(';').next().unwrap_or_default().trim_ascii()
}

fn is_refused(range: &str) -> bool {
    let mut weights =
        range.split(';').filter_map(|parameter| parameter.trim_ascii().strip_prefix("q="));
    weights.any(|weight| weight.parse() == Ok(0.0))
}
