//! The command line.
#![allow(clippy::doc_markdown, reason = "the comments are the text of --help")]

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use mcpcast::Revision;
use reqwest::Url;
use serde_json::Value;

use crate::config::{Secret, Setting};

const EXIT_CODES: &str = "\
Exit codes:
  0  success
  1  any other failure
  2  a mistake in the arguments or the configuration
  3  no such resource
  4  the token is missing, wrong or not allowed to do that
  5  the server or Redis is unreachable, overloaded or not ready: try again";

/// Serve folders and HTTP APIs as live MCP resources.
#[derive(Debug, Parser)]
#[command(name = "mcpcast", version, after_help = format!("\
Examples:
  mcpcast serve docs
  mcpcast list http://127.0.0.1:8080/mcp
  mcpcast watch http://127.0.0.1:8080/mcp file:///README.md

{EXIT_CODES}"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Write JSON for scripts: one object a line
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a node
    #[command(after_help = "\
Each setting is also MCPCAST_<NAME> in the environment. Flags beat the environment, which beats the file.

Examples:
  mcpcast serve docs                            docs/a/b.md is file:///a/b.md
  mcpcast serve docs --redis redis://127.0.0.1  one node of several
  mcpcast serve --config mcpcast.toml
  mcpcast serve docs --stdio")]
    Serve(Serve),
    /// List the resources of any MCP server
    #[command(after_help = "\
Examples:
  mcpcast list http://127.0.0.1:8080/mcp
  mcpcast list http://127.0.0.1:8080/mcp --templates --json")]
    List {
        #[command(flatten)]
        server: Remote,
        /// List the URI templates instead
        #[arg(long)]
        templates: bool,
    },
    /// Write a resource's contents to standard output, with blobs decoded
    #[command(after_help = "\
Examples:
  mcpcast read http://127.0.0.1:8080/mcp config://app
  mcpcast read http://127.0.0.1:8080/mcp file:///logo.png > logo.png")]
    Read {
        #[command(flatten)]
        server: Remote,
        /// The resource
        uri: String,
    },
    /// Write a line for each change, reconnecting when needed
    #[command(after_help = "\
Examples:
  mcpcast watch http://127.0.0.1:8080/mcp config://app orders://42
  mcpcast watch http://127.0.0.1:8080/mcp --list-changed --json")]
    Watch {
        #[command(flatten)]
        server: Remote,
        #[command(flatten)]
        changes: Changes,
    },
    /// Search a server's resources, as an agent would
    #[command(after_help = "\
Examples:
  mcpcast search http://127.0.0.1:8080/mcp 'how do I roll back a deploy?'
  mcpcast search http://127.0.0.1:8080/mcp timeout --under file:///guides/ --limit 3")]
    Search(Search),
    /// Call a tool of any MCP server, and write its result
    #[command(after_help = r#"Examples:
  mcpcast call http://127.0.0.1:8080/mcp list_resources
  mcpcast call http://127.0.0.1:8080/mcp read_resource '{"uri": "file:///app.log", "offset": -20}'"#)]
    Call(Call),
    /// Tell every subscriber, on every node, that resources changed
    #[command(after_help = "\
Examples:
  mcpcast publish config://app --redis redis://127.0.0.1
  mcpcast publish --prefix orders:// --redis redis://127.0.0.1
  mcpcast publish orders://42 --tenant acme --url http://127.0.0.1:8080 --token \"$PUBLISH_TOKEN\"")]
    Publish(Publish),
    /// Exit with 0 if a node is ready; for containers that have no curl
    #[command(after_help = "Example:\n  HEALTHCHECK CMD [\"mcpcast\", \"health\"]")]
    Health {
        /// The node
        #[arg(default_value = "http://127.0.0.1:8080", value_parser = url)]
        url: Url,
    },
    /// Write a completion script for a shell
    #[command(after_help = "Example:\n  source <(mcpcast completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub struct Serve {
    /// A folder to serve under file:///
    #[arg(env = "MCPCAST_DIR")]
    pub dir: Option<PathBuf>,
    /// The configuration file [default without DIR: mcpcast.toml]
    #[arg(long, short, value_name = "FILE", env = "MCPCAST_CONFIG")]
    pub config: Option<PathBuf>,
    /// The address to serve on; port 0 picks a free one [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", value_parser = SocketAddr::parse)]
    pub listen: Option<SocketAddr>,
    /// The Redis that joins nodes into one server [default: none, one node]
    #[arg(long, value_name = "URL", value_parser = Secret::parse)]
    pub redis: Option<Secret>,
    /// Serve callers that have no token, even on an address that other machines reach
    #[arg(long)]
    pub anonymous: bool,
    /// Speak on standard input and output instead of HTTP
    #[arg(long)]
    pub stdio: bool,
    /// Scan folders at this interval, for volumes that give no change events
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    pub poll_ms: Option<u32>,
    /// Serve Prometheus metrics at /metrics on this address
    #[arg(long, value_name = "ADDR", value_parser = SocketAddr::parse)]
    pub metrics_listen: Option<SocketAddr>,
}

impl Serve {
    /// Returns the value of the flag that overrides this environment variable, if it was given.
    pub fn override_for(&self, variable: &str) -> Option<String> {
        match variable.strip_prefix("MCPCAST_")? {
            "LISTEN" => self.listen.map(|address| address.to_string()),
            "REDIS" => self.redis.clone().map(|Secret(url)| url),
            "ANONYMOUS" => self.anonymous.then(|| "true".into()),
            "STDIO" => self.stdio.then(|| "true".into()),
            "POLL_MS" => self.poll_ms.map(|ms| ms.to_string()),
            "METRICS_LISTEN" => self.metrics_listen.map(|address| address.to_string()),
            _ => None,
        }
    }
}

/// An MCP server to be a client of.
#[derive(Debug, Args)]
pub struct Remote {
    /// The server's endpoint; one with no path means /mcp
    #[arg(value_parser = endpoint)]
    pub url: String,
    /// A header to send with every request; may be repeated
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE", value_parser = Secret::parse)]
    pub headers: Vec<Secret>,
    /// A bearer token [env: MCPCAST_TOKEN]
    #[arg(long, value_parser = Secret::parse)]
    pub token: Option<Secret>,
    /// Speak this revision, such as 2025-11-25 [default: the newest that both know]
    #[arg(long, value_name = "REVISION")]
    pub protocol: Option<Revision>,
}

#[derive(Debug, Args)]
pub struct Changes {
    /// The resources
    #[arg(value_name = "URI", required_unless_present = "list_changed")]
    pub uris: Vec<String>,
    /// The list of resources too
    #[arg(long)]
    pub list_changed: bool,
}

#[derive(Debug, Args)]
pub struct Search {
    #[command(flatten)]
    pub server: Remote,
    /// Words, or a plain question
    pub query: String,
    /// Search only the resources under this URI
    #[arg(long, value_name = "URI")]
    pub under: Option<String>,
    /// The most results to write [default: the server's choice]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

#[derive(Debug, Args)]
pub struct Call {
    #[command(flatten)]
    pub server: Remote,
    /// The tool's name
    pub tool: String,
    /// The tool's arguments, as a JSON object
    #[arg(value_name = "JSON", default_value = "{}", value_parser = json_object)]
    pub arguments: Value,
    /// Give up after this long [default: wait for as long as the tool runs]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: Option<u64>,
}

#[derive(Debug, Args)]
pub struct Publish {
    /// The resources
    #[arg(value_name = "URI", required_unless_present_any = ["list_changed", "prefixes"])]
    pub uris: Vec<String>,
    /// Every resource whose URI starts with this; may be repeated
    #[arg(long = "prefix", value_name = "PREFIX")]
    pub prefixes: Vec<String>,
    /// The list of resources too
    #[arg(long)]
    pub list_changed: bool,
    /// Publish straight to the nodes' Redis [env: MCPCAST_REDIS]
    #[arg(long, value_name = "URL", value_parser = Secret::parse, conflicts_with = "url")]
    pub redis: Option<Secret>,
    /// The nodes' prefix in Redis [env: MCPCAST_PREFIX] [default: mcpcast]
    #[arg(long, value_name = "NAME", conflicts_with = "url")]
    pub redis_prefix: Option<String>,
    /// Publish through this node, or its balancer
    #[arg(long, value_parser = url)]
    pub url: Option<Url>,
    /// The bearer token for --url [env: MCPCAST_PUBLISH_TOKEN, MCPCAST_TOKEN]
    #[arg(long, value_parser = Secret::parse)]
    pub token: Option<Secret>,
    /// Tell only this tenant
    #[arg(long, value_parser = <String as Setting>::parse)]
    pub tenant: Option<String>,
    /// Tell only this subject, in the tenant if one is given
    #[arg(long, value_parser = <String as Setting>::parse)]
    pub subject: Option<String>,
}

/// Reads a setting from the environment, for when its flag is absent. An empty or invalid value
/// counts as absent too.
pub fn from_env<T: Setting>(variable: &str) -> Option<T> {
    T::parse(&std::env::var(variable).ok()?).ok()
}

fn json_object(text: &str) -> Result<Value, String> {
    let expected = r#"expected a JSON object, such as '{"uri": "file:///a.md"}'"#;
    match serde_json::from_str(text) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(expected.to_owned()),
        Err(error) => Err(format!("{expected}: {error}")),
    }
}

/// Parses a URL. With no scheme, as in `127.0.0.1:8080`, it means `http://`.
fn url(text: &str) -> Result<Url, String> {
    Setting::parse(&with_scheme(text))
}

/// Checks a URL but keeps its text, since parsing would turn no path into the path `/`.
fn endpoint(text: &str) -> Result<String, String> {
    url(text).map(|_| with_scheme(text))
}

fn with_scheme(text: &str) -> String {
    if text.contains("://") { text.to_owned() } else { format!("http://{text}") }
}
