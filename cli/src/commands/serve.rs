//! `mcpcast serve`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use anyhow::{Context, Result};
use mcpcast::{Resource, Server};
use tokio::net::{TcpListener, TcpSocket};

use super::shutdown;
use crate::args::Serve;
use crate::config::{Config, DEFAULT_FILE, FolderConfig, Input, LogFormat, Secret};
use crate::exit::Code;
use crate::output;
use crate::sources::{Announcer, Sources};
use crate::telemetry::{Telemetry, logs};

/// No web page can make a browser send these names to another site, so they are always allowed.
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
/// The backlog is large because the clients of a stopped node all reconnect at once. The system may
/// cap it.
const BACKLOG: u32 = 8192;

/// Serves until a signal, or the end of standard input.
pub async fn run(args: Serve, json: bool) -> Result<()> {
    let mut config = load_config(&args).map_err(|error| Code::Usage.caused_by(error))?;
    if json {
        config.log_format = LogFormat::Json;
    }
    logs::init(config.log_format, config.log_level);
    if config.path.as_os_str().is_empty() && Path::new(DEFAULT_FILE).exists() {
        tracing::warn!(
            "{DEFAULT_FILE} is not in use, since a folder was named: add --config to use it"
        );
    }
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files, of which a stream needs one");
    }
    let stop = shutdown::signal()?;
    let listener = if config.stdio { None } else { Some(bind("listen", config.listen)?) };
    let metrics_listener =
        config.metrics_listen.map(|address| bind("metrics_listen", address)).transpose()?;
    // The configured port may be 0, and the banner must show the real one.
    config.metrics_listen = metrics_listener.as_ref().map(TcpListener::local_addr).transpose()?;
    let telemetry =
        Telemetry::start(metrics_listener).map_err(|error| Code::Usage.caused_by(error))?;

    let announcer = Announcer::default();
    let sources =
        Sources::open(&config, &announcer).map_err(|error| Code::Usage.caused_by(error))?;
    if sources.resources.is_empty() {
        tracing::warn!(
            "serving nothing: the configuration has no [[resource]], [[folder]] or [[upstream]]"
        );
    }
    let server = build_server(&mut config, sources.resources).await?;
    let continuity = announcer.start(server.clone(), config.redis.is_some()).await;

    let result = match listener {
        Some(listener) => {
            print_banner(&config, listener.local_addr()?, sources.file_count);
            server.serve(listener).with_shutdown(stop).await;
            Ok(())
        }
        None => tokio::select! {
            result = server.serve_stdio() => result.context("cannot serve on standard input and output"),
            () = stop => Ok(()),
        },
    };
    continuity.finish().await;
    telemetry.finish().await;
    result
}

fn load_config(args: &Serve) -> Result<Config> {
    let default = Some(Path::new(DEFAULT_FILE)).filter(|path| args.dir.is_none() && path.exists());
    let path = args.config.as_deref().or(default);
    anyhow::ensure!(
        path.is_some() || args.dir.is_some(),
        "nothing to serve: name a folder, as in `mcpcast serve docs`, or give --config FILE"
    );
    let read = |path| {
        std::fs::read_to_string(path).with_context(|| format!("cannot read {path:?} as UTF-8 text"))
    };
    let text = path.map(read).transpose()?.unwrap_or_default();
    let env = |name: &str| args.override_for(name).or_else(|| std::env::var(name).ok());
    let mut config =
        Config::read(Input { path: path.unwrap_or(Path::new("")), text: &text, env: &env })?;
    anyhow::ensure!(
        !config.is_exposed_by_accident(),
        "refusing to serve on {} with no authentication, since other machines could read everything: \
         configure a [[token]] or [jwt], or pass --anonymous",
        config.listen
    );
    config.folders.extend(args.dir.clone().map(FolderConfig::at));
    Ok(config)
}

fn bind(setting: &str, address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows the option would let another process take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address} (the setting `{setting}`)"))
}

async fn build_server(config: &mut Config, resources: Vec<Resource>) -> Result<Server> {
    let mut server = Server::builder(&config.name, env!("CARGO_PKG_VERSION"))
        .limits(config.limits.clone())
        .allowed_hosts(config.allowed_hosts.iter().map(String::as_str).chain(LOOPBACK_NAMES))
        .allowed_origins(config.allowed_origins.clone());
    for resource in resources {
        server = server.resource(resource);
    }
    if let Some(instructions) = &config.instructions {
        server = server.instructions(instructions);
    }
    if let Some(Secret(url)) = &config.redis {
        server = server.redis(url);
    }
    if let Some(prefix) = &config.prefix {
        server = server.redis_prefix(prefix);
    }
    if let Some(url) = &config.public_url {
        server = server.public_url(url.as_str());
    }
    if let Some(tokens) = &config.auth.tokens {
        server = server.authenticator(tokens.clone());
    }
    if let Some(jwt) = config.auth.jwt.take() {
        server = server.authenticator(jwt);
    }
    if let Some(Secret(token)) = &config.auth.publish_token {
        server = server.publish_token(token);
    }
    if config.auth.anonymous {
        server = server.allow_anonymous();
    }
    if config.resource_tools {
        server = server.resource_tools();
    }
    if config.console {
        server = server.console();
    }
    server.build().await.map_err(|error| Code::Usage.caused_by(error))
}

/// Says where the node can be reached. The socket already accepts connections.
fn print_banner(config: &Config, address: SocketAddr, files: usize) {
    let url = |mut address: SocketAddr, path| {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}{path}")
    };
    let endpoint = url(address, "/mcp");
    let console = config.console.then(|| url(address, "/console"));
    let metrics = config.metrics_listen.map(|address| url(address, "/metrics"));
    let hub = if config.redis.is_some() { "Redis" } else { "in memory, for this node alone" };
    let version = env!("CARGO_PKG_VERSION");
    if config.log_format == LogFormat::Json {
        return tracing::info!(version, %address, endpoint, console, metrics, files, hub, "listening");
    }
    let rows = [
        ("Endpoint", Some(endpoint)),
        ("Console", console),
        ("Metrics", metrics),
        ("Files", (files > 0).then(|| files.to_string())),
        ("Hub", Some(hub.to_owned())),
    ];
    let mut banner = format!("mcpcast {version} is listening on {address}");
    for (name, value) in rows {
        if let Some(value) = value {
            banner += &format!("\n  {name:<9}{value}");
        }
    }
    output::note(banner);
}
