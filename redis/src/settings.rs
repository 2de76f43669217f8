//! The URL. Its errors never quote it, since a mistyped password may be anywhere in it.

use std::{borrow::Cow, fmt};

use percent_encoding::percent_decode_str;
use redis::RedisConnectionInfo;

use crate::{Error, tls::Tls};

/// One server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Topology {
    Single,
    Sentinel { name: String },
    Cluster,
}

/// All that a URL says.
pub(crate) struct Settings {
    pub topology: Topology,
    pub hosts: Vec<Address>,
    pub login: RedisConnectionInfo,
    pub sentinel_login: RedisConnectionInfo,
    pub tls: Option<Tls>,
    pub prefix: String,
}

/// The contents of the files that the `ca`, `cert` and `key` options name.
pub(crate) struct TlsFiles {
    pub ca: Option<Vec<u8>>,
    pub cert: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
}

impl Settings {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(unknown_scheme)?;
        let scheme = scheme.to_ascii_lowercase();
        let (transport, kind) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let tls = match transport {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            _ => return Err(unknown_scheme()),
        };
        // Splitting at the last `@` keeps a password with a bare `/`, `?` or `@` out of the host.
        let (rest, query) = split_query(rest);
        let (user_info, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let path = path.trim_end_matches('/');

        let (topology, database, port) = match kind {
            "" => (Topology::Single, path, 6379),
            "cluster" => (Topology::Cluster, path, 6379),
            "sentinel" => {
                let (name, database) = path.split_once('/').unwrap_or((path, ""));
                if name.is_empty() {
                    return Err(invalid("name the primary: redis+sentinel://HOSTS/NAME"));
                }
                (Topology::Sentinel { name: decode(name)?.into() }, database, 26379)
            }
            _ => return Err(unknown_scheme()),
        };
        let database: u32 = match database {
            "" => 0,
            number => number.parse().map_err(|_| invalid("the database must be a number"))?,
        };
        if topology == Topology::Cluster && database != 0 {
            return Err(invalid("a Cluster has only database 0"));
        }
        let hosts = hosts.split(',').map(|host| Address::parse(host.trim(), port));
        let hosts = hosts.collect::<Option<Vec<_>>>();
        let hosts = hosts.ok_or_else(|| invalid("each host must be NAME or NAME:PORT"))?;
        if topology == Topology::Single && hosts.len() > 1 {
            return Err(invalid("several hosts need redis+sentinel:// or redis+cluster://"));
        }

        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        if password.is_empty() && !user.is_empty() && !user_info.ends_with(':') {
            return Err(invalid("write the login as USER:PASSWORD@ or :PASSWORD@"));
        }
        let options = Options::parse(query)?;
        check_prefix(&options.prefix)?;
        Ok(Self {
            topology,
            hosts,
            login: login(&decode(user)?, &decode(password)?).set_db(database.into()),
            sentinel_login: login(&options.sentinel_user, &options.sentinel_password),
            tls: options.tls(tls)?,
            prefix: options.prefix,
        })
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls.is_some() { "rediss" } else { "redis" };
        let hosts = self.hosts.iter().map(Address::to_string).collect::<Vec<_>>().join(",");
        match &self.topology {
            Topology::Single => write!(f, "{scheme}://{hosts}")?,
            Topology::Sentinel { name } => write!(f, "{scheme}+sentinel://{hosts}/{name}")?,
            Topology::Cluster => write!(f, "{scheme}+cluster://{hosts}")?,
        }
        match self.login.db() {
            0 => Ok(()),
            database => write!(f, "/{database}"),
        }
    }
}

impl Address {
    /// A Cluster member that this one named. It leaves the host out to mean its own.
    pub fn resolve_peer(&self, host: &str, port: u16) -> Self {
        Self { host: if host.is_empty() { &self.host } else { host }.into(), port }
    }

    fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()?),
            _ => (text, default_port),
        };
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let legal = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let valid = match bracketed {
            Some(host) => host.parse::<std::net::Ipv6Addr>().is_ok(),
            None => !host.is_empty() && host.chars().all(legal),
        };
        valid.then(|| Self { host: bracketed.unwrap_or(host).into(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

const OPTIONS: [&str; 6] = ["prefix", "ca", "cert", "key", "sentinel_user", "sentinel_password"];

/// The query string.
struct Options {
    prefix: String,
    ca: String,
    cert: String,
    key: String,
    sentinel_user: String,
    sentinel_password: String,
}

impl Options {
    fn parse(query: &str) -> Result<Self, Error> {
        let mut values = ["mcpcast", "", "", "", "", ""].map(String::from);
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let Some(index) = OPTIONS.iter().position(|option| *option == name) else {
                return Err(invalid(format!("the URL's options are {}", OPTIONS.join(", "))));
            };
            values[index] = decode(value)?.into();
        }
        let [prefix, ca, cert, key, sentinel_user, sentinel_password] = values;
        Ok(Self { prefix, ca, cert, key, sentinel_user, sentinel_password })
    }

    fn tls(&self, enabled: bool) -> Result<Option<Tls>, Error> {
        let files = TlsFiles {
            ca: read_file("ca", &self.ca)?,
            cert: read_file("cert", &self.cert)?,
            key: read_file("key", &self.key)?,
        };
        if files.cert.is_some() != files.key.is_some() {
            return Err(invalid("`cert` and `key` go together"));
        }
        if enabled {
            return Ok(Some(Tls::new(&files)?));
        }
        if files.ca.is_some() || files.cert.is_some() {
            return Err(invalid("`ca`, `cert` and `key` need a rediss:// URL"));
        }
        Ok(None)
    }
}

/// Reads the file that an option names. An empty path means that the option was not given.
fn read_file(option: &str, path: &str) -> Result<Option<Vec<u8>>, Error> {
    if path.is_empty() {
        return Ok(None);
    }
    let contents = std::fs::read(path);
    contents.map(Some).map_err(|error| invalid(format!("cannot read the `{option}` file: {error}")))
}

/// Splits at the `?` that starts the options, as opposed to one in a password.
fn split_query(text: &str) -> (&str, &str) {
    let starts_options = |at: usize| {
        let query = &text[at + 1..];
        let name = query.split_once('=').map_or("", |(name, _)| name);
        OPTIONS.contains(&name) || !query.contains('@')
    };
    match text.match_indices('?').find(|(at, _)| starts_options(*at)) {
        Some((at, _)) => (&text[..at], &text[at + 1..]),
        None => (text, ""),
    }
}

pub(crate) fn check_prefix(prefix: &str) -> Result<(), Error> {
    let legal = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    if (1..=64).contains(&prefix.len()) && prefix.chars().all(legal) {
        return Ok(());
    }
    Err(invalid("the prefix must be 1 to 64 letters, digits or any of - _ . :"))
}

fn login(user: &str, password: &str) -> RedisConnectionInfo {
    let login = RedisConnectionInfo::default()
        .set_protocol(redis::ProtocolVersion::RESP3)
        .set_skip_set_lib_name();
    match (user, password) {
        ("", "") => login,
        ("", password) => login.set_password(password),
        (user, password) => login.set_username(user).set_password(password),
    }
}

fn decode(text: &str) -> Result<Cow<'_, str>, Error> {
    percent_decode_str(text).decode_utf8().map_err(|_| invalid("a % escape is not UTF-8"))
}

fn unknown_scheme() -> Error {
    invalid("the URL must start with redis://, rediss://, redis+sentinel:// or redis+cluster://")
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::Setting(reason.into())
}
