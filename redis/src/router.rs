//! Knows which server is the primary for a key.
//!
//! A replaced primary goes on accepting writes for seconds, and answers `PING` for ever. So the
//! router does not wait for an error: it keeps asking Sentinel or the Cluster.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc, time::Duration};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::{
    Error,
    backend::Ticker,
    connector::Connector,
    discovery::{self, SLOT_COUNT, TopologyReport},
    endpoint::Endpoint,
    settings::{Address, Settings, Topology},
};

/// How long a server has to report the topology. It leaves a caller time for its own command.
const REPORT_TIMEOUT: Duration = Duration::from_millis(500);

/// How many Cluster members each refresh asks: enough to overrule one that is cut off.
const MEMBERS_ASKED: usize = 3;

pub(crate) struct Router {
    settings: Settings,
    /// The hosts in the URL.
    seeds: Vec<Arc<Endpoint>>,
    table: Mutex<RoutingTable>,
    /// This is locked during a refresh, so that concurrent callers can share the next one.
    last_refresh: tokio::sync::Mutex<Option<Refresh>>,
    ticker: Ticker,
}

#[derive(Default)]
struct RoutingTable {
    /// The routes, sorted by slot.
    routes: Vec<Route>,
    /// Every known server that holds data.
    endpoints: HashMap<Address, Arc<Endpoint>>,
}

struct Route {
    slots: RangeInclusive<u16>,
    primary: Arc<Endpoint>,
}

struct Refresh {
    started_at: Instant,
    result: Result<(), Error>,
}

impl Router {
    pub fn new(settings: Settings) -> Self {
        let login = match settings.topology {
            Topology::Sentinel { .. } => &settings.sentinel_login,
            Topology::Single | Topology::Cluster => &settings.login,
        };
        let mut seeds = Vec::new();
        for address in &settings.hosts {
            let connector = Connector::new(address.clone(), login.clone(), settings.tls.clone());
            seeds.push(Arc::new(Endpoint::new(connector)));
        }
        Self {
            settings,
            seeds,
            table: Mutex::default(),
            last_refresh: None.into(),
            ticker: Ticker::default(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns the primary for `key`. The first call starts the periodic refresh.
    pub async fn primary(
        self: &Arc<Self>,
        key: &str,
        deadline: Instant,
    ) -> Result<Arc<Endpoint>, Error> {
        let slot = match self.settings.topology {
            Topology::Single => return Ok(self.seeds[0].clone()),
            Topology::Sentinel { .. } => SLOT_COUNT - 1,
            Topology::Cluster => discovery::slot(key),
        };
        self.ticker.ensure_started(self, |router| async move {
            if let Err(error) = router.refresh_without_deadline().await {
                tracing::debug!(%error, "could not learn which Redis is the primary");
            }
        });
        if let Some(primary) = self.slot_owner(slot) {
            return Ok(primary);
        }
        self.refresh(deadline).await?;
        self.slot_owner(slot).ok_or(Error::NoPrimary("no server holds the key's slot"))
    }

    /// Updates the routing table from reports that are asked for after this call begins.
    pub async fn refresh(&self, deadline: Instant) -> Result<(), Error> {
        let result = timeout_at(deadline, Box::pin(self.refresh_without_deadline())).await;
        result.unwrap_or_else(|_| Err(Error::Timeout { address: self.settings.to_string().into() }))
    }

    /// Returns the data server at `address`, and remembers it if it is new.
    pub fn endpoint(&self, address: &Address) -> Arc<Endpoint> {
        let create = || {
            if let Some(seed) = self.seeds.iter().find(|seed| seed.address() == address) {
                return seed.clone();
            }
            let Settings { login, tls, .. } = &self.settings;
            Arc::new(Endpoint::new(Connector::new(address.clone(), login.clone(), tls.clone())))
        };
        self.table.lock().endpoints.entry(address.clone()).or_insert_with(create).clone()
    }

    fn slot_owner(&self, slot: u16) -> Option<Arc<Endpoint>> {
        let routes = &self.table.lock().routes;
        let route = routes.get(routes.partition_point(|route| *route.slots.end() < slot))?;
        route.slots.contains(&slot).then(|| route.primary.clone())
    }

    async fn refresh_without_deadline(&self) -> Result<(), Error> {
        let requested_at = Instant::now();
        let mut last_refresh = self.last_refresh.lock().await;
        if let Some(refresh) = &*last_refresh
            && refresh.started_at > requested_at
        {
            return refresh.result.clone();
        }
        let started_at = Instant::now();
        let result = match self.newest_report(started_at + REPORT_TIMEOUT).await {
            Ok(report) => {
                self.replace_table(report);
                Ok(())
            }
            Err(error) => Err(error),
        };
        *last_refresh = Some(Refresh { started_at, result: result.clone() });
        result
    }

    /// Asks several servers at once. It fails only if all of them do.
    async fn newest_report(&self, deadline: Instant) -> Result<TopologyReport, Error> {
        let endpoints = self.endpoints_to_ask();
        let reports = join_all(endpoints.iter().map(|endpoint| self.ask(endpoint, deadline))).await;
        let newest = reports
            .into_iter()
            .max_by_key(|report| report.as_ref().ok().map(|report| report.version));
        newest.unwrap_or(Err(Error::NoPrimary("there is nobody to ask")))
    }

    fn endpoints_to_ask(&self) -> Vec<Arc<Endpoint>> {
        let mut endpoints = self.seeds.clone();
        let table = self.table.lock();
        if self.settings.topology == Topology::Cluster && !table.endpoints.is_empty() {
            endpoints.retain(|seed| !table.endpoints.contains_key(seed.address()));
            endpoints.extend(table.endpoints.values().cloned());
            fastrand::shuffle(&mut endpoints);
            endpoints.truncate(MEMBERS_ASKED);
        }
        endpoints
    }

    async fn ask(&self, endpoint: &Endpoint, deadline: Instant) -> Result<TopologyReport, Error> {
        let report = endpoint.run(deadline, |connection| async move {
            match &self.settings.topology {
                Topology::Sentinel { name } => discovery::ask_sentinel(connection, name).await,
                _ => discovery::ask_cluster(connection, endpoint.address()).await,
            }
        });
        report.await
    }

    fn replace_table(&self, report: TopologyReport) {
        let mut table = RoutingTable::default();
        for address in report.members {
            table.endpoints.insert(address.clone(), self.endpoint(&address));
        }
        for shard in report.shards {
            let primary = self.endpoint(&shard.primary);
            table.endpoints.insert(shard.primary, primary.clone());
            table.routes.push(Route { slots: shard.slots, primary });
        }
        table.routes.sort_by_key(|route| *route.slots.start());
        *self.table.lock() = table;
    }
}
