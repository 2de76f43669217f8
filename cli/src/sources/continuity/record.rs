//! What nodes write in the shared store about their sources.

use std::collections::BTreeSet;
use std::time::Duration;

use mcpcast::session::{Error, KeyValueStore};
use serde::{Deserialize, Serialize};

use super::manifest::{Difference, Manifest};

/// Raise this when the layout of a record, or the meaning of a digest, changes.
const FORMAT: u32 = 1;

/// The sources of one node at one time.
///
/// The default is the record of a node that serves nothing, from which every source differs.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// Counts the node's writes, so that others can tell that it is still running.
    round: u64,
    pub manifest: Manifest,
    /// What other nodes served differently, and is still to be announced once they have left.
    pub unsettled: BTreeSet<Difference>,
}

impl Record {
    /// Returns a record in the current format.
    pub fn new(round: u64, manifest: Manifest, unsettled: BTreeSet<Difference>) -> Self {
        Self { format: FORMAT, round, manifest, unsettled }
    }

    /// Reads a record. One that is absent or in another format proves nothing, and so is empty.
    pub async fn load(
        store: &dyn KeyValueStore,
        namespace: &str,
        key: &str,
    ) -> Result<Self, Error> {
        let bytes = store.get(namespace, key).await?.unwrap_or_default();
        let record = serde_json::from_slice::<Self>(&bytes).ok();
        Ok(record.filter(|record| record.format == FORMAT).unwrap_or_default())
    }

    /// Writes the record, unless another node writes the same key at the same moment.
    pub async fn save(
        &self,
        store: &dyn KeyValueStore,
        namespace: &str,
        key: &str,
        ttl: Duration,
    ) -> Result<(), Error> {
        let old = store.get(namespace, key).await?;
        let new = serde_json::to_vec(self)?.into();
        store.compare_and_swap(namespace, key, old, Some(new), ttl).await?;
        Ok(())
    }
}
