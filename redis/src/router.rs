//! Knows which server is the primary for a key.
//!
//! A replaced primary goes on accepting writes for seconds, and answers `PING` for ever. So the
//! router does not wait for an error: it keeps asking Sentinel or the Cluster. If the URL has
//! just one address, it keeps checking which process a new connection to that address reaches.

use std::{
    collections::HashMap,
    ops::RangeInclusive,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::{
    Error,
    backend::Ticker,
    connector::Connector,
    discovery::{self, SLOT_COUNT, TopologyReport},
    endpoint::Endpoint,
    settings::{Address, Settings, Topology},
    survey,
};

/// How often a single address is checked in the background. Each check costs a new connection.
const ADDRESS_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// The shortest time between two checks of a single address, however many callers ask for one.
const MIN_ADDRESS_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// How long the connection for such a check may take.
const ADDRESS_CHECK_TIMEOUT: Duration = Duration::from_millis(1200);

/// How many Cluster members each refresh asks: enough to overrule one that is cut off.
const MEMBERS_ASKED: usize = 3;

pub(crate) struct Router {
    settings: Settings,
    /// The hosts in the URL.
    seeds: Vec<Arc<Endpoint>>,
    /// Whether the URL's single address has turned out to be one member of a Cluster.
    found_cluster: AtomicBool,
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
            let connector = Connector::new(address.clone(), login.clone(), &settings);
            seeds.push(Arc::new(Endpoint::new(connector)));
        }
        Self {
            settings,
            seeds,
            found_cluster: AtomicBool::new(false),
            table: Mutex::default(),
            last_refresh: None.into(),
            ticker: Ticker::default(),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns how keys are routed, which is what the URL says until a server redirects a command.
    pub fn topology(&self) -> &Topology {
        if self.found_cluster.load(Ordering::Relaxed) {
            return &Topology::Cluster;
        }
        &self.settings.topology
    }

    /// Routes by hash slot from now on, if the URL has a single address.
    ///
    /// Cluster mode alone is no reason to call this: a proxy may serve every slot, in front of
    /// members that cannot be reached.
    pub fn follow_cluster(&self) {
        if self.settings.topology == Topology::Single
            && !self.found_cluster.swap(true, Ordering::Relaxed)
        {
            tracing::info!(redis = %self.settings, "this Redis is part of a Cluster: using all of it");
        }
    }

    /// Returns whether a replica is known to exist, which could take over while its primary runs.
    pub fn has_replicas(&self) -> bool {
        *self.topology() != Topology::Single || self.seeds[0].is_replicated()
    }

    /// Returns the primary for `key`. The first call starts the periodic refresh.
    pub async fn primary(
        self: &Arc<Self>,
        key: &str,
        deadline: Instant,
    ) -> Result<Arc<Endpoint>, Error> {
        self.ticker.ensure_started(self, Self::refresh_if_due);
        let slot = match self.topology() {
            Topology::Single => return Ok(self.seeds[0].clone()),
            Topology::Sentinel { .. } => SLOT_COUNT - 1,
            Topology::Cluster => discovery::slot(key),
        };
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
            let login = self.settings.login.clone();
            Arc::new(Endpoint::new(Connector::new(address.clone(), login, &self.settings)))
        };
        self.table.lock().endpoints.entry(address.clone()).or_insert_with(create).clone()
    }

    fn slot_owner(&self, slot: u16) -> Option<Arc<Endpoint>> {
        let routes = &self.table.lock().routes;
        let route = routes.get(routes.partition_point(|route| *route.slots.end() < slot))?;
        route.slots.contains(&slot).then(|| route.primary.clone())
    }

    async fn refresh_if_due(self: Arc<Self>) {
        if *self.topology() == Topology::Single
            && let Some(refresh) = &*self.last_refresh.lock().await
            && refresh.started_at.elapsed() < ADDRESS_CHECK_INTERVAL
        {
            return;
        }
        if let Err(error) = self.refresh_without_deadline().await {
            tracing::debug!(%error, "could not learn which Redis is the primary");
        }
    }

    async fn refresh_without_deadline(&self) -> Result<(), Error> {
        let requested_at = Instant::now();
        let mut last_refresh = self.last_refresh.lock().await;
        if let Some(refresh) = &*last_refresh
            && refresh.started_at > requested_at
        {
            return refresh.result.clone();
        }
        let topology = self.topology();
        if *topology == Topology::Single
            && let Some(refresh) = &*last_refresh
        {
            sleep_until(refresh.started_at + MIN_ADDRESS_CHECK_INTERVAL).await;
        }
        let started_at = Instant::now();
        let result = if *topology == Topology::Single {
            // The endpoint notices by itself if a new connection reaches another process.
            let deadline = started_at + ADDRESS_CHECK_TIMEOUT;
            self.seeds[0].connect_dedicated(deadline, |_push| {}).await.map(drop)
        } else {
            let report = survey::newest_report(self.endpoints_to_ask(), topology).await;
            report.map(|report| self.replace_table(report))
        };
        *last_refresh = Some(Refresh { started_at, result: result.clone() });
        result
    }

    fn endpoints_to_ask(&self) -> Vec<Arc<Endpoint>> {
        let mut endpoints = self.seeds.clone();
        let table = self.table.lock();
        if *self.topology() == Topology::Cluster && !table.endpoints.is_empty() {
            endpoints.retain(|seed| !table.endpoints.contains_key(seed.address()));
            endpoints.extend(table.endpoints.values().cloned());
            fastrand::shuffle(&mut endpoints);
            endpoints.truncate(MEMBERS_ASKED);
        }
        endpoints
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
