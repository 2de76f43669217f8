//! Asks one Sentinel or Cluster member who the primaries are.

use std::{collections::HashMap, ops::RangeInclusive};

use redis::{FromRedisValue, InfoDict, Value, cmd};

use crate::{Error, backend::Connection, settings::Address};

/// The number of hash slots in a Cluster.
pub(crate) const SLOTS: u16 = 16384;

/// One member's opinion.
pub(crate) struct View {
    /// Grows with each failover, so the highest is the best informed.
    pub version: u64,
    pub primaries: Vec<(RangeInclusive<u16>, Address)>,
    /// Others that can be asked next time.
    pub members: Vec<Address>,
}

pub(crate) async fn ask_sentinel(mut sentinel: Connection, name: &str) -> Result<View, Error> {
    // In this order, a failover between the two cannot give an old address a new version.
    let state: HashMap<String, String> =
        sentinel.query(cmd("SENTINEL").arg("MASTER").arg(name)).await?;
    let (host, port) =
        sentinel.query(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name)).await?;
    Ok(View {
        version: state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0),
        primaries: vec![(0..=SLOTS - 1, Address { host, port })],
        members: Vec::new(),
    })
}

pub(crate) async fn ask_cluster(mut member: Connection, asked: &Address) -> Result<View, Error> {
    let info: InfoDict = member.query(cmd("CLUSTER").arg("INFO")).await?;
    let ranges: Vec<Vec<Value>> = member.query(cmd("CLUSTER").arg("SLOTS")).await?;
    let version = info.get("cluster_current_epoch").unwrap_or(0);
    let mut view = View { version, primaries: Vec::new(), members: Vec::new() };
    for range in &ranges {
        if let [Value::Int(first), Value::Int(last), owners @ ..] = &range[..]
            && let Some(primary) = owners.first().and_then(|owner| address(owner, asked))
        {
            view.primaries.push((*first as u16..=*last as u16, primary));
            view.members.extend(owners.iter().filter_map(|owner| address(owner, asked)));
        }
    }
    if view.primaries.is_empty() {
        return Err(Error::NoPrimary("the Cluster has no slots assigned"));
    }
    Ok(view)
}

fn address(owner: &Value, asked: &Address) -> Option<Address> {
    let [host, port, ..] = owner.as_sequence()? else { return None };
    let host = String::from_redis_value_ref(host).unwrap_or_default();
    Some(asked.sibling(&host, u16::from_redis_value_ref(port).ok()?))
}

/// The hash slot of a key, which only the part in braces decides if there is one.
pub(crate) fn slot(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % SLOTS
}
