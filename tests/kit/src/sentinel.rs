use futures_util::future::join_all;

use crate::{Redis, eventually};

const NAME: &str = "main";

/// A primary, a replica and three Sentinels.
#[derive(Debug)]
pub struct Sentinel {
    servers: [Redis; 2],
    sentinels: Vec<Redis>,
}

impl Sentinel {
    /// Starts all five processes, and waits until a failover can succeed.
    pub async fn start() -> Self {
        let primary = Redis::start().await;
        let port = primary.addr().port().to_string();
        let replica = primary.start_replica().await;

        let config = format!(
            "sentinel monitor {NAME} 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds {NAME} 2000\n\
             sentinel failover-timeout {NAME} 5000\n"
        );
        let start = || Redis::launch("redis-server", &config, &["--sentinel"]);
        let deployment = Self {
            servers: [primary, replica],
            sentinels: join_all([start(), start(), start()]).await,
        };
        for sentinel in &deployment.sentinels {
            eventually("the Sentinels know each other and the replica", || async {
                let state = sentinel.command(&["SENTINEL", "MASTER", NAME]).await;
                state.contains("num-slaves\n1") && state.contains("num-other-sentinels\n2")
            })
            .await;
        }
        deployment
    }

    /// Returns a `redis+sentinel://` URL that names all three Sentinels.
    pub fn url(&self) -> String {
        let hosts: Vec<_> =
            self.sentinels.iter().map(|sentinel| sentinel.addr().to_string()).collect();
        format!("redis+sentinel://{}/{NAME}", hosts.join(","))
    }

    /// Returns the Sentinel processes.
    pub fn sentinels(&self) -> &[Redis] {
        &self.sentinels
    }

    /// Returns the primary, once all running Sentinels agree on it.
    pub async fn primary(&self) -> &Redis {
        eventually("the Sentinels agree", || self.agreed_primary()).await
    }

    /// Returns the server that is not the primary.
    pub async fn replica(&self) -> &Redis {
        let primary = self.primary().await.addr();
        &self.servers[usize::from(self.servers[0].addr() == primary)]
    }

    /// Promotes the replica, and returns the old primary. The old one goes on acknowledging
    /// writes, all of which are lost, until a Sentinel demotes it some ten seconds later.
    pub async fn failover(&self) -> &Redis {
        let old = self.primary_with_synced_replica().await;
        // A Sentinel may accept the order and then abandon the failover, so it is repeated.
        let switched = || async {
            let leader = &self.sentinels[0];
            let named = leader.command(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME]).await;
            let is_old = named.ends_with(&format!("\n{}", old.addr().port()));
            if is_old {
                // The order is refused while an earlier failover is in progress.
                let _ = leader.try_command(&["SENTINEL", "FAILOVER", NAME]).await;
            }
            !is_old
        };
        eventually("a Sentinel promotes the replica", switched).await;
        self.wait_until_replaced(old).await;
        old
    }

    /// Kills the primary, waits for the replica to take over, and returns the dead server.
    /// If that server is restarted, it becomes the replica.
    pub async fn kill_primary(&self) -> &Redis {
        let old = self.primary_with_synced_replica().await;
        old.kill();
        self.wait_until_replaced(old).await;
        old
    }

    /// Waits until the replica has every write so far.
    pub async fn replicate(&self) {
        self.primary_with_synced_replica().await.wait_for_replica(self.replica().await).await;
    }

    async fn primary_with_synced_replica(&self) -> &Redis {
        eventually("the replica follows", || async {
            self.replica().await.is_synced_replica().await
        })
        .await;
        self.primary().await
    }

    async fn wait_until_replaced(&self, old: &Redis) {
        let promoted =
            || async { self.agreed_primary().await.filter(|new| new.addr() != old.addr()) };
        eventually("the replica is promoted", promoted).await;
    }

    async fn agreed_primary(&self) -> Option<&Redis> {
        let running = self.sentinels.iter().filter(|sentinel| sentinel.pid().is_some());
        let ask = running
            .map(|sentinel| sentinel.command(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME]));
        let answers = join_all(ask).await;
        self.servers.iter().find(|server| {
            answers.iter().all(|answer| *answer == format!("127.0.0.1\n{}", server.addr().port()))
        })
    }
}
