/// Why a TLS configuration could not be made. No variant holds any part of a private key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The built-in cryptography does not run on this processor, and no other is installed.
    #[error(
        "the built-in TLS cryptography does not run on this processor: the program must first \
         call rustls's CryptoProvider::install_default"
    )]
    NoProvider,
    /// Neither the system nor `SSL_CERT_FILE` has a usable certificate authority.
    #[error("no CA certificates were found: install the system's, or set SSL_CERT_FILE")]
    NoSystemRoots(#[source] Option<Box<dyn std::error::Error + Send + Sync>>),
    /// The given certificate authorities cannot be read.
    #[error("the CA file holds no PEM certificate, or a damaged one")]
    InvalidRoots,
    /// The client's certificate cannot be read.
    #[error("the client certificate file holds no PEM certificate, or a damaged one")]
    InvalidCertificate,
    /// The client's private key cannot be read.
    #[error("the key file holds no unencrypted PEM private key")]
    InvalidKey,
    /// rustls refused the configuration, such as a key that does not match its certificate.
    #[error("the TLS configuration is not usable: {0}")]
    Refused(#[from] rustls::Error),
}
