//! TLS for `rediss://` URLs. redis-rs takes no configuration but its own, so it is handed a stream.

use std::{io, sync::Arc};

use mcpcast_tls::{Identity, Roots};
use tokio::net::TcpStream;
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{self, CertificateError, pki_types::ServerName},
};

use crate::{Error, settings::TlsFiles};

/// The TLS configuration for every server of one deployment.
#[derive(Clone)]
pub(crate) struct Tls(TlsConnector);

impl Tls {
    pub fn new(files: &TlsFiles) -> Result<Self, Error> {
        let roots = files.ca.as_deref().map_or(Roots::System, Roots::Pem);
        let identity = match (&files.cert, &files.key) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            _ => None,
        };
        match mcpcast_tls::client_config(roots, identity) {
            Ok(config) => Ok(Self(Arc::new(config).into())),
            Err(error) => Err(Error::Setting(error.to_string())),
        }
    }

    /// Returns whether a handshake failed because the certificate is for another name.
    pub fn is_wrong_name(error: &io::Error) -> bool {
        matches!(
            error.get_ref().and_then(|cause| cause.downcast_ref()),
            Some(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
            ))
        )
    }

    /// Performs the handshake, and checks that the server's certificate covers `host`.
    pub async fn connect(&self, host: &str, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        self.0.connect(name, stream).await
    }
}
