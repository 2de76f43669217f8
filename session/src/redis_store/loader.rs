//! Lets concurrent loads share one script call, since every request in a session makes a load.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use futures_util::future::join_all;
use mcpcast_redis::{
    Error,
    backend::{BatchHandler, Client, Script},
};
use tokio::sync::oneshot;

static LOAD: Script = Script::new(include_str!("lua/load.lua"));

/// The most keys in one script call, so that no call blocks Redis for long.
const MAX_KEYS_PER_CALL: usize = 256;

pub(super) struct LoadRequest {
    pub key: String,
    /// The session's new idle time, or 0 to leave it as it is.
    pub idle_millis: u64,
    /// Receives the session's record, if the session exists.
    pub reply: oneshot::Sender<Result<Option<String>, Error>>,
}

pub(super) struct Loader {
    client: Client,
    /// Whether Redis has refused keys of several hash slots. A sharded Redis behind one address may
    /// show no other sign of it.
    refuses_batches: AtomicBool,
}

impl BatchHandler for Loader {
    type Request = LoadRequest;

    async fn handle(self: Arc<Self>, mut requests: Vec<LoadRequest>) {
        // In a sharded Redis each session has its own slot, and so needs its own script call. The
        // calls still share writes to the socket.
        let is_sharded = self.client.is_cluster() || self.refuses_batches.load(Ordering::Relaxed);
        let per_call = if is_sharded { 1 } else { MAX_KEYS_PER_CALL };
        let mut calls = Vec::new();
        while requests.len() > per_call {
            calls.push(self.load(requests.split_off(requests.len() - per_call)));
        }
        calls.push(self.load(requests));
        join_all(calls).await;
    }
}

impl Loader {
    pub fn new(client: Client) -> Self {
        Self { client, refuses_batches: AtomicBool::new(false) }
    }

    /// Answers `requests`, which is not empty, with one script call if Redis allows that.
    async fn load(&self, requests: Vec<LoadRequest>) {
        let keys: Vec<_> = requests.iter().map(|request| request.key.as_str()).collect();
        let idle_times: Vec<_> = requests.iter().map(|request| request.idle_millis).collect();
        // Sending a reply fails only if its caller has stopped waiting.
        match self.client.eval::<Vec<Option<String>>>(&LOAD, &keys, idle_times).await {
            Ok(records) => {
                for (request, record) in requests.into_iter().zip(records) {
                    let _ = request.reply.send(Ok(record));
                }
            }
            Err(error) if error.is_cross_slot() && requests.len() > 1 => {
                self.refuses_batches.store(true, Ordering::Relaxed);
                let calls = requests.into_iter().map(|request| self.load(vec![request]));
                Box::pin(join_all(calls)).await;
            }
            Err(error) => {
                for request in requests {
                    let _ = request.reply.send(Err(error.clone()));
                }
            }
        }
    }
}
