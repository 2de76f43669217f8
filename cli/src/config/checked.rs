//! Settings that the library would refuse. They are checked here too, where their line is known.

use axum::http::Uri;
use mcpcast::hub::Redis;
use reqwest::Url;

use super::{Secret, Setting};

/// An item of `allowed_hosts`.
pub struct Host(pub String);

impl Setting for Host {
    fn parse(text: &str) -> Result<Self, String> {
        if text != "*" && text.contains(['/', '*']) {
            return Err("each must be a name such as mcp.example.com, or *".into());
        }
        String::parse(text).map(Self)
    }
}

/// An item of `allowed_origins`.
pub struct Origin(pub String);

impl Setting for Origin {
    fn parse(text: &str) -> Result<Self, String> {
        if text != "*" && !is_plain_url(text) {
            return Err("each must be a URL such as https://example.com, or *".into());
        }
        Ok(Self(text.into()))
    }
}

/// The value of `public_url`.
pub struct PublicUrl(pub Url);

impl Setting for PublicUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let url = <Url as Setting>::parse(text)?;
        if !is_plain_url(url.as_str()) {
            return Err("must be a URL such as https://example.com, with no login or *".into());
        }
        Ok(Self(url))
    }
}

/// An OAuth scope that a source requires.
pub struct Scope(pub String);

impl Setting for Scope {
    fn parse(text: &str) -> Result<Self, String> {
        if !text.bytes().all(|byte| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\')) {
            return Err("each must be visible ASCII, with no space or quote".into());
        }
        String::parse(text).map(Self)
    }
}

/// The value of `redis`.
pub struct RedisUrl(pub Secret);

impl Setting for RedisUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let url = Secret::parse(text)?;
        Redis::new(&url.0).map_err(|error| error.to_string())?;
        Ok(Self(url))
    }
}

/// The value of `prefix`, which starts every key in Redis.
pub struct RedisPrefix(pub String);

impl Setting for RedisPrefix {
    fn parse(text: &str) -> Result<Self, String> {
        // This makes no connection.
        let checked = Redis::new("redis://localhost").and_then(|redis| redis.with_prefix(text));
        checked.map(|_| Self(text.into())).map_err(|error| error.to_string())
    }
}

/// Whether `text` is an absolute URL with no login and no wildcard.
fn is_plain_url(text: &str) -> bool {
    !text.contains(['*', '@']) && text.parse().is_ok_and(|url: Uri| url.scheme().is_some())
}
