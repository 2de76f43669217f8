//! The Bounded promise: sessions and streams that come and go leave nothing behind.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mcpcast_testkit::{Redis, eventually, within};
use serde_json::json;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::support::{Node, RawClient, RequestError, SourceOfTruth, long_run_length};

const CLIENTS: usize = 8;
/// How often each client comes back.
const VISIT_INTERVAL: Duration = Duration::from_millis(200);

/// Uses a session, a sessionless stream and HTTP+SSE. Of every three sessions, one is deleted, one
/// is abandoned, and one is resumed and then abandoned.
async fn visit(client: &RawClient, number: u64) -> Result<(), RequestError> {
    // A node remembers each URI that changed, up to a limit. With only 100, it soon has all.
    let changing = format!("cached://{}", number % 100);
    let uris = [changing.clone(), format!("cached://{}", number + 100)];
    let session = client.begin_session().await?;
    for uri in &uris {
        client.subscribe(&session, uri).await?;
    }
    let mut streams = vec![client.open_stream(&session, None).await?, client.listen(&uris).await?];
    client.publish(&[changing]).await?;
    for stream in &mut streams {
        within("a notification", stream.changed()).await;
    }
    client.read(Some(&session), &uris[1]).await?;
    client.get("/sse").await?.chunk().await?;
    match number % 3 {
        0 => client.end_session(&session).await,
        1 => client.open_stream(&session, streams[0].last_id.as_deref()).await.map(drop),
        _ => Ok(()),
    }
}

/// Returns Redis's connections, channels and keys.
async fn footprint(redis: &Redis) -> [String; 3] {
    let clients = redis.info("connected_clients").await.unwrap();
    [clients, redis.command(&["PUBSUB", "CHANNELS"]).await, redis.command(&["DBSIZE"]).await]
}

/// Has clients come and go on two nodes, and returns the resident KiB of each node at the end of
/// every tenth of `length`.
async fn churn(length: Duration) -> Vec<[u64; 2]> {
    let redis = Redis::start().await;
    let truth = SourceOfTruth::new();
    let url = redis.url();
    let settings = json!({ "session_idle_ms": 5000, "cache_bytes": 65536 });
    let nodes = join_all([(); 2].map(|()| Node::start(&url, &truth, &settings))).await;
    for node in &nodes {
        node.client.publish(&["cached://0".into()]).await.unwrap();
    }
    let baseline = footprint(&redis).await;
    let client = RawClient::to(nodes.iter().map(|node| node.addr));
    let started = Instant::now();
    let visits = AtomicU64::new(0);
    let refused = AtomicU64::new(0);
    let visitor = async |()| {
        let mut turns = interval(VISIT_INTERVAL);
        turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while started.elapsed() < length {
            turns.tick().await;
            match visit(&client, visits.fetch_add(1, Ordering::Relaxed)).await {
                Err(RequestError::Unavailable) => {
                    refused.fetch_add(1, Ordering::Relaxed);
                }
                visited => visited.unwrap(),
            }
        }
    };
    let sample = async {
        let mut memory = Vec::new();
        for _ in 0..10 {
            sleep(length / 10).await;
            memory.push([nodes[0].memory_kib(), nodes[1].memory_kib()]);
            let keyspace = redis.info("db0").await.unwrap();
            let counts: Vec<_> = keyspace.split(['=', ',']).collect();
            assert_eq!(counts[1], counts[3], "every key expires: {keyspace}");
        }
        memory
    };
    let (_, memory) = tokio::join!(join_all([(); CLIENTS].map(visitor)), sample);
    println!("{visits:?} visits, {refused:?} refused; KiB resident: {memory:?}; {baseline:?}");
    assert!(refused.into_inner() * 10 < visits.into_inner());
    eventually("Redis is back at its baseline", || async {
        let now = footprint(&redis).await;
        if now == baseline { Ok(()) } else { Err((now, &baseline)) }
    })
    .await;
    memory
}

#[tokio::test]
async fn redis_returns_to_its_baseline_after_sessions_and_streams_come_and_go() {
    churn(Duration::from_secs(3)).await;
}

#[tokio::test]
#[ignore = "runs for MINUTES, ten by default"]
async fn long_run_of_churn() {
    let memory = churn(long_run_length()).await;
    for (warm, last) in memory[1].into_iter().zip(memory[9]) {
        assert!(last < warm + 1024, "KiB resident: {memory:?}");
    }
}
