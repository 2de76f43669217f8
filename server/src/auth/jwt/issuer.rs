//! Fetching an issuer's keys.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::keys::KeySet;
use axum::BoxError;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// A setting of a [`Jwt`](super::Jwt) cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JwtError {
    /// The issuer or the audience is empty.
    #[error("the JWT {0} is empty: it must be given")]
    Empty(&'static str),
    /// The issuer to discover or the JWKS URL is not a web address.
    #[error("the JWT {0} must be an http or https URL")]
    NotAUrl(&'static str),
    /// No HTTP client could be made, as when the system has no CA certificates.
    #[error("cannot set up the HTTP client that fetches signing keys")]
    Client(#[source] BoxError),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum FetchError {
    #[error("cannot fetch {document}")]
    Document { document: String, source: BoxError },
    #[error("the metadata is of the issuer `{0}`: configure the issuer exactly so")]
    OtherIssuer(String),
    #[error("the issuer did not answer within {FETCH_TIMEOUT:?}")]
    Timeout,
}

pub(super) struct Issuer {
    http: reqwest::Client,
    url: Url,
    /// The name that the issuer's metadata must have. It is `None` if `url` is that of the key set.
    discovered: Option<String>,
}

#[derive(Deserialize)]
struct IssuerMetadata {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct JwksDocument {
    keys: Vec<Value>,
}

impl Issuer {
    pub fn discovered(issuer: &str) -> Result<Self, JwtError> {
        Self::new("issuer", issuer, Some(issuer.trim().to_owned()))
    }

    pub fn with_jwks(url: &str) -> Result<Self, JwtError> {
        Self::new("key set", url, None)
    }

    fn new(setting: &'static str, url: &str, discovered: Option<String>) -> Result<Self, JwtError> {
        let url = (Url::parse(url).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or(JwtError::NotAUrl(setting))?;
        let http =
            mcpcast_tls::http_client(true).map_err(|error| JwtError::Client(error.into()))?;
        // Some firewalls refuse a request that has no `User-Agent`.
        let http = http.user_agent(concat!("mcpcast/", env!("CARGO_PKG_VERSION")));
        // Neither metadata nor a redirect may lead from https to plain http.
        let http = http.https_only(url.scheme() == "https").build();
        Ok(Self { http: http.map_err(|error| JwtError::Client(error.into()))?, url, discovered })
    }

    pub async fn fetch_keys(&self) -> Result<KeySet, FetchError> {
        let fetching = async {
            let url = match &self.discovered {
                Some(name) => self.discover(name).await?,
                None => self.url.to_string(),
            };
            Ok(KeySet::new(self.get_json::<JwksDocument>(&url).await?.keys))
        };
        tokio::time::timeout(FETCH_TIMEOUT, fetching).await.unwrap_or(Err(FetchError::Timeout))
    }

    /// Looks up the URL of the key set in the OIDC metadata, or else in the RFC 8414 metadata.
    async fn discover(&self, name: &str) -> Result<String, FetchError> {
        let origin = self.url.origin().ascii_serialization();
        let path = self.url.path().trim_end_matches('/');
        let openid = format!("{origin}{path}/.well-known/openid-configuration");
        let oauth = format!("{origin}/.well-known/oauth-authorization-server{path}");
        let metadata: IssuerMetadata = match self.get_json(&openid).await {
            Ok(metadata) => metadata,
            Err(openid_error) => self.get_json(&oauth).await.map_err(|_| openid_error)?,
        };
        if metadata.issuer == name {
            Ok(metadata.jwks_uri)
        } else {
            Err(FetchError::OtherIssuer(metadata.issuer))
        }
    }

    async fn get_json<T: DeserializeOwned>(&self, url: &str) -> Result<T, FetchError> {
        let fetching = async {
            let response = self.http.get(url).send().await.and_then(|sent| sent.error_for_status());
            let response = http::Response::from(response.map_err(reqwest::Error::without_url)?);
            let body = to_bytes(Body::new(response.into_body()), MAX_DOCUMENT_BYTES).await?;
            Ok(serde_json::from_slice(&body)?)
        };
        fetching.await.map_err(|source| FetchError::Document { document: redacted(url), source })
    }
}

/// Returns `url` without the parts that may hold a secret.
fn redacted(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Err(_) => "the key set".to_owned(),
    }
}

impl std::fmt::Debug for Issuer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&redacted(self.url.as_str()))
    }
}
