//! The node that the fault tests start, kill and restart. Its one argument is [`Settings`], as
//! JSON.

mod lossy;
mod settings;

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use mcpcast::hub::{Redis, RedisHub};
use mcpcast::{Result, Server, State, resource};
use tokio::net::TcpListener;

use crate::lossy::LossyHub;
use crate::settings::Settings;

/// A folder with a file for each resource that has changed, which holds its version.
struct Versions {
    folder: PathBuf,
    reads: AtomicU64,
}

impl Versions {
    async fn read(&self, id: u64) -> Result<String> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        let version = match std::fs::read_to_string(self.folder.join(id.to_string())) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => "0".into(),
            version => version?,
        };
        // Gives a publish the chance to overtake this read.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..20))).await;
        Ok(version)
    }
}

/// A version that is never cached. `pad` only makes the URI long.
#[resource("plain://{id}{?pad}")]
async fn plain(
    id: u64,
    pad: Option<String>,
    State(versions): State<Arc<Versions>>,
) -> Result<String> {
    drop(pad);
    versions.read(id).await
}

/// A version that stays cached until a publish says otherwise.
#[resource("cached://{id}", cache_ttl_ms = 86_400_000, cache_scope = "public")]
async fn cached(id: u64, State(versions): State<Arc<Versions>>) -> Result<String> {
    versions.read(id).await
}

/// How often this node has looked a version up.
#[resource("node://reads")]
async fn reads(State(versions): State<Arc<Versions>>) -> String {
    versions.reads.load(Ordering::Relaxed).to_string()
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn Error>> {
    let settings: Settings = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())?;
    // The test holds the other end of standard input, so the node exits when the test does.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    let mut builder = Server::builder("faults", "1.0")
        .resource(plain)
        .resource(cached)
        .resource(reads)
        .state(Arc::new(Versions { folder: settings.versions.clone(), reads: 0.into() }))
        .limits(settings.limits())
        .redis(&settings.redis)
        .publish_token("publisher");
    if settings.lossy {
        builder = builder.hub(LossyHub { inner: RedisHub::new(Redis::new(&settings.redis)?) });
    }
    builder.build().await?.serve(TcpListener::bind(settings.listen).await?).await;
    Ok(())
}
