use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::Error;

/// The certificate authorities that a client trusts.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Roots<'a> {
    /// The system's, and those in the file that `SSL_CERT_FILE` names.
    ///
    /// As with OpenSSL, `SSL_CERT_DIR` replaces the system's directories. On macOS and Windows,
    /// either variable replaces the system's store.
    System,
    /// Only those in this PEM text.
    Pem(&'a [u8]),
}

impl Roots<'_> {
    pub(crate) fn load(self) -> Result<RootCertStore, Error> {
        match self {
            Self::System => load_system(),
            Self::Pem(pem) => {
                let mut store = RootCertStore::empty();
                for certificate in parse_certificates(pem).ok_or(Error::InvalidRoots)? {
                    store.add(certificate).map_err(|_| Error::InvalidRoots)?;
                }
                Ok(store)
            }
        }
    }
}

/// Returns the certificates in PEM text, or `None` if it has none or is damaged.
pub(crate) fn parse_certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> =
        CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
    (!certificates.is_empty()).then_some(certificates)
}

fn load_system() -> Result<RootCertStore, Error> {
    let found = rustls_native_certs::load_native_certs();
    let mut store = RootCertStore::empty();
    // A system's store often has a few certificates that rustls cannot use.
    store.add_parsable_certificates(found.certs);

    // With `SSL_CERT_FILE` set, the call above reads that file and leaves out the system's roots.
    #[cfg(all(unix, not(target_os = "macos")))]
    if std::env::var_os("SSL_CERT_FILE").is_some() && std::env::var_os("SSL_CERT_DIR").is_none() {
        for directory in openssl_probe::candidate_cert_dirs() {
            let system = rustls_native_certs::load_certs_from_paths(None, Some(directory));
            store.add_parsable_certificates(system.certs);
        }
    }

    if store.is_empty() {
        return Err(Error::NoSystemRoots(found.errors.into_iter().next().map(Into::into)));
    }
    Ok(store)
}
