//! What is served: `[[resource]]`, `[[folder]]` and `[[upstream]]`.

use std::path::PathBuf;
use std::time::Duration;

use mcpcast::CacheScope;
use mcpcast::uri::Template;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::reader::{Result, Table};
use super::value::{Positive, Setting, Text};
use crate::sources::Target;

const DEFAULT_UPSTREAM_TIMEOUT: Duration = Duration::from_secs(10);

/// The keys that go on any source.
#[derive(Debug, Default)]
pub struct Details {
    pub name: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub mime_type: Option<String>,
    pub cache_ttl: Option<Duration>,
    pub cache_scope: Option<CacheScope>,
    pub scopes: Vec<String>,
    pub tenants: Option<Vec<String>>,
}

impl Details {
    /// Reads the table's last keys, and finishes it.
    fn read(table: &mut Table<'_>) -> Result<Self> {
        let details = Self {
            name: table.get("name")?,
            title: table.get("title")?,
            description: table.get("description")?,
            mime_type: table.get("mime_type")?,
            cache_ttl: table.get("cache_ttl_ms")?,
            cache_scope: table.get("cache_scope")?,
            scopes: table.list("scopes")?.unwrap_or_default(),
            tenants: table.list("tenants")?,
        };
        table.finish()?;
        if !details.scopes.is_empty() || details.tenants.is_some() {
            details.forbid_sharing(table, "`scopes` or `tenants`")?;
        }
        Ok(details)
    }

    fn forbid_sharing(&self, table: &Table<'_>, cause: &str) -> Result<()> {
        if self.cache_scope == Some(CacheScope::Public) {
            let problem = format!("cannot be \"public\" with {cause}: any cache could pass it on");
            return Err(table.error("cache_scope", problem));
        }
        Ok(())
    }
}

/// One `[[resource]]`.
#[derive(Debug)]
pub struct ResourceConfig {
    pub uri: String,
    pub body: Body,
    pub details: Details,
}

/// The contents of a `[[resource]]`.
#[derive(Debug)]
pub enum Body {
    Text(String),
    Json(serde_json::Value),
    File(PathBuf),
}

impl ResourceConfig {
    pub(super) fn read(mut table: Table<'_>) -> Result<Self> {
        let uri = table.get::<FixedUri>("uri")?;
        let text = table.get("text")?.map(|Text(text)| ("text", Body::Text(text)));
        let json = table.json("json")?.map(|json| ("json", Body::Json(json)));
        let file = path(&mut table, "file", false)?.map(|path| ("file", Body::File(path)));
        let details = Details::read(&mut table)?;

        let uri = table.require("uri", uri)?.0;
        let mut bodies = [text, json, file].into_iter().flatten();
        let problem = "a [[resource]] takes exactly one of `text`, `json` and `file`";
        match (bodies.next(), bodies.next()) {
            (Some((_, body)), None) => Ok(Self { uri, body, details }),
            (_, second) => Err(table.error(second.map_or("text", |(key, _)| key), problem)),
        }
    }
}

/// One `[[folder]]`.
#[derive(Debug)]
pub struct FolderConfig {
    pub path: PathBuf,
    /// What comes before a file's path in its URI.
    pub uri: String,
    pub poll: Option<Duration>,
    pub details: Details,
}

impl FolderConfig {
    /// The folder of `mcpcast serve DIR`.
    pub fn at(path: PathBuf) -> Self {
        Self { path, uri: "file:///".into(), poll: None, details: Details::default() }
    }

    pub(super) fn read(mut table: Table<'_>) -> Result<Self> {
        let path = path(&mut table, "path", true)?;
        let uri = table.get::<FixedUri>("uri")?;
        let poll = table.get("poll_ms")?.map(|Positive(interval)| interval);
        let details = Details::read(&mut table)?;

        let plain = Self::at(table.require("path", path)?);
        let mut uri = uri.map_or(plain.uri, |uri| uri.0);
        if uri.contains(['?', '#']) {
            return Err(table.error("uri", "cannot have a query or a fragment"));
        } else if !uri.ends_with(['/', ':']) {
            uri.push('/');
        }
        Ok(Self { path: plain.path, uri, poll, details })
    }
}

/// One `[[upstream]]`.
pub struct UpstreamConfig {
    pub uri: Template,
    pub target: Target,
    pub headers: HeaderMap,
    pub subject_header: Option<HeaderName>,
    pub tenant_header: Option<HeaderName>,
    pub timeout: Duration,
    pub max_bytes: Option<usize>,
    pub details: Details,
}

impl UpstreamConfig {
    pub(super) fn read(mut table: Table<'_>) -> Result<Self> {
        let uri = table.get::<Template>("uri")?;
        let target = table.get::<Target>("url")?;
        let headers = table.map::<HeaderName, HeaderValue>("headers")?.into_iter().collect();
        let subject_header = table.get("subject_header")?;
        let tenant_header = table.get("tenant_header")?;
        let timeout =
            table.get("timeout_ms")?.map_or(DEFAULT_UPSTREAM_TIMEOUT, |Positive(time)| time);
        let max_bytes = table.get("max_bytes")?.map(|Positive(bytes)| bytes);
        let details = Details::read(&mut table)?;

        let (uri, target) = (table.require("uri", uri)?, table.require("url", target)?);
        if let Some(name) = target.variables().find(|name| uri.variables().all(|own| own != *name))
        {
            return Err(table.error("url", format!("`{{{name}}}` is not a variable of `uri`")));
        }
        let upstream = Self {
            uri,
            target,
            headers,
            subject_header,
            tenant_header,
            timeout,
            max_bytes,
            details,
        };
        if upstream.depends_on_caller() {
            upstream.details.forbid_sharing(&table, "`subject_header` or `tenant_header`")?;
        }
        Ok(upstream)
    }

    /// Whether the upstream is told who is calling.
    pub fn depends_on_caller(&self) -> bool {
        self.subject_header.is_some() || self.tenant_header.is_some()
    }
}

/// A file or directory that exists, relative to the configuration file.
fn path(table: &mut Table<'_>, key: &'static str, is_dir: bool) -> Result<Option<PathBuf>> {
    let Some(path) = table.get::<String>(key)?.map(|path| table.base().join(path)) else {
        return Ok(None);
    };
    let problem = match path.metadata() {
        Ok(found) if is_dir && !found.is_dir() => "not a directory".to_owned(),
        Ok(found) if !is_dir && !found.is_file() => "not a regular file".to_owned(),
        Ok(_) => return Ok(Some(path)),
        Err(error) => error.to_string(),
    };
    Err(table.error(key, format!("{}: {problem}", path.display())))
}

struct FixedUri(String);

impl Setting for FixedUri {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        let is_fixed = <Template as Setting>::parse(text)?.is_fixed();
        is_fixed.then(|| Self(text.into())).ok_or("only an [[upstream]] can have variables".into())
    }
}

impl Setting for Template {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        Template::parse(text).map_err(|error| error.to_string())
    }
}

impl Setting for CacheScope {
    fn parse(text: &str) -> std::result::Result<Self, String> {
        match text {
            "public" => Ok(Self::Public),
            "private" => Ok(Self::Private),
            _ => Err("must be \"public\" or \"private\"".into()),
        }
    }
}
