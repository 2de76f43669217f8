//! One Redis server or Sentinel, and the one connection to it that all commands share.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use backon::ExponentialBackoff;
use parking_lot::Mutex;
use redis::PushInfo;
use tokio::time::{Instant, timeout_at};

use crate::{
    Error,
    backend::{Connection, backoff},
    connector::Connector,
    settings::Address,
};

/// The longest pause between attempts to connect. It is short because callers are refused during a
/// pause, even if Redis is already back.
const MAX_RECONNECT_DELAY: Duration = Duration::from_millis(250);

pub(crate) struct Endpoint {
    connector: Connector,
    shared: Mutex<Option<Connection>>,
    /// The id of the Redis process that the newest connection reached.
    run_id: Mutex<Option<Arc<str>>>,
    is_replicated: AtomicBool,
    /// This is locked while connecting, so that one caller connects on behalf of all.
    last_failure: tokio::sync::Mutex<Option<ConnectFailure>>,
}

struct ConnectFailure {
    error: Error,
    retry_at: Instant,
    pauses: ExponentialBackoff,
}

impl Endpoint {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            shared: Mutex::default(),
            run_id: Mutex::default(),
            is_replicated: AtomicBool::new(false),
            last_failure: None.into(),
        }
    }

    pub fn address(&self) -> &Address {
        self.connector.address()
    }

    /// Returns whether any server at this address was seen to take part in replication.
    pub fn is_replicated(&self) -> bool {
        self.is_replicated.load(Ordering::Relaxed)
    }

    /// Returns whether `connection` leads to the process that was last found at this address.
    pub fn is_reached_by(&self, connection: &Connection) -> bool {
        self.address().to_string() == connection.address()
            && self.run_id.lock().as_ref() == Some(connection.run_id())
    }

    /// Runs `operation` on the shared connection, and discards the connection if it is broken.
    pub async fn run<T, F>(
        &self,
        deadline: Instant,
        operation: impl FnOnce(Connection) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let connection = match self.open_connection() {
            Some(connection) => connection,
            None => Box::pin(self.connect_shared(deadline)).await?,
        };
        let result = self.with_deadline(deadline, operation(connection.clone())).await;
        if result.as_ref().is_err_and(Error::needs_reconnect) {
            let mut shared = self.shared.lock();
            // Another caller may have replaced the connection already.
            if shared.as_ref().is_some_and(|shared| shared.is_clone_of(&connection)) {
                *shared = None;
            }
        }
        result
    }

    /// Opens an unshared connection, whose pushes go to `on_push`.
    pub async fn connect_dedicated(
        &self,
        deadline: Instant,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<Connection, Error> {
        self.with_deadline(deadline, Box::pin(self.connect(on_push))).await
    }

    /// Connects, and gives up the shared connection if the address now leads to another process.
    async fn connect(
        &self,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<Connection, Error> {
        let connection = self.connector.connect(on_push).await?;
        self.is_replicated.fetch_or(connection.is_replicated, Ordering::Relaxed);
        *self.run_id.lock() = Some(connection.run_id().clone());
        self.shared.lock().take_if(|shared| shared.run_id() != connection.run_id());
        Ok(connection)
    }

    /// Returns the shared connection, unless there is none or it closed while it was idle.
    fn open_connection(&self) -> Option<Connection> {
        self.shared.lock().clone().filter(|connection| !connection.is_closed())
    }

    async fn connect_shared(&self, deadline: Instant) -> Result<Connection, Error> {
        let lock = async { Ok(self.last_failure.lock().await) };
        let mut last_failure = self.with_deadline(deadline, lock).await?;
        if let Some(connection) = self.open_connection() {
            return Ok(connection);
        }
        if let Some(failure) = &*last_failure
            && Instant::now() < failure.retry_at
        {
            return Err(failure.error.clone());
        }
        let result = self.with_deadline(deadline, self.connect(|_push| {})).await;
        let pauses = last_failure.take().map(|failure| failure.pauses);
        match &result {
            Ok(connection) => *self.shared.lock() = Some(connection.clone()),
            Err(error) => {
                let mut pauses = pauses.unwrap_or_else(|| backoff(MAX_RECONNECT_DELAY));
                let retry_at = Instant::now() + pauses.next().unwrap_or(MAX_RECONNECT_DELAY);
                *last_failure = Some(ConnectFailure { error: error.clone(), retry_at, pauses });
            }
        }
        result
    }

    async fn with_deadline<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let result = timeout_at(deadline, work).await;
        result.unwrap_or_else(|_| Err(self.connector.timeout_error()))
    }
}
