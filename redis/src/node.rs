//! One server, and the one connection to it that all commands share.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use deadpool_redis::{Manager, Pool, PoolError};
use parking_lot::Mutex;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, IntoConnectionInfo, PushInfo, PushKind,
    RedisConnectionInfo, RedisError, TlsCertificates,
    io::tcp::{TcpSettings, socket2::TcpKeepalive},
};
use tokio::time::{Instant, timeout_at};

use crate::{
    Error,
    backend::{Backoff, Connection},
    settings::Address,
};

/// Short, because callers are refused during a pause even if Redis is already back.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Keeps an idle connection in the tables of firewalls and NAT gateways.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(crate) struct Node {
    pub address: Address,
    name: Arc<str>,
    client: Client,
    /// Owns, checks and replaces the connection. A checkout costs a round trip, hence `shared`.
    pool: Pool,
    shared: Arc<Mutex<Option<Connection>>>,
    /// Locked while connecting, so that one caller tries for all.
    failure: tokio::sync::Mutex<Option<Failure>>,
}

struct Failure {
    error: Error,
    retry_at: Instant,
    backoff: Backoff,
}

impl Node {
    pub fn new(
        address: &Address,
        login: &RedisConnectionInfo,
        tls: Option<&TlsCertificates>,
    ) -> Result<Self, Error> {
        let invalid = |error: &dyn std::error::Error| Error::Setting(error.to_string());
        let client = client(address, login, tls).map_err(|error| invalid(&error))?;
        let shared = Arc::default();
        let config = config(forget_on_close(Arc::downgrade(&shared)));
        let manager = Manager::new_with_config(client.get_connection_info().clone(), config);
        let pool = Pool::builder(manager.map_err(|error| invalid(&error))?).max_size(1).build();
        let pool = pool.map_err(|error| invalid(&error))?;
        let (name, address) = (address.to_string().into(), address.clone());
        Ok(Self { address, name, client, pool, shared, failure: None.into() })
    }

    /// Runs `operation` on the shared connection, and replaces that if it proves useless.
    pub async fn run<T, F>(
        &self,
        deadline: Instant,
        operation: impl FnOnce(Connection) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let connection = match self.current() {
            Some(connection) => connection,
            None => Box::pin(self.connect(deadline)).await?,
        };
        let result = self.by(deadline, operation(connection.clone())).await;
        if result.as_ref().is_err_and(Error::needs_reconnect)
            && self.shared.lock().take_if(|shared| shared.is(&connection)).is_some()
        {
            self.pool.retain(|_, _| false);
        }
        result
    }

    /// Opens a connection outside the pool, whose pushes go to `on_push`.
    pub async fn connect_dedicated(
        &self,
        deadline: Instant,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<Connection, Error> {
        let config = config(on_push);
        self.by(deadline, async {
            let link = self.client.get_multiplexed_async_connection_with_config(&config).await;
            Connection::identify(link.map_err(|error| self.failed(error))?, self.name.clone()).await
        })
        .await
    }

    fn current(&self) -> Option<Connection> {
        self.shared.lock().clone()
    }

    async fn connect(&self, deadline: Instant) -> Result<Connection, Error> {
        let mut failure = self.by(deadline, async { Ok(self.failure.lock().await) }).await?;
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        if let Some(failure) = failure.as_ref().filter(|last| Instant::now() < last.retry_at) {
            return Err(failure.error.clone());
        }
        let result = self.by(deadline, self.check_out()).await;
        let backoff = failure.take().map(|last| last.backoff);
        match &result {
            Ok(connection) => *self.shared.lock() = Some(connection.clone()),
            Err(error) => {
                let mut backoff = backoff.unwrap_or_else(|| Backoff::up_to(LONGEST_PAUSE));
                let retry_at = Instant::now() + backoff.pause();
                *failure = Some(Failure { error: error.clone(), retry_at, backoff });
            }
        }
        result
    }

    async fn check_out(&self) -> Result<Connection, Error> {
        let link = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => self.failed(error),
            other => self.failed(std::io::Error::other(other).into()),
        })?;
        Connection::identify(link.clone(), self.name.clone()).await
    }

    async fn by<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let result = timeout_at(deadline, work).await;
        result.unwrap_or_else(|_| Err(Error::Timeout { address: self.name.clone() }))
    }

    fn failed(&self, source: RedisError) -> Error {
        Error::command(&self.name, source)
    }
}

/// Notices a connection that closes while idle, so that the next command does not fail on it.
fn forget_on_close(shared: Weak<Mutex<Option<Connection>>>) -> impl Fn(PushInfo) {
    move |push| {
        if let (PushKind::Disconnection, Some(shared)) = (push.kind, shared.upgrade()) {
            *shared.lock() = None;
        }
    }
}

fn config(on_push: impl Fn(PushInfo) + Send + Sync + 'static) -> AsyncConnectionConfig {
    AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None)
        .set_pipeline_buffer_size(1024)
        .set_push_sender(move |push| {
            on_push(push);
            Ok::<_, ()>(())
        })
}

fn client(
    address: &Address,
    login: &RedisConnectionInfo,
    tls: Option<&TlsCertificates>,
) -> Result<Client, RedisError> {
    let Address { host, port } = address.clone();
    let address = match tls {
        Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
        None => ConnectionAddr::Tcp(host, port),
    };
    let keepalive = TcpKeepalive::new().with_time(KEEPALIVE);
    let info = address
        .into_connection_info()?
        .set_redis_settings(login.clone())
        .set_tcp_settings(TcpSettings::default().set_nodelay(true).set_keepalive(keepalive));
    let Some(certificates) = tls else { return Client::open(info) };
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    // Seeding the generator is slow, once. Here it does not count against a call's time limit.
    let _ = provider.secure_random.fill(&mut [0]);
    // rustls panics if a program has two providers and chose neither. An earlier choice stands.
    let _ = provider.install_default();
    Client::build_with_tls(info, certificates.clone())
}
