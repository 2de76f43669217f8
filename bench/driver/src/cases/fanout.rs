//! Publishes to listeners on HTTP/1.1. mcpcast's go through Redis; the peers' stay in memory.

use std::iter::repeat_n;

use anyhow::Result;

use crate::audience::{Audience, Entries};
use crate::case::Bound::{Above, Cheaper, Within};
use crate::case::Server::{Aiohttp, Axum, Rmcp};
use crate::case::{Case, Size};
use crate::process::Node;
use crate::trial::Trial;

pub const LISTENERS: usize = 10_000;

const DELIVERY: &str = "CPU µs per delivery";
const MEMORY: &str = "KiB per idle listener";
const CROWDS: [Size; 2] = [("among 100", 100), ("among 10,000", LISTENERS)];

pub fn cases() -> Vec<Case> {
    vec![
        one_uri("one-uri", "One publish to 10,000 listeners, and their memory", LISTENERS)
            .beside(&[Rmcp, Axum])
            .target(DELIVERY, Cheaper(2.2), Rmcp)
            .target(MEMORY, Cheaper(3.0), Rmcp)
            .target(MEMORY, Above(2.0), Axum),
        // aiohttp-tiny-mcp takes minutes over 10,000.
        one_uri("one-uri-1000", "The same with 1,000 listeners", 1_000)
            .beside(&[Rmcp, Axum, Aiohttp]),
        Case::new("burst", "16 URIs at once to 10,000 listeners", burst)
            .beside(&[Rmcp, Axum])
            .target(DELIVERY, Cheaper(10.0), Rmcp),
        Case::new("distinct", "One publish among listeners that each have their own URI", distinct)
            .beside(&[Rmcp, Axum])
            .compare("CPU µs per publish", CROWDS[1].0, Within(1.2), CROWDS[0].0),
        Case::new("latency", "From POST /publish on one node to listeners on another", latency),
    ]
}

fn one_uri(name: &'static str, about: &'static str, listeners: usize) -> Case {
    // The first listeners bear what is allocated only once.
    const FIRST: usize = 100;
    Case::new(name, about, async move |trial| {
        let node = trial.start_on_redis().await?;
        let mut audience = Audience::new(node.address).await?;
        audience.join(node.address, repeat_n(0..1, FIRST)).await?;
        let before = node.process.memory()?;
        audience.join(node.address, repeat_n(0..1, listeners - FIRST)).await?;
        let memory = (node.process.memory()? - before) / (listeners - FIRST) as f64;
        waves(&trial, &node, &mut audience, 0..1, listeners).await?;
        trial.record(MEMORY, memory);
        Ok(())
    })
}

async fn burst(trial: Trial) -> Result<()> {
    let node = trial.start_on_redis().await?;
    let mut audience = Audience::new(node.address).await?;
    audience.join(node.address, repeat_n(0..16, LISTENERS)).await?;
    waves(&trial, &node, &mut audience, 0..16, 16 * LISTENERS).await
}

/// Measures publishes of `entries`, each after the last one's `owed` deliveries have arrived.
pub async fn waves(
    trial: &Trial,
    node: &Node,
    audience: &mut Audience,
    entries: Entries,
    owed: usize,
) -> Result<()> {
    let wave = async || audience.publish(entries.clone(), owed).await.map(drop);
    let mut usage = trial.repeat(&node.process, wave).await?;
    // Redis does nothing per delivery.
    usage.redis_cpu = None;
    trial.record_cpu(&usage, "delivery", owed);
    trial.record("ms until all are told", usage.millis_each());
    Ok(())
}

async fn distinct(trial: Trial) -> Result<()> {
    for (variant, listeners) in CROWDS {
        let (trial, node) = (trial.variant(variant), trial.start_on_redis().await?);
        let mut audience = Audience::new(node.address).await?;
        audience.join(node.address, (0..listeners).map(|id| id..id + 1)).await?;
        let mut ids = fastrand::Rng::with_seed(7);
        let publish = async || {
            let id = ids.usize(..listeners);
            audience.publish(id..id + 1, 1).await.map(drop)
        };
        trial.record_cpu(&trial.repeat(&node.process, publish).await?, "publish", 1);
    }
    Ok(())
}

/// Both nodes share the server's core.
async fn latency(trial: Trial) -> Result<()> {
    for (variant, listeners) in [("1 listener", 1), ("1,000 listeners", 1_000)] {
        let (near, far) = (trial.start_on_redis().await?, trial.start_on_redis().await?);
        let (trial, mut delays) = (trial.variant(variant), Vec::new());
        let mut audience = Audience::new(near.address).await?;
        audience.join(far.address, repeat_n(0..1, listeners)).await?;
        let publish =
            async || audience.publish(0..1, listeners).await.map(|heard| delays.extend(heard));
        trial.repeat(&far.process, publish).await?;
        delays.sort_unstable();
        for percentile in [50, 99] {
            let delay = delays[delays.len() * percentile / 100];
            trial.record(&format!("p{percentile} ms"), delay.as_secs_f64() * 1e3);
        }
    }
    Ok(())
}
