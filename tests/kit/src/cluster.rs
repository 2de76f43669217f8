use futures_util::future::join_all;

use crate::{Redis, eventually, free_port};

const SLOT_RANGES: [[&str; 2]; 3] = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]];

/// A Cluster of three primaries, each with a replica.
#[derive(Debug)]
pub struct Cluster {
    /// The three servers that started as primaries, followed by their replicas in the same order.
    nodes: Vec<Redis>,
}

/// A slot whose keys have moved, but which its old owner still claims.
#[derive(Debug)]
pub struct SlotMove<'a> {
    cluster: &'a Cluster,
    slot: String,
    source: &'a Redis,
    target: &'a Redis,
}

impl Cluster {
    /// Starts all six servers, and waits until a failover can succeed.
    pub async fn start() -> Self {
        let bus_ports = [(); 6].map(|()| free_port().to_string());
        let start = async |bus_port: &String| {
            let config = "cluster-enabled yes\ncluster-node-timeout 2000\n";
            Redis::launch("redis-server", config, &["--cluster-port", bus_port]).await
        };
        let nodes = join_all(bus_ports.iter().map(start)).await;
        for (index, (node, [first, last])) in nodes.iter().zip(SLOT_RANGES).enumerate() {
            node.command(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]).await;
            node.command(&["CLUSTER", "ADDSLOTSRANGE", first, last]).await;
        }
        for (index, (node, bus_port)) in nodes.iter().zip(&bus_ports).enumerate() {
            let port = node.addr().port().to_string();
            for other in &nodes[..index] {
                other.command(&["CLUSTER", "MEET", "127.0.0.1", &port, bus_port]).await;
            }
        }
        for (primary, replica) in nodes.iter().zip(&nodes[3..]) {
            let follow = ["CLUSTER", "REPLICATE", &node_id(primary).await];
            eventually("a replica knows its primary", || replica.try_command(&follow)).await;
        }
        for replica in &nodes[3..] {
            eventually("a replica follows", || replica.is_synced_replica()).await;
        }
        for node in &nodes {
            eventually("the Cluster forms", || async {
                node.command(&["CLUSTER", "NODES"]).await.matches("slave").count() == 3
                    && node.command(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")
            })
            .await;
        }
        Self { nodes }
    }

    /// Returns a `redis+cluster://` URL that names three of the servers.
    pub fn url(&self) -> String {
        let hosts: Vec<_> = self.nodes[..3].iter().map(|node| node.addr().to_string()).collect();
        format!("redis+cluster://{}", hosts.join(","))
    }

    /// Returns all six servers.
    pub fn nodes(&self) -> &[Redis] {
        &self.nodes
    }

    /// Returns the primary for `key`, once there is one.
    pub async fn owner(&self, key: &str) -> &Redis {
        eventually("a node owns the key", || async {
            for node in &self.nodes {
                if node.try_command(&["EXISTS", key]).await.is_ok() {
                    return Some(node);
                }
            }
            None
        })
        .await
    }

    /// Makes the replica for `key` take over without asking its primary, and returns that primary.
    pub async fn failover(&self, key: &str) -> &Redis {
        let (old, replica) = self.shard(key).await;
        replica.command(&["CLUSTER", "FAILOVER", "TAKEOVER"]).await;
        eventually("the old primary steps down", || async { !old.is_primary().await }).await;
        old
    }

    /// Kills the primary for `key`, waits for its replica to take over, and returns the dead one.
    pub async fn kill_owner(&self, key: &str) -> &Redis {
        let (old, replica) = self.shard(key).await;
        old.kill();
        eventually("the replica takes over", || replica.is_primary()).await;
        old
    }

    /// Waits until the replica for `key` has every write so far.
    pub async fn replicate(&self, key: &str) {
        let (primary, replica) = self.shard(key).await;
        primary.wait_for_replica(replica).await;
    }

    /// Moves the slot of `key` to another primary.
    pub async fn move_slot(&self, key: &str) {
        self.begin_move(key).await.finish().await;
    }

    /// Moves the keys of the slot of `key`, and leaves its old owner answering `ASK`.
    pub async fn begin_move(&self, key: &str) -> SlotMove<'_> {
        let source = self.owner(key).await;
        let primaries = self.primaries().await;
        let target = primaries.into_iter().find(|node| node.addr() != source.addr());
        let target = target.expect("another primary");
        let slot = source.command(&["CLUSTER", "KEYSLOT", key]).await;
        let import = ["CLUSTER", "SETSLOT", &slot, "IMPORTING", &node_id(source).await];
        eventually("the target imports", || target.try_command(&import)).await;
        let migrate = ["CLUSTER", "SETSLOT", &slot, "MIGRATING", &node_id(target).await];
        eventually("the source migrates", || source.try_command(&migrate)).await;
        let port = target.addr().port().to_string();
        loop {
            let keys = source.command(&["CLUSTER", "GETKEYSINSLOT", &slot, "100"]).await;
            if keys.is_empty() {
                return SlotMove { cluster: self, slot, source, target };
            }
            let mut command = vec!["MIGRATE", "127.0.0.1", &port, "", "0", "30000", "KEYS"];
            command.extend(keys.lines());
            source.command(&command).await;
        }
    }

    async fn primaries(&self) -> Vec<&Redis> {
        let roles = join_all(self.nodes.iter().map(Redis::is_primary)).await;
        self.nodes.iter().zip(roles).filter(|(_, primary)| *primary).map(|(node, _)| node).collect()
    }

    /// Returns the primary for `key` and its replica, once the replica is in sync.
    async fn shard(&self, key: &str) -> (&Redis, &Redis) {
        let primary = self.owner(key).await;
        let index = self.nodes.iter().position(|node| node.addr() == primary.addr());
        let replica = &self.nodes[(index.expect("one of the nodes") + 3) % 6];
        eventually("the replica follows", || replica.is_synced_replica()).await;
        (primary, replica)
    }
}

impl SlotMove<'_> {
    /// Assigns the slot to its new owner.
    pub async fn finish(self) {
        let assign = ["CLUSTER", "SETSLOT", &self.slot, "NODE", &node_id(self.target).await];
        self.target.command(&assign).await;
        self.source.command(&assign).await;
        for primary in self.cluster.primaries().await {
            primary.command(&assign).await;
        }
    }
}

async fn node_id(node: &Redis) -> String {
    node.command(&["CLUSTER", "MYID"]).await
}
