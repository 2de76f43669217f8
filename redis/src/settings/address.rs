use std::{fmt, net::Ipv6Addr};

/// The host and port of one server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Returns the address of a Cluster member that this server named. An empty `host` means this
    /// server's own.
    pub fn resolve_peer(&self, host: &str, port: u16) -> Self {
        Self { host: if host.is_empty() { &self.host } else { host }.into(), port }
    }

    /// Parses `HOST` or `HOST:PORT`, where an IPv6 address is written in brackets.
    pub(super) fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()?),
            _ => (text, default_port),
        };
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let is_valid = match bracketed {
            Some(host) => host.parse::<Ipv6Addr>().is_ok(),
            None => !host.is_empty() && host.chars().all(is_allowed),
        };
        is_valid.then(|| Self { host: bracketed.unwrap_or(host).into(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
