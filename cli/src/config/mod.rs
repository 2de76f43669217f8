//! The settings of `mcpcast serve`, read and checked.
//!
//! Flags override the environment, which overrides the TOML file. Nothing here opens a source:
//! the `sources` module builds those from a [`Config`].

mod auth;
mod checked;
mod expand;
mod folder;
mod limits;
mod logging;
mod queue;
mod reader;
mod resource;
mod routes;
mod search;
mod source_options;
#[cfg(test)]
mod tests;
mod upstream;
mod url_template;
mod value;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use mcpcast::Limits;
use reqwest::Url;
use tracing::level_filters::LevelFilter;

pub use auth::Auth;
pub use checked::RedisPrefix;
use checked::{Host, Origin, PublicUrl, RedisUrl};
pub use folder::{FolderConfig, Glob};
pub use logging::LogFormat;
pub use queue::QueueLimits;
use reader::Table;
pub use reader::{ConfigError, Input};
pub use resource::{Body, ResourceConfig};
use routes::Routes;
pub use search::SearchConfig;
pub use source_options::SourceOptions;
pub use upstream::UpstreamConfig;
pub use url_template::UrlTemplate;
use value::Positive;
pub use value::{Secret, Setting};

/// The file that is read when neither a file nor a folder is named.
pub const DEFAULT_FILE: &str = "mcpcast.toml";
const DEFAULT_LISTEN: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 8080);

/// Every setting, checked. `docs/configuration.md` describes each under the same name.
pub struct Config {
    /// The file that they came from; empty if there was none.
    pub path: PathBuf,
    pub name: String,
    pub instructions: Option<String>,
    pub listen: SocketAddr,
    pub stdio: bool,
    pub redis: Option<Secret>,
    pub prefix: Option<String>,
    pub public_url: Option<Url>,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub resource_tools: bool,
    pub console: bool,
    pub poll: Option<Duration>,
    pub metrics_listen: Option<SocketAddr>,
    pub log_format: LogFormat,
    pub log_level: LevelFilter,
    pub auth: Auth,
    pub limits: Limits,
    pub search: SearchConfig,
    pub resources: Vec<ResourceConfig>,
    pub folders: Vec<FolderConfig>,
    pub upstreams: Vec<UpstreamConfig>,
}

impl Config {
    /// Reads and checks the settings, stopping at the first mistake.
    pub fn read(input: Input<'_>) -> Result<Self, ConfigError> {
        // This makes a multi-line string the same on whichever system the file was checked out.
        let text = input.text.replace("\r\n", "\n");
        let mut top = Table::parse(Input { text: &text, ..input })?;
        let mut routes = Routes::default();
        let config = Self {
            path: input.path.to_owned(),
            name: top.get("name")?.unwrap_or_else(|| "mcpcast".into()),
            instructions: top.get("instructions")?,
            listen: top.get("listen")?.unwrap_or(DEFAULT_LISTEN.into()),
            stdio: top.get("stdio")?.unwrap_or(false),
            redis: top.get("redis")?.map(|RedisUrl(url)| url),
            prefix: top.get("prefix")?.map(|RedisPrefix(prefix)| prefix),
            public_url: top.get("public_url")?.map(|PublicUrl(url)| url),
            allowed_hosts: top
                .list("allowed_hosts")?
                .into_iter()
                .flatten()
                .map(|Host(host)| host)
                .collect(),
            allowed_origins: top
                .list("allowed_origins")?
                .into_iter()
                .flatten()
                .map(|Origin(origin)| origin)
                .collect(),
            resource_tools: top.get("resource_tools")?.unwrap_or(true),
            console: top.get("console")?.unwrap_or(true),
            poll: top.get("poll_ms")?.map(|Positive(interval)| interval),
            metrics_listen: top.get("metrics_listen")?,
            log_format: top.get("log_format")?.unwrap_or_default(),
            log_level: top.get("log_level")?.unwrap_or(LevelFilter::INFO),
            auth: Auth::read(&mut top)?,
            limits: limits::read(top.table("limits")?)?,
            search: SearchConfig::read(top.table("search")?)?,
            resources: routes.read_sources(
                &mut top,
                "resource",
                ResourceConfig::read,
                |resource| resource.uri.clone(),
            )?,
            folders: routes.read_sources(
                &mut top,
                "folder",
                FolderConfig::read,
                FolderConfig::template,
            )?,
            upstreams: routes.read_sources(
                &mut top,
                "upstream",
                UpstreamConfig::read,
                |upstream| upstream.uri.to_string(),
            )?,
        };
        top.finish()?;
        routes.check()?;
        Ok(config)
    }

    /// Whether other machines could read without a token, although `anonymous` is not set.
    pub fn is_exposed_by_accident(&self) -> bool {
        let is_local = self.stdio || self.listen.ip().to_canonical().is_loopback();
        !is_local && !self.auth.anonymous && !self.auth.checks_tokens()
    }
}
