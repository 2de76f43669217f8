//! Opens connections to one server: TCP, then TLS if the URL asks for it, then the login.

use std::{io, sync::Arc, time::Duration};

use futures_util::future::select_ok;
use redis::{PushInfo, RedisConnectionInfo};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, lookup_host};

use crate::{Error, backend::Connection, settings::Address, tls::Tls};

/// Keeps an idle connection in the tables of firewalls and NAT gateways.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(crate) struct Connector {
    address: Address,
    /// The address as errors show it.
    name: Arc<str>,
    login: RedisConnectionInfo,
    tls: Option<Tls>,
}

impl Connector {
    pub fn new(address: Address, login: RedisConnectionInfo, tls: Option<Tls>) -> Self {
        Self { name: address.to_string().into(), address, login, tls }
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
        let stream = self.connect_tcp().await.map_err(failed)?;
        match &self.tls {
            None => Connection::start(stream, &self.name, &self.login, on_push).await,
            Some(tls) => {
                let stream = tls.connect(&self.address.host, stream).await.map_err(failed)?;
                Connection::start(stream, &self.name, &self.login, on_push).await
            }
        }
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
