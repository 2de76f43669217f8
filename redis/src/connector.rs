//! Opens connections to one server: TCP, then TLS if the URL asks for it, then the login.

use std::{
    io,
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_util::future::select_ok;
use redis::{PushInfo, RedisConnectionInfo};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, lookup_host};

use crate::{
    Error,
    backend::Connection,
    settings::{Address, Settings},
    tls::Tls,
};

/// Keeps an idle connection in the tables of firewalls and NAT gateways.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(crate) struct Connector {
    address: Address,
    /// The address as errors show it.
    name: Arc<str>,
    login: RedisConnectionInfo,
    tls: Option<Tls>,
    /// The server's certificate must cover one of these.
    certificate_names: Vec<String>,
    /// The index of the name to try first, which is the one that worked last.
    first_name: AtomicUsize,
}

impl Connector {
    pub fn new(address: Address, login: RedisConnectionInfo, settings: &Settings) -> Self {
        let mut certificate_names = vec![address.host.clone()];
        // A managed Cluster announces IP addresses, while its certificate has the name in the URL.
        if address.host.parse::<IpAddr>().is_ok() && !settings.hosts.contains(&address) {
            for seed in &settings.hosts {
                if !certificate_names.contains(&seed.host) {
                    certificate_names.push(seed.host.clone());
                }
            }
        }
        Self {
            name: address.to_string().into(),
            address,
            login,
            tls: settings.tls.clone(),
            certificate_names,
            first_name: AtomicUsize::new(0),
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Opens a connection whose pushes go to `on_push`. The caller sets the time limit.
    pub async fn connect(
        &self,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<Connection, Error> {
        let failed = |error: io::Error| Error::command(&self.name, error);
        let Some(tls) = &self.tls else {
            let stream = self.connect_tcp().await.map_err(failed)?;
            return Connection::start(stream, &self.name, &self.login, on_push).await;
        };
        let mut index = self.first_name.load(Ordering::Relaxed);
        let mut names_left = self.certificate_names.len();
        let stream = loop {
            let stream = self.connect_tcp().await.map_err(failed)?;
            names_left -= 1;
            match tls.connect(&self.certificate_names[index], stream).await {
                Err(error) if names_left > 0 && Tls::is_wrong_name(&error) => {
                    index = (index + 1) % self.certificate_names.len();
                    // This is stored at once, since a distant caller may run out of time.
                    self.first_name.store(index, Ordering::Relaxed);
                }
                result => break result.map_err(failed)?,
            }
        };
        Connection::start(stream, &self.name, &self.login, on_push).await
    }

    /// Returns the error for a caller whose time limit has passed.
    pub fn timeout_error(&self) -> Error {
        Error::Timeout { address: self.name.clone() }
    }

    /// Tries all of the host's addresses at once, so that a silent one does not use up the time.
    async fn connect_tcp(&self) -> io::Result<TcpStream> {
        let addresses = lookup_host((self.address.host.as_str(), self.address.port)).await?;
        let attempts: Vec<_> =
            addresses.map(|address| Box::pin(TcpStream::connect(address))).collect();
        if attempts.is_empty() {
            return Err(io::Error::new(io::ErrorKind::NotFound, "the host has no address"));
        }
        let (stream, _slower) = select_ok(attempts).await?;
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        Ok(stream)
    }
}
