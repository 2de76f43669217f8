//! What metrics, tracing and token checks add to a small read from the binary.

use anyhow::{Result, ensure};
use bench_common::fixtures::CONFIG_URI;

use super::binary::{self, CONFIG};
use super::reads::read;
use crate::case::{Case, Form};
use crate::http::{Connection, Request};
use crate::load::{self, CONNECTIONS, Expected};
use crate::mcp;
use crate::mock::{Collector, Issuer};
use crate::process::{self, Node};
use crate::trial::Trial;

/// Tokens that the node has not seen. Signing them takes longer than the measurement.
const NEW_TOKENS: usize = 2_000;

pub fn cases() -> Vec<Case> {
    let cases = [
        Case::new("telemetry", "A small read with metrics, and with traces", telemetry),
        Case::new("auth", "A small read with a static token and with a JWT", auth),
    ];
    cases.map(|case| case.form(Form::Binary)).into()
}

async fn plain(trial: &Trial) -> Result<()> {
    let node = Node::start(&mut binary::serve(trial, CONFIG)?).await?;
    read(&trial.variant("off"), &node, CONFIG_URI).await
}

async fn telemetry(trial: Trial) -> Result<()> {
    plain(&trial).await?;
    metrics(&trial.variant("metrics")).await?;
    traces(&trial.variant("traces of 1%"), "0.01").await?;
    traces(&trial.variant("traces of all"), "1").await
}

async fn metrics(trial: &Trial) -> Result<()> {
    let (mut command, address) = (binary::serve(trial, CONFIG)?, process::free_address()?);
    let node = Node::start(command.env("MCPCAST_METRICS_LISTEN", address.to_string())).await?;
    read(trial, &node, CONFIG_URI).await?;
    let scrape = Request::get("/metrics").encode();
    let page = Connection::open(address).await?.exchange(&scrape).await?.success()?.body;
    ensure!(str::from_utf8(&page)?.contains("resources/read"), "the reads were not counted");
    Ok(())
}

async fn traces(trial: &Trial, share: &str) -> Result<()> {
    let (mut command, collector) = (binary::serve(trial, CONFIG)?, Collector::start().await?);
    command.envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_METRICS_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
        ("OTEL_TRACES_SAMPLER_ARG", share),
        // So that the cost of exporting falls within the measurement.
        ("OTEL_BSP_SCHEDULE_DELAY", "100"),
    ]);
    read(trial, &Node::start(&mut command).await?, CONFIG_URI).await?;
    ensure!(collector.has_traces(), "no trace reached the collector");
    Ok(())
}

/// Each connection is a subject of its own, which keeps them all within the default quota.
async fn auth(trial: Trial) -> Result<()> {
    plain(&trial).await?;
    static_tokens(&trial.variant("static token")).await?;
    jwt(&trial).await
}

async fn static_tokens(trial: &Trial) -> Result<()> {
    let secret = |subject| format!("a-static-token-for-the-bench-{subject}");
    let table = |user| format!("[[token]]\nsecret = '{}'\nsubject = 'user-{user}'\n", secret(user));
    let toml = CONFIG.to_owned() + &(0..CONNECTIONS).map(table).collect::<String>();
    let node = Node::start(&mut binary::serve(trial, &toml)?).await?;
    read_as_subjects(trial, &node, |subject| Ok(secret(subject))).await
}

async fn jwt(trial: &Trial) -> Result<()> {
    let (issuer, mut command) = (Issuer::start().await?, binary::serve(trial, CONFIG)?);
    command.envs([
        ("MCPCAST_JWT_ISSUER", issuer.url.as_str()),
        ("MCPCAST_JWT_AUDIENCE", Issuer::AUDIENCE),
        ("MCPCAST_JWT_JWKS_URL", &format!("{}/keys", issuer.url)),
    ]);
    let node = Node::start(&mut command).await?;
    read_as_subjects(&trial.variant("JWT seen before"), &node, |user| issuer.token(user)).await?;

    let request =
        |user| Ok(mcp::read(CONFIG_URI).bearer(&issuer.token(CONNECTIONS + user)?).encode());
    let requests = (0..NEW_TOKENS).map(request).collect::<Result<Vec<_>>>()?;
    let (trial, expected) = (trial.variant("new RS256 JWT"), Expected::read(CONFIG_URI)?);
    let work = load::each(&node, NEW_TOKENS, async |number, connection| {
        expected.check(&connection.exchange(&requests[number]).await?.success()?.body)
    });
    load::record(&trial, &trial.measure(&node.process, work).await?);
    Ok(())
}

async fn read_as_subjects(
    trial: &Trial,
    node: &Node,
    token: impl Fn(usize) -> Result<String>,
) -> Result<()> {
    let clients =
        load::clients(node, async |user, _| Ok(mcp::read(CONFIG_URI).bearer(&token(user)?)));
    load::run(trial, node, clients.await?, Expected::read(CONFIG_URI)?).await
}
