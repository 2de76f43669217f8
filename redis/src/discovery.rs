//! Asks one Sentinel or Cluster member which servers are the primaries.

use std::{collections::HashMap, ops::RangeInclusive};

use futures_util::future::try_join;
use redis::{Cmd, FromRedisValue, InfoDict, Value, cmd};

use crate::{Error, backend::Connection, settings::Address};

/// The number of hash slots in a Cluster.
pub(crate) const SLOT_COUNT: u16 = 16384;

/// The topology as one server believes it to be.
pub(crate) struct TopologyReport {
    /// This grows with each failover, so the report with the highest is the newest.
    pub version: u64,
    pub shards: Vec<Shard>,
    /// The Cluster's primaries and replicas, any of which can be asked next time.
    pub members: Vec<Address>,
}

/// A range of hash slots and its primary. With Sentinel, one shard has every slot.
pub(crate) struct Shard {
    pub slots: RangeInclusive<u16>,
    pub primary: Address,
}

pub(crate) async fn ask_sentinel(
    sentinel: Connection,
    name: &str,
) -> Result<TopologyReport, Error> {
    // The version is read first, so a failover between the two commands cannot give an old address
    // a new version.
    let (state, (host, port)): (HashMap<String, String>, _) = query_both(
        sentinel,
        cmd("SENTINEL").arg("MASTER").arg(name),
        cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name),
    )
    .await?;
    Ok(TopologyReport {
        version: state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0),
        shards: vec![Shard { slots: 0..=SLOT_COUNT - 1, primary: Address { host, port } }],
        members: Vec::new(),
    })
}

pub(crate) async fn ask_cluster(
    member: Connection,
    member_address: &Address,
) -> Result<TopologyReport, Error> {
    let (info, ranges): (InfoDict, Vec<Vec<Value>>) =
        query_both(member, cmd("CLUSTER").arg("INFO"), cmd("CLUSTER").arg("SLOTS")).await?;
    let version = info.get("cluster_current_epoch").unwrap_or(0);
    let mut report = TopologyReport { version, shards: Vec::new(), members: Vec::new() };
    let address_of = |server| parse_address(server, member_address);
    for range in &ranges {
        if let [Value::Int(first), Value::Int(last), servers @ ..] = &range[..]
            && let Some(primary) = servers.first().and_then(address_of)
        {
            report.shards.push(Shard { slots: *first as u16..=*last as u16, primary });
            report.members.extend(servers.iter().filter_map(address_of));
        }
    }
    if report.shards.is_empty() {
        return Err(Error::NoPrimary("the Cluster has no slots assigned"));
    }
    Ok(report)
}

/// Sends two commands in order, in one round trip.
async fn query_both<A: FromRedisValue, B: FromRedisValue>(
    mut connection: Connection,
    first: &Cmd,
    second: &Cmd,
) -> Result<(A, B), Error> {
    try_join(connection.clone().query(first), connection.query(second)).await
}

/// Reads one server's address from the `CLUSTER SLOTS` reply of `reporter`.
fn parse_address(server: &Value, reporter: &Address) -> Option<Address> {
    let [host, port, ..] = server.as_sequence()? else { return None };
    let host = String::from_redis_value_ref(host).unwrap_or_default();
    Some(reporter.resolve_peer(&host, u16::from_redis_value_ref(port).ok()?))
}

/// Returns the hash slot of a key. If the key has a hash tag in braces, only the tag is hashed.
pub(crate) fn slot(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % SLOT_COUNT
}
