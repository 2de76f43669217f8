//! The options in a Redis URL's query string.

use super::{decode, invalid};
use crate::{Error, tls::Tls};

const OPTIONS: [&str; 6] = ["prefix", "ca", "cert", "key", "sentinel_user", "sentinel_password"];

/// The value of each option. One that was not given is empty, except for `prefix`.
#[derive(Default)]
pub(super) struct Options {
    pub prefix: String,
    ca: String,
    cert: String,
    key: String,
    pub sentinel_user: String,
    pub sentinel_password: String,
}

/// The contents of the files that the `ca`, `cert` and `key` options name.
pub(crate) struct TlsFiles {
    pub ca: Option<Vec<u8>>,
    pub cert: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
}

impl Options {
    pub fn parse(query: &str) -> Result<Self, Error> {
        let mut options = Self { prefix: "mcpcast".into(), ..Self::default() };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let field = match name {
                "prefix" => &mut options.prefix,
                "ca" => &mut options.ca,
                "cert" => &mut options.cert,
                "key" => &mut options.key,
                "sentinel_user" => &mut options.sentinel_user,
                "sentinel_password" => &mut options.sentinel_password,
                _ => return Err(invalid(format!("the URL's options are {}", OPTIONS.join(", ")))),
            };
            *field = decode(value)?.into();
        }
        Ok(options)
    }

    /// Reads the certificate files, and makes the TLS configuration if the URL's scheme asks for
    /// one.
    pub fn tls(&self, enabled: bool) -> Result<Option<Tls>, Error> {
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
pub(super) fn split_query(text: &str) -> (&str, &str) {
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
