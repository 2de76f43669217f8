//! The cost of a match by the number of templates, and by the length of a URI that nearly matches.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use bench_common::fixtures::SHAPES;
use mcpcast_uri::{Router, Template, canonical, change_key};

pub fn run() -> Result<()> {
    for (template, uri) in SHAPES {
        println!("`{template}` among 10: ns\t{}", time_match_among(10, template, uri)?);
        println!("`{template}` among 10,000: ns\t{}", time_match_among(10_000, template, uri)?);
    }

    let router = Router::new([(Template::parse("x://{a}-{b}-{c}-{d}!")?, ())])?;
    for kib in [1, 8, 64] {
        let uri = format!("x://{}", "-".repeat(kib << 10));
        let cost = nanoseconds(20, || router.find(black_box(&uri))) / uri.len() as f64;
        println!("near miss of {kib} KiB: ns per byte\t{cost}");
    }

    let uri = "notebook://entries/42";
    println!("`canonical`: ns\t{}", nanoseconds(5_000, || canonical(black_box(uri))));
    println!("`change_key`: ns\t{}", nanoseconds(5_000, || change_key(black_box(uri))));
    Ok(())
}

/// Returns the nanoseconds for a match among `count` templates, over ten evenly spread URIs.
fn time_match_among(count: usize, template: &str, uri: &str) -> Result<f64> {
    let numbered = |text: &str, number: usize| text.replace('N', &format!("{number:04}"));
    let routes = (0..count)
        .map(|number| Template::parse(&numbered(template, number)).map(|parsed| (parsed, number)));
    let router = Router::new(routes.collect::<Result<Vec<_>, _>>()?)?;
    let uris: Vec<_> = (0..count).step_by(count / 10).map(|number| numbered(uri, number)).collect();
    for uri in &uris {
        ensure!(matches!(router.find(uri), Ok(Some(_))), "{uri} does not match");
    }
    let mut uris = uris.iter().cycle();
    Ok(nanoseconds(5_000, || uris.next().map(|uri| router.find(uri))))
}

/// Returns the time of one run, taken from the fastest of 15 series.
fn nanoseconds<T>(runs: u32, mut run: impl FnMut() -> T) -> f64 {
    let series = |_| {
        let start = Instant::now();
        for _ in 0..runs {
            black_box(run());
        }
        start.elapsed().as_secs_f64() * 1e9 / f64::from(runs)
    };
    (0..15).map(series).fold(f64::INFINITY, f64::min)
}
