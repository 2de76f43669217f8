//! Many listeners, and the proof that each hears of each publish exactly once.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, ensure};
use bench_common::fixtures::ENTRY_PREFIX;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Notify;

use crate::events::{self, Events};
use crate::http::Connection;
use crate::mcp;

/// Streams that are being opened at any moment.
const OPENING: usize = 64;

/// The most that `axum::serve` allows.
const STREAMS_PER_HTTP2_CONNECTION: usize = 200;

/// The ids of notebook entries.
pub type Entries = Range<usize>;

/// One publish, and what has come of it so far.
#[derive(Default)]
struct Wave {
    number: usize,
    entries: Entries,
    owed: usize,
    arrivals: Vec<Instant>,
    failure: Option<Error>,
}

#[derive(Default)]
struct Tally {
    wave: RefCell<Wave>,
    settled: Notify,
}

pub struct Audience {
    tally: Rc<Tally>,
    publisher: Connection,
}

impl Audience {
    /// An audience of nobody, whose publishes go to the node at `publish_to`.
    pub async fn new(publish_to: SocketAddr) -> Result<Self> {
        Ok(Self { tally: Rc::default(), publisher: Connection::open(publish_to).await? })
    }

    /// Adds a listener on an HTTP/1.1 connection of its own for each of `interests`.
    pub async fn join(
        &self,
        node: SocketAddr,
        interests: impl IntoIterator<Item = Entries>,
    ) -> Result<()> {
        let open = async |entries: Entries| {
            self.follow(Events::listen(node, &mcp::entries(entries.clone())).await?, entries);
            Ok(())
        };
        stream::iter(interests).map(Ok).try_for_each_concurrent(OPENING, open).await
    }

    /// Adds listeners that share HTTP/2 connections.
    pub async fn join_http2(&self, node: SocketAddr, interests: &[Entries]) -> Result<()> {
        for interests in interests.chunks(STREAMS_PER_HTTP2_CONNECTION) {
            let connection = events::connect_http2(node).await?;
            let open = async |entries: &Entries| {
                let request = mcp::listen(&mcp::entries(entries.clone()));
                let events = Events::open_http2(connection.clone(), request).await?;
                self.follow(events.acknowledged(entries.len()).await?, entries.clone());
                anyhow::Ok(())
            };
            stream::iter(interests).map(Ok).try_for_each_concurrent(OPENING, open).await?;
        }
        Ok(())
    }

    /// Publishes `entries` in one request, and waits for `owed` deliveries. Gives the delay of
    /// each.
    pub async fn publish(&mut self, entries: Entries, owed: usize) -> Result<Vec<Duration>> {
        let request = mcp::publish(&mcp::entries(entries.clone())).encode();
        let publish = async { self.publisher.exchange(&request).await?.success().map(drop) };
        self.tally.observe(entries, owed, publish).await
    }

    /// The same for a publish that `cause` makes in some other way.
    pub async fn observe(
        &self,
        entries: Entries,
        owed: usize,
        cause: impl Future<Output = Result<()>>,
    ) -> Result<Vec<Duration>> {
        self.tally.observe(entries, owed, cause).await
    }

    fn follow(&self, mut events: Events, entries: Entries) {
        let tally = self.tally.clone();
        tokio::task::spawn_local(async move {
            let mut last_waves = vec![0; entries.len()];
            let failure = loop {
                let heard = events.updated(|uri| tally.count(uri, &entries, &mut last_waves)).await;
                if let Err(failure) = heard.flatten() {
                    break failure;
                }
            };
            tally.wave.borrow_mut().failure.get_or_insert(failure);
            tally.settled.notify_one();
        });
    }
}

impl Tally {
    async fn observe(
        &self,
        entries: Entries,
        owed: usize,
        cause: impl Future<Output = Result<()>>,
    ) -> Result<Vec<Duration>> {
        self.wave.replace_with(|last| Wave {
            number: last.number + 1,
            entries,
            owed,
            arrivals: Vec::with_capacity(owed),
            failure: last.failure.take(),
        });
        let started = Instant::now();
        cause.await?;
        self.settled.notified().await;
        let mut wave = self.wave.borrow_mut();
        wave.failure.take().map_or(Ok(()), Err)?;
        ensure!(wave.arrivals.len() == owed, "{} deliveries, not {owed}", wave.arrivals.len());
        Ok(wave.arrivals.iter().map(|&arrival| arrival - started).collect())
    }

    /// Counts a delivery to a listener on `entries`, which last heard of each in `last_waves`.
    fn count(&self, uri: &str, entries: &Entries, last_waves: &mut [usize]) -> Result<()> {
        let mut wave = self.wave.borrow_mut();
        let id = uri.strip_prefix(ENTRY_PREFIX).and_then(|id| id.parse().ok());
        let id = id.filter(|id| entries.contains(id) && wave.entries.contains(id));
        let place =
            id.with_context(|| format!("a needless notification of {uri}"))? - entries.start;
        let last = std::mem::replace(&mut last_waves[place], wave.number);
        ensure!(last != wave.number, "a repeated notification of {uri}");
        wave.arrivals.push(Instant::now());
        if wave.arrivals.len() == wave.owed {
            self.settled.notify_one();
        }
        Ok(())
    }
}
