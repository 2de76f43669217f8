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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{env, process::Command};

    use mcpcast_testkit::Certificates;

    use super::*;

    /// Returns how many system roots a new process trusts with these `SSL_CERT_*` variables.
    fn count_roots(variables: &[(&str, &str)]) -> usize {
        let output = Command::new(env::current_exe().unwrap())
            .args(["print_root_count", "--ignored", "--nocapture"])
            .env_remove("SSL_CERT_FILE")
            .env_remove("SSL_CERT_DIR")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        str::from_utf8(&output.stderr).unwrap().trim().parse().unwrap()
    }

    #[test]
    #[ignore = "`count_roots` runs it in a process with an environment of its own"]
    fn print_root_count() {
        let mut roots = Roots::System.load().map_or(Vec::new(), |store| store.roots);
        roots.sort_by_key(|root| (root.subject.to_vec(), root.subject_public_key_info.to_vec()));
        roots.dedup();
        eprintln!("{}", roots.len());
    }

    #[test]
    fn ssl_cert_file_adds_to_the_system_roots_unless_ssl_cert_dir_replaces_them() {
        let certificates = Certificates::generate();
        let ca = certificates.path("ca.pem");
        let no_directory = certificates.path("none");
        assert_eq!(count_roots(&[("SSL_CERT_FILE", &ca)]), count_roots(&[]) + 1);
        assert_eq!(count_roots(&[("SSL_CERT_FILE", &ca), ("SSL_CERT_DIR", &no_directory)]), 1);
    }
}
