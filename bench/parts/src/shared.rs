//! Measures the hub and the session store, which nodes share through Redis.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bench_common::{cpu_time, micros_each};
use mcpcast_hub::{Hub, MemoryHub, Notification, RedisHub, Start, Topic};
use mcpcast_session::{RedisSessionStore, Session, SessionId, SessionStore};
use tokio::task::JoinSet;

const CALLERS: usize = 32;

/// The baseline: the simplest script that numbers, logs and publishes one message.
const BASELINE_SCRIPT: &str = "
    local sequence = redis.call('INCR', KEYS[1])
    redis.call('XADD', KEYS[2], 'MAXLEN', '~', 10000, '*', 'message', ARGV[1])
    redis.call('PUBLISH', 'baseline', ARGV[1])
    return sequence";

pub struct Settings {
    pub duration: Duration,
    pub redis_url: String,
    pub redis_pid: u32,
}

pub async fn publish(settings: &Settings) -> Result<()> {
    let hub = RedisHub::connect(&settings.redis_url).await?;
    let redis = redis::Client::open(settings.redis_url.as_str())?;
    let tcp = redis::io::tcp::TcpSettings::default().set_nodelay(true);
    let redis = redis::Client::open(redis.get_connection_info().clone().set_tcp_settings(tcp))?;
    let mut connection = redis.get_multiplexed_async_connection().await?;
    let script: String =
        redis::cmd("SCRIPT").arg("LOAD").arg(BASELINE_SCRIPT).query_async(&mut connection).await?;
    let notification = || Notification::resource_updated("notebook://entries/42");

    for callers in [1, 16, 64, 256] {
        let variant = format!("{callers} at once");
        let ours = |_| {
            let hub = hub.clone();
            async move || Ok(hub.publish(Topic::notifications(), notification()).await.map(drop)?)
        };
        settings.measure(&variant, (0..callers).map(ours)).await?;
        let baseline = |_| {
            let mut connection = connection.clone();
            let script = script.clone();
            async move || {
                let mut call = redis::cmd("EVALSHA");
                call.arg(&script).arg(2).arg("sequence").arg("log");
                call.arg(serde_json::to_vec(&notification())?);
                Ok(call.exec_async(&mut connection).await?)
            }
        };
        let variant = format!("{variant}, a script call each");
        settings.measure(&variant, (0..callers).map(baseline)).await?;
    }
    Ok(())
}

pub async fn barriers(settings: &Settings) -> Result<()> {
    barrier(settings, "Redis", &RedisHub::connect(&settings.redis_url).await?).await?;
    barrier(settings, "memory", &MemoryHub::new()).await
}

async fn barrier(settings: &Settings, variant: &str, hub: &impl Hub) -> Result<()> {
    let subscription = hub.subscribe(Topic::notifications(), Start::Now).await?;
    let caller = |_| {
        let barrier = subscription.barrier();
        async move || Ok(barrier.wait().await.map(drop)?)
    };
    settings.measure(variant, (0..CALLERS).map(caller)).await
}

pub async fn load(settings: &Settings) -> Result<()> {
    const IDLE: Duration = Duration::from_hours(1);
    let store = RedisSessionStore::new(settings.redis_url.parse()?);
    let session = Session {
        revision: "2025-11-25".into(),
        capabilities: r#"{"roots":{"listChanged":true},"sampling":{}}"#.into(),
        since: "9f3c0a6d51e2b874-41".into(),
        ..Session::default()
    };
    let mut callers = Vec::new();
    for _ in 0..CALLERS {
        let store = store.clone();
        let id = SessionId::random();
        store.create(id, &session, IDLE).await?;
        callers.push(async move || {
            store.load(id, Some(IDLE)).await?.map(drop).context("the session is gone")
        });
    }
    settings.measure("Redis", callers).await
}

impl Settings {
    /// Runs each caller in a loop on its own task, and prints the rate and the CPU time per call.
    async fn measure(
        &self,
        variant: &str,
        callers: impl IntoIterator<Item: AsyncFnMut() -> Result<()> + 'static>,
    ) -> Result<()> {
        let own_cpu_before = cpu_time(std::process::id())?;
        let redis_cpu_before = cpu_time(self.redis_pid)?;
        let started = Instant::now();
        let duration = self.duration;
        let local = tokio::task::LocalSet::new();
        let mut tasks = JoinSet::new();
        for mut call in callers {
            let calls = async move {
                let mut count = 0;
                while started.elapsed() < duration {
                    call().await?;
                    count += 1;
                }
                anyhow::Ok(count)
            };
            tasks.spawn_local_on(calls, &local);
        }
        let calls: usize =
            local.run_until(tasks.join_all()).await.into_iter().sum::<Result<_>>()?;
        println!("{variant}: calls/s\t{}", calls as f64 / started.elapsed().as_secs_f64());
        let own_cpu = cpu_time(std::process::id())? - own_cpu_before;
        let redis_cpu = cpu_time(self.redis_pid)? - redis_cpu_before;
        println!("{variant}: CPU µs per call\t{}", micros_each(own_cpu, calls));
        println!("{variant}: Redis CPU µs per call\t{}", micros_each(redis_cpu, calls));
        Ok(())
    }
}
