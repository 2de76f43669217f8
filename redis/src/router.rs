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
    discovery::{self, SLOTS, View},
    node::Node,
    settings::{Address, Settings, Topology},
};

/// How long a member has to give its view. It leaves a caller time for its own command.
const SURVEY_TIME: Duration = Duration::from_millis(500);

/// How many Cluster members are asked at a time: enough to outvote one that is cut off.
const SAMPLE: usize = 3;

pub(crate) struct Router {
    settings: Settings,
    /// The hosts in the URL.
    seeds: Vec<Arc<Node>>,
    map: Mutex<Map>,
    /// When the latest survey began, and how it went. Locked during one.
    survey: tokio::sync::Mutex<Option<(Instant, Result<(), Error>)>>,
    ticker: Ticker,
}

#[derive(Default)]
struct Map {
    /// Sorted by slot.
    primaries: Vec<(RangeInclusive<u16>, Arc<Node>)>,
    /// Every known server that holds data.
    nodes: HashMap<Address, Arc<Node>>,
}

impl Router {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let sentinel = matches!(settings.topology, Topology::Sentinel { .. });
        let login = if sentinel { &settings.sentinel_login } else { &settings.login };
        let seed = |host| Node::new(host, login, settings.tls.as_ref()).map(Arc::new);
        let seeds = settings.hosts.iter().map(seed).collect::<Result<_, _>>()?;
        Ok(Self {
            settings,
            seeds,
            map: Mutex::default(),
            survey: None.into(),
            ticker: Ticker::default(),
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub async fn primary(
        self: &Arc<Self>,
        key: &str,
        deadline: Instant,
    ) -> Result<Arc<Node>, Error> {
        let slot = match self.settings.topology {
            Topology::Single => return Ok(self.seeds[0].clone()),
            Topology::Sentinel { .. } => SLOTS - 1,
            Topology::Cluster => discovery::slot(key),
        };
        self.ticker.ensure(self, |router| async move {
            if let Err(error) = router.survey().await {
                tracing::debug!(%error, "could not learn which Redis is the primary");
            }
        });
        if let Some(node) = self.owner(slot) {
            return Ok(node);
        }
        self.refresh(deadline).await?;
        self.owner(slot).ok_or(Error::NoPrimary("no server holds the key's slot"))
    }

    /// Updates the map from a survey that begins after this call.
    pub async fn refresh(&self, deadline: Instant) -> Result<(), Error> {
        let survey = timeout_at(deadline, Box::pin(self.survey())).await;
        survey.unwrap_or_else(|_| Err(Error::Timeout { address: self.settings.to_string().into() }))
    }

    /// The data server at `address`.
    pub fn node(&self, address: &Address) -> Result<Arc<Node>, Error> {
        let seed = self.seeds.iter().find(|seed| seed.address == *address);
        let mut map = self.map.lock();
        let node = match map.nodes.get(address).or(seed) {
            Some(node) => node.clone(),
            None => Arc::new(Node::new(address, &self.settings.login, self.settings.tls.as_ref())?),
        };
        map.nodes.insert(address.clone(), node.clone());
        Ok(node)
    }

    fn owner(&self, slot: u16) -> Option<Arc<Node>> {
        let primaries = &self.map.lock().primaries;
        let index = primaries.partition_point(|(slots, _)| *slots.end() < slot);
        primaries
            .get(index)
            .filter(|(slots, _)| slots.contains(&slot))
            .map(|(_, node)| node.clone())
    }

    async fn survey(&self) -> Result<(), Error> {
        let asked = Instant::now();
        let mut latest = self.survey.lock().await;
        if let Some((_, result)) = latest.as_ref().filter(|(began, _)| *began > asked) {
            return result.clone();
        }
        let began = Instant::now();
        let members = self.members();
        let views = join_all(members.iter().map(|member| self.ask(member, began + SURVEY_TIME)));
        let best = views.await.into_iter().max_by_key(|view| view.as_ref().ok().map(|v| v.version));
        let best = best.unwrap_or(Err(Error::NoPrimary("there is nobody to ask")));
        let result = best.and_then(|view| self.adopt(view));
        *latest = Some((began, result.clone()));
        result
    }

    fn members(&self) -> Vec<Arc<Node>> {
        let mut members = self.seeds.clone();
        let map = self.map.lock();
        if self.settings.topology == Topology::Cluster && !map.nodes.is_empty() {
            members.retain(|seed| !map.nodes.contains_key(&seed.address));
            members.extend(map.nodes.values().cloned());
            fastrand::shuffle(&mut members);
            members.truncate(SAMPLE);
        }
        members
    }

    async fn ask(&self, member: &Node, deadline: Instant) -> Result<View, Error> {
        let view = member.run(deadline, |connection| async move {
            match &self.settings.topology {
                Topology::Sentinel { name } => discovery::ask_sentinel(connection, name).await,
                _ => discovery::ask_cluster(connection, &member.address).await,
            }
        });
        view.await
    }

    fn adopt(&self, view: View) -> Result<(), Error> {
        let mut map = Map::default();
        for address in view.members {
            map.nodes.insert(address.clone(), self.node(&address)?);
        }
        for (slots, address) in view.primaries {
            let node = self.node(&address)?;
            map.nodes.insert(address, node.clone());
            map.primaries.push((slots, node));
        }
        map.primaries.sort_by_key(|(slots, _)| *slots.start());
        *self.map.lock() = map;
        Ok(())
    }
}
