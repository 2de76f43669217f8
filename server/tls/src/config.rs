use std::fmt;

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{PrivateKeyDer, pem::PemObject},
};

use crate::{Error, Roots, provider, roots::parse_certificates};

/// A client's certificate and private key.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    /// The certificate as PEM text, followed by any intermediate ones.
    pub certificate: &'a [u8],
    /// The unencrypted private key as PEM text.
    pub key: &'a [u8],
}

impl fmt::Debug for Identity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}

/// Makes a configuration that trusts `roots`, and presents `identity` to a server that asks.
pub fn client_config(
    roots: Roots<'_>,
    identity: Option<Identity<'_>>,
) -> Result<ClientConfig, Error> {
    let provider = provider::for_handshakes()?;
    // Some providers are slow to seed their generator. Doing that now keeps it out of the first
    // connection's time limit, and a failure shows again in the handshake.
    let _ = provider.secure_random.fill(&mut [0]);
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots.load()?);
    let Some(identity) = identity else { return Ok(builder.with_no_client_auth()) };
    let chain = parse_certificates(identity.certificate).ok_or(Error::InvalidCertificate)?;
    // The parser's own error is left out because it may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(identity.key).map_err(|_| Error::InvalidKey)?;
    Ok(builder.with_client_auth_cert(chain, key)?)
}

/// Makes a configuration for an HTTP client, to pass to reqwest's `tls_backend_preconfigured`.
///
/// It offers HTTP/2 and HTTP/1.1. If the client `needs_tls`, it trusts [`Roots::System`]. Otherwise
/// it trusts nothing, since loading the system's roots is slow and fails where there are none.
pub fn http_config(needs_tls: bool) -> Result<ClientConfig, Error> {
    let mut config = if needs_tls {
        client_config(Roots::System, None)?
    } else {
        ClientConfig::builder_with_provider(provider::unchecked()?)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(RootCertStore::empty())
            .with_no_client_auth()
    };
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

/// Starts a reqwest client that uses [`http_config`].
///
/// Use this in place of `reqwest::Client::builder`, whose clients panic unless the application
/// has installed a provider. The builder's own TLS settings have no effect.
#[cfg(feature = "reqwest")]
pub fn http_client(needs_tls: bool) -> Result<reqwest::ClientBuilder, Error> {
    Ok(reqwest::Client::builder().tls_backend_preconfigured(http_config(needs_tls)?))
}
