//! Asks several Sentinels or Cluster members at once, and picks the newest of their reports.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, timeout_at};

use crate::{
    Error,
    discovery::{self, TopologyReport},
    endpoint::Endpoint,
    settings::Topology,
};

/// How long a server has to accept a connection and report. A distant one needs six round trips.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a silent server may hold up the others' reports, if those came quickly. It leaves a
/// caller time for its own command.
const MIN_WAIT: Duration = Duration::from_millis(500);

/// Returns the newest report. It fails only if every server does.
pub(crate) async fn newest_report(
    endpoints: Vec<Arc<Endpoint>>,
    topology: &Topology,
) -> Result<TopologyReport, Error> {
    let started_at = Instant::now();
    // Each question is a task, so that a slow server still gets its connection for the next time.
    let mut answers: FuturesUnordered<_> = endpoints
        .into_iter()
        .map(|endpoint| tokio::spawn(ask(endpoint, topology.clone())))
        .collect();

    let mut last_error = Error::NoPrimary("there is nobody to ask");
    let mut newest = loop {
        let Some(answer) = answers.next().await else { return Err(last_error) };
        match answer.unwrap_or(Err(Error::Abandoned)) {
            Ok(report) => break report,
            Err(error) => last_error = error,
        }
    };

    // The other servers are probably about as far away as the first.
    let deadline = started_at + MIN_WAIT.max(started_at.elapsed() * 3 / 2);
    while let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await {
        if let Ok(Ok(report)) = answer
            && report.version > newest.version
        {
            newest = report;
        }
    }
    Ok(newest)
}

async fn ask(endpoint: Arc<Endpoint>, topology: Topology) -> Result<TopologyReport, Error> {
    let address = endpoint.address();
    let report = endpoint.run(Instant::now() + REPORT_TIMEOUT, |connection| async move {
        match topology {
            Topology::Sentinel { name } => discovery::ask_sentinel(connection, &name).await,
            Topology::Single | Topology::Cluster => {
                discovery::ask_cluster(connection, address).await
            }
        }
    });
    report.await
}
