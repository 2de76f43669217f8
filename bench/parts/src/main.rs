//! Measures one part of mcpcast in this process, and prints a row, a tab and a value on each line.
//!
//! The driver runs it as `bench-parts CASE SECONDS REDIS_URL REDIS_PID`.

mod matching;
mod shared;

use std::time::Duration;

use anyhow::{Result, bail};

use crate::shared::Settings;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [case, seconds, url, pid] = &arguments[..] else {
        bail!("usage: bench-parts CASE SECONDS REDIS_URL REDIS_PID")
    };
    let duration = Duration::try_from_secs_f64(seconds.parse()?)?;
    let settings = Settings { duration, redis_url: url.clone(), redis_pid: pid.parse()? };
    match case.as_str() {
        "hub-publish" => bench_common::run(shared::publish(&settings)),
        "hub-barrier" => bench_common::run(shared::barriers(&settings)),
        "session-load" => bench_common::run(shared::load(&settings)),
        "match" => matching::run(),
        other => bail!("no case `{other}`"),
    }
}
