//! The settings that decide who gets in over HTTP, and the `Host` and `Origin` checks.

use http::request::Parts;
use http::{Uri, header};

use crate::auth::{Authenticator, PUBLISH_SCOPE, Secret};
use crate::catalog::BuildError;
use crate::protocol::names::MCP_PATH;
use crate::protocol::{Failure, FailureKind};

pub(crate) struct Policy {
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    /// Once it has been checked, this is the URL of the MCP endpoint.
    pub(crate) public_url: Option<String>,
    pub(crate) authenticators: Vec<Box<dyn Authenticator>>,
    /// Whether a request without a token is served although there are authenticators.
    pub(crate) anonymous: bool,
    pub(crate) publish_token: Option<Secret>,
    #[cfg(feature = "console")]
    pub(crate) console: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            hosts: ["localhost", "127.0.0.1", "[::1]"].map(String::from).into(),
            origins: Vec::new(),
            public_url: None,
            authenticators: Vec::new(),
            anonymous: false,
            publish_token: None,
            #[cfg(feature = "console")]
            console: false,
        }
    }
}

impl Policy {
    /// Refuses settings that could match nothing, and brings the rest into the form of requests.
    pub(crate) fn checked(mut self) -> Result<Self, BuildError> {
        self.anonymous &= !self.authenticators.is_empty();
        if self.publish_token == Some(Secret::new("")) {
            return Err(BuildError::invalid("publish_token", "it cannot be empty"));
        }
        for host in &mut self.hosts {
            if host.contains('/') || (host.contains('*') && host != "*") {
                let reason = format!("{host:?} must be a name such as mcp.example.com, or *");
                return Err(BuildError::invalid("allowed_hosts", reason));
            }
            *host = host_name(host).to_owned();
        }
        for origin in self.origins.iter_mut().filter(|origin| *origin != "*") {
            *origin = origin_of(&absolute("allowed_origins", origin)?);
        }
        if let Some(text) = &self.public_url {
            let url = absolute("public_url", text)?;
            let path = Some(url.path().trim_end_matches('/')).filter(|path| !path.is_empty());
            self.hosts.extend(url.host().map(str::to_owned));
            self.origins.push(origin_of(&url));
            self.public_url = Some(origin_of(&url) + path.unwrap_or(MCP_PATH));
        }
        Ok(self)
    }

    pub(super) fn has_publishers(&self) -> bool {
        self.publish_token.is_some()
            || self
                .authenticators
                .iter()
                .any(|authenticator| authenticator.may_grant(PUBLISH_SCOPE))
    }

    /// These two checks together keep a web page from reaching the server through its visitor's
    /// browser, even by rebinding its own name to the server's address.
    pub(super) fn check_host_and_origin(&self, head: &Parts) -> Result<(), Failure> {
        let is_listed = |all: &[String], value: &str| {
            all.iter().any(|one| one == "*" || one.eq_ignore_ascii_case(value))
        };
        let authority = authority(head);
        let name = host_name(authority);
        if !is_listed(&self.hosts, name) {
            let reason = format!("The host {name:.200?} is not allowed: add it to `allowed_hosts`");
            return Err(FailureKind::Forbidden.because(reason));
        }
        let Some(origin) = head.headers.get(header::ORIGIN) else { return Ok(()) };
        let origin = origin.to_str().unwrap_or_default();
        let is_own =
            origin.split_once("://").is_some_and(|(_, host)| host.eq_ignore_ascii_case(authority));
        if is_own || is_listed(&self.origins, origin) {
            return Ok(());
        }
        let reason =
            format!("The origin {origin:.200?} is not allowed: add it to `allowed_origins`");
        Err(FailureKind::Forbidden.because(reason))
    }
}

/// The host and port that the client asked for.
pub(super) fn authority(head: &Parts) -> &str {
    let host = || head.headers.get(header::HOST)?.to_str().ok();
    head.uri.authority().map(|authority| authority.as_str()).or_else(host).unwrap_or_default()
}

fn host_name(authority: &str) -> &str {
    authority
        .trim_end_matches(|last: char| last.is_ascii_digit())
        .strip_suffix(':')
        .unwrap_or(authority)
}

fn absolute(setting: &str, text: &str) -> Result<Uri, BuildError> {
    let url =
        text.parse().ok().filter(|url: &Uri| url.scheme().is_some() && !text.contains(['*', '@']));
    // A login may be a secret, so only what follows it is quoted.
    let shown = text.rsplit('@').next().unwrap_or_default();
    url.ok_or_else(|| {
        BuildError::invalid(setting, format!("{shown:?} must be a URL such as https://example.com"))
    })
}

/// The origin as a browser writes it: in lower case, and without its scheme's own port.
fn origin_of(url: &Uri) -> String {
    let (scheme, host) = (url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default());
    match (scheme, url.port_u16()) {
        (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    }
    .to_ascii_lowercase()
}
