//! Parses a Redis URL. No error quotes the URL, since a mistyped password may be anywhere in it.

mod address;
mod options;

use std::{borrow::Cow, fmt};

use percent_encoding::percent_decode_str;
use redis::RedisConnectionInfo;

use self::options::{Options, split_query};
pub(crate) use self::{address::Address, options::TlsFiles};
use crate::{Error, tls::Tls};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Topology {
    Single,
    Sentinel { name: String },
    Cluster,
}

/// Everything that a URL specifies.
pub(crate) struct Settings {
    pub topology: Topology,
    pub hosts: Vec<Address>,
    pub login: RedisConnectionInfo,
    pub sentinel_login: RedisConnectionInfo,
    pub tls: Option<Tls>,
    pub prefix: String,
}

impl Settings {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(unknown_scheme)?;
        let scheme = scheme.to_ascii_lowercase();
        let (transport, topology_name) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let uses_tls = match transport {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            _ => return Err(unknown_scheme()),
        };
        let (rest, query) = split_query(rest);
        // Splitting at the last `@` keeps a password with a bare `/`, `?` or `@` out of the host.
        let (user_info, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let path = path.trim_end_matches('/');

        let mut database = path;
        let mut default_port = 6379;
        let topology = match topology_name {
            "" => Topology::Single,
            "cluster" => Topology::Cluster,
            "sentinel" => {
                let (name, after_name) = path.split_once('/').unwrap_or((path, ""));
                if name.is_empty() {
                    return Err(invalid("name the primary: redis+sentinel://HOSTS/NAME"));
                }
                database = after_name;
                default_port = 26379;
                Topology::Sentinel { name: decode(name)?.into() }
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
        let hosts = hosts.split(',').map(|host| Address::parse(host.trim(), default_port));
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
            tls: options.tls(uses_tls)?,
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

pub(crate) fn check_prefix(prefix: &str) -> Result<(), Error> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    if (1..=64).contains(&prefix.len()) && prefix.chars().all(is_allowed) {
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
