//! The types that a setting can have.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use mcpcast::CacheScope;
use mcpcast::uri::Template;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

/// A value that is written the same way in the file, the environment and a flag.
pub trait Setting: Sized {
    /// Parses `text`. An error says what is wrong without quoting the text, which may be a secret.
    fn parse(text: &str) -> Result<Self, String>;
}

impl Setting for String {
    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() { Err("must not be empty".into()) } else { Ok(text.into()) }
    }
}

/// Text that may be empty.
#[derive(Debug)]
pub struct Text(pub String);

impl Setting for Text {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(pub String);

impl Setting for Secret {
    /// Trims the text, since a secret that was read from a file often ends in a newline.
    fn parse(text: &str) -> Result<Self, String> {
        String::parse(text.trim()).map(Self)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl Setting for bool {
    fn parse(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "true" | "1" | "yes" | "on" => Ok(true),
            "false" | "0" | "no" | "off" => Ok(false),
            _ => Err("must be true or false".into()),
        }
    }
}

impl Setting for usize {
    fn parse(text: &str) -> Result<Self, String> {
        text.trim()
            .replace('_', "")
            .parse()
            .map_err(|_| "must be a whole number, with no unit".into())
    }
}

impl Setting for Duration {
    /// Parses milliseconds. The upper bound keeps a deadline from overflowing the clock.
    fn parse(text: &str) -> Result<Self, String> {
        const TEN_YEARS_MS: u64 = 10 * 365 * 24 * 60 * 60 * 1000;
        let ms = usize::parse(text).ok().map(|ms| ms as u64).filter(|ms| *ms <= TEN_YEARS_MS);
        ms.map(Self::from_millis).ok_or_else(|| {
            "must be a whole number of milliseconds, up to ten years, with no unit".into()
        })
    }
}

/// A number or a duration that is not zero.
#[derive(Debug)]
pub struct Positive<T>(pub T);

impl<T: Setting + Default + PartialEq> Setting for Positive<T> {
    fn parse(text: &str) -> Result<Self, String> {
        let value = T::parse(text)?;
        if value == T::default() { Err("must be more than 0".into()) } else { Ok(Self(value)) }
    }
}

impl Setting for SocketAddr {
    /// If a name has several addresses, takes an IPv4 one, as most clients do for `localhost`.
    fn parse(text: &str) -> Result<Self, String> {
        let address =
            text.trim().to_socket_addrs().ok().and_then(|all| all.min_by_key(Self::is_ipv6));
        address.ok_or_else(|| "must be an address and a port, such as 127.0.0.1:8080".into())
    }
}

impl Setting for Url {
    fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| "must be a URL that begins with http:// or https://".into())
    }
}

impl Setting for HeaderName {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "is not a valid header name".into())
    }
}

impl Setting for HeaderValue {
    fn parse(text: &str) -> Result<Self, String> {
        let mut value: Self = text.trim().parse().map_err(|_| "is not a valid header value")?;
        value.set_sensitive(true);
        Ok(value)
    }
}

/// A URI with no variables.
#[derive(Debug)]
pub struct FixedUri(pub String);

impl Setting for FixedUri {
    fn parse(text: &str) -> Result<Self, String> {
        if <Template as Setting>::parse(text)?.is_fixed() {
            Ok(Self(text.into()))
        } else {
            Err("only an [[upstream]] can have variables".into())
        }
    }
}

impl Setting for Template {
    fn parse(text: &str) -> Result<Self, String> {
        Template::parse(text).map_err(|error| error.to_string())
    }
}

impl Setting for CacheScope {
    fn parse(text: &str) -> Result<Self, String> {
        match text {
            "public" => Ok(Self::Public),
            "private" => Ok(Self::Private),
            _ => Err("must be \"public\" or \"private\"".into()),
        }
    }
}
