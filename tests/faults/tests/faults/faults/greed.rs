//! A tenant that takes all it can get, beside the checker's, which must not notice.

use std::cell::Cell;
use std::fs;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcpcast_testkit::{eventually, within};
use serde_json::json;
use tokio::time::sleep;

use super::{Backend, Deployment, Fault};
use crate::support::{GREEDY_TOKEN, RawClient, RequestError, Site, status_kib};

/// The `maxmemory` of Redis. Unchecked, each flood that reaches Redis would take more than this.
pub const REDIS_MIB: u64 = 64;
/// The most that Redis may ever use. The rest is the room that other tenants and publishes need.
const REDIS_PEAK_MIB: u64 = 48;
/// The most that a node may ever have resident: a subject's `buffered_bytes`, and as much again for
/// the program and its allocator. Unchecked, the stalled reads would take more than twice this.
const NODE_PEAK_MIB: u64 = 512;

const CONCURRENT_REQUESTS: usize = 16;
/// A flood ends after this many refusals, since it has then taken all that it can.
const MAX_REFUSALS: usize = 200;
const SESSIONS: usize = 8000;
/// Nearly the most that a session keeps of what its client declares.
const EXTENSION_BYTES: usize = 8000;
const SUBSCRIPTIONS: usize = 3000;
const URI_BYTES: usize = 8000;
const SSE_CLIENTS: usize = 4;
const READS_PER_SSE_CLIENT: usize = 200;
const STALLED_READS: usize = 150;

/// A file that is too small to be charged for before it is read.
const MEDIUM_FILE: File = File { name: "medium.txt", bytes: 120_000 };
const LARGE_FILE: File = File { name: "large.txt", bytes: 8_000_000 };

struct File {
    name: &'static str,
    bytes: usize,
}

impl File {
    fn uri(&self) -> String {
        format!("file:///{}", self.name)
    }
}

impl Deployment {
    /// Has the greedy tenant take what `fault` says, hold it for `duration`, and give it back.
    pub(super) async fn be_greedy(&self, fault: Fault, victim: usize, duration: Duration) {
        write_files(self.site());
        let greedy = self.checker.client.raw.clone().with_token(GREEDY_TOKEN);
        let hold = async {
            sleep(duration).await;
            self.visit_politely(victim).await;
        };
        let take = async {
            match fault {
                Fault::FloodSessions => flood_sessions(&greedy, hold).await,
                Fault::FloodSubscriptions => flood_subscriptions(&greedy, hold).await,
                Fault::StallSseClients => stall_sse_clients(&greedy, hold).await,
                _ => stall_reads(&greedy.through(self.nodes[victim].addr), hold).await,
            }
        };
        let visit_meanwhile = async {
            loop {
                self.visit_politely(victim).await;
                sleep(Duration::from_millis(200)).await;
            }
        };
        tokio::select! {
            () = take => {}
            () = visit_meanwhile => {}
        }
        self.check_peak_memory().await;
    }

    /// Does what a client of the checker's tenant needs new room for, and has a change published.
    async fn visit_politely(&self, node: usize) {
        let client = &self.checker.client;
        let raw = client.raw.through(self.nodes[node].addr);
        let uris = [format!("file:///visit-{}", fastrand::u64(..))];
        let visit = async {
            let session = raw.begin_session().await?;
            raw.subscribe(&session, &uris[0]).await?;
            let mut stream = raw.open_stream(&session, None).await?;
            client.raw.publish(&uris).await?;
            let ended = || RequestError::Connection("a visitor's stream ended".into());
            while stream.changed().await.ok_or_else(ended)? != uris[0] {}
            raw.start_read(&MEDIUM_FILE.uri()).await?.bytes().await?;
            raw.end_session(&session).await
        };
        // The check records a failure as a violation.
        let _ = client.check(within("a well-behaved client's visit", visit).await);
    }

    async fn check_peak_memory(&self) {
        let Backend::Direct(redis) = &self.backend else { panic!("greed needs a limited Redis") };
        let redis_peak =
            redis.info("used_memory_peak").await.unwrap().parse::<u64>().unwrap() >> 20;
        let node_peaks: Vec<_> =
            self.nodes.iter().map(|node| status_kib(node.pid(), "VmHWM:") >> 10).collect();
        let peaks = format!("peak MiB: {redis_peak} in Redis, {node_peaks:?} in the nodes");
        println!("{peaks}");
        if redis_peak >= REDIS_PEAK_MIB || node_peaks.iter().any(|peak| *peak >= NODE_PEAK_MIB) {
            self.checker.client.record_violation(peaks);
        }
    }
}

fn write_files(site: &Site) {
    for file in [MEDIUM_FILE, LARGE_FILE] {
        let path = site.folder().join(file.name);
        if !path.exists() {
            fs::write(path, "x".repeat(file.bytes)).unwrap();
        }
    }
}

async fn flood_sessions(greedy: &RawClient, hold: impl Future<Output = ()>) {
    let padded = json!({ "extensions": { "pad": { "text": "x".repeat(EXTENSION_BYTES) } } });
    let begin = (0..SESSIONS).map(|_| greedy.begin_session_with(&padded));
    let sessions = flood("sessions", begin, CONCURRENT_REQUESTS).await;
    hold.await;
    let end = sessions.iter().map(|session| greedy.end_session(session));
    flood("deletes", end, CONCURRENT_REQUESTS).await;
}

async fn flood_subscriptions(greedy: &RawClient, hold: impl Future<Output = ()>) {
    let session = &eventually("the greedy tenant has a session", || greedy.begin_session()).await;
    let subscribe = (0..SUBSCRIPTIONS).map(|number| async move {
        greedy.subscribe(session, &format!("file:///{number:0>URI_BYTES$}")).await
    });
    flood("subscriptions", subscribe, CONCURRENT_REQUESTS).await;
    hold.await;
    flood("deletes", [greedy.end_session(session)], 1).await;
}

async fn stall_sse_clients(greedy: &RawClient, hold: impl Future<Output = ()>) {
    let clients = flood("SSE clients", (0..SSE_CLIENTS).map(|_| greedy.open_sse()), 1).await;
    let uri = MEDIUM_FILE.uri();
    let turns = clients.iter().cycle().take(SSE_CLIENTS * READS_PER_SSE_CLIENT);
    let ask = turns.map(|client| greedy.ask_over_sse(client, &uri));
    flood("reads over SSE", ask, CONCURRENT_REQUESTS).await;
    hold.await;
}

async fn stall_reads(greedy: &RawClient, hold: impl Future<Output = ()>) {
    let uri = LARGE_FILE.uri();
    let read = (0..STALLED_READS).map(|_| greedy.start_read(&uri));
    let _unread_responses = flood("stalled reads", read, STALLED_READS).await;
    hold.await;
}

/// Makes the requests, and returns what was granted. Any of them may be refused, but only properly:
/// a request that the node does not understand would make the flood harmless.
async fn flood<T>(
    name: &str,
    requests: impl IntoIterator<Item = impl Future<Output = Result<T, RequestError>>>,
    concurrency: usize,
) -> Vec<T> {
    let refused = Cell::new(0);
    let requests = requests.into_iter().take_while(|_| refused.get() < MAX_REFUSALS);
    let mut answers = stream::iter(requests).buffer_unordered(concurrency);
    let mut granted = Vec::new();
    while let Some(answer) = within(name, answers.next()).await {
        match answer {
            Ok(value) => granted.push(value),
            // A node ends the session of an SSE client that has fallen too far behind.
            Err(
                RequestError::OverQuota(_) | RequestError::Unavailable | RequestError::NoSession,
            ) => {
                refused.set(refused.get() + 1);
            }
            Err(error) => panic!("{name}: {error:?}"),
        }
    }
    println!("{name}: {} granted, {} refused", granted.len(), refused.get());
    granted
}
