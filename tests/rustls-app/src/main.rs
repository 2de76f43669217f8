//! An application that uses rustls itself, and makes real TLS connections through mcpcast.
//!
//! A process has one default provider for good, so `run` starts a process for each scenario.

// rustls deprecates its implicit provider and `ring`, but applications still use both.
#![allow(deprecated)]

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use mcpcast::{Server, auth::Jwt, client::Client, hub::RedisHub};
use mcpcast_testkit::{Certificates, within};
#[cfg(feature = "aws-lc-rs")]
use rustls::crypto::aws_lc_rs::default_provider;
#[cfg(feature = "ring")]
use rustls::crypto::ring::default_provider;
use rustls::{
    ClientConfig, ServerConfig,
    crypto::{CryptoProvider, GetRandomFailed, SecureRandom},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [scenario, ca_file] = &arguments[..] else {
        panic!("usage: SSL_CERT_FILE=CA_FILE mcpcast-rustls-app implicit|installed CA_FILE")
    };
    let certificates = Certificates::generate();
    std::fs::copy(certificates.path("ca.pem"), ca_file).unwrap();
    match scenario.as_str() {
        "implicit" => the_implicit_provider_works_and_mcpcast_installs_none(&certificates).await,
        "installed" => mcpcast_uses_the_installed_provider(&certificates).await,
        other => panic!("there is no scenario `{other}`"),
    }
}

async fn the_implicit_provider_works_and_mcpcast_installs_none(certificates: &Certificates) {
    use_redis_over_tls(certificates).await;
    use_https(certificates).await;
    assert!(CryptoProvider::get_default().is_none(), "mcpcast installed a provider");

    // This panics if mcpcast has turned on the other provider's feature.
    let _ = ClientConfig::builder();
    use_redis_over_tls(certificates).await;
    use_https(certificates).await;
}

async fn mcpcast_uses_the_installed_provider(certificates: &Certificates) {
    static RANDOM: CountingRandom = CountingRandom(AtomicUsize::new(0));
    CryptoProvider { secure_random: &RANDOM, ..default_provider() }.install_default().unwrap();

    use_redis_over_tls(certificates).await;
    assert_ne!(RANDOM.0.swap(0, Ordering::Relaxed), 0, "Redis used another provider");
    use_https(certificates).await;
    assert_ne!(RANDOM.0.load(Ordering::Relaxed), 0, "HTTPS used another provider");
}

async fn use_redis_over_tls(certificates: &Certificates) {
    let (_redis, url) = certificates.start_redis(true).await;
    let [cert, key] = ["cert.pem", "key.pem"].map(|file| certificates.path(file));
    RedisHub::connect(&format!("{url}?cert={cert}&key={key}")).await.unwrap();
}

async fn use_https(certificates: &Certificates) {
    let url = serve_https(certificates).await;
    let client = Client::new(&url).unwrap();
    within("an answer over HTTPS", client.revision()).await.unwrap();

    let stranger = Client::new(&serve_https(&Certificates::generate()).await).unwrap();
    let refusal = within("a refusal", stranger.revision()).await.unwrap_err();
    assert!(format!("{refusal:?}").contains("InvalidCertificate"), "{refusal:?}");

    // Each of these makes an HTTP client too, without sending anything.
    Jwt::discover(&url, &url).unwrap();
    Client::new(&url.replace("https", "http")).unwrap();
}

/// Starts an mcpcast server behind a proxy that terminates TLS, and returns the proxy's URL.
async fn serve_https(certificates: &Certificates) -> String {
    let plain = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let plain_address = plain.local_addr().unwrap();
    let server = Server::builder("app", "1.0").build().await.unwrap();
    tokio::spawn(async move { server.serve(plain).await });

    let certificate = CertificateDer::from_pem_file(certificates.path("cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(certificates.path("key.pem")).unwrap();
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let handshake = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut client = handshake.await?;
                let mut server = TcpStream::connect(plain_address).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    url
}

/// Counts its calls, which shows whether its provider is in use.
#[derive(Debug)]
struct CountingRandom(AtomicUsize);

impl SecureRandom for CountingRandom {
    fn fill(&self, buffer: &mut [u8]) -> Result<(), GetRandomFailed> {
        self.0.fetch_add(1, Ordering::Relaxed);
        default_provider().secure_random.fill(buffer)
    }
}
