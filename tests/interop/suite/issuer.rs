//! An authorization server that gives one client a JWT for its credentials.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use tokio::net::TcpListener;

pub const CLIENT_ID: &str = "ada";
pub const CLIENT_SECRET: &str = "for-tests";

/// Starts the server and returns its URL, which is also its name as an issuer.
pub async fn start(audience: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let metadata = Json(json!({
        "issuer": url,
        "jwks_uri": format!("{url}/keys"),
        "token_endpoint": format!("{url}/token"),
        "authorization_endpoint": format!("{url}/authorize"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["client_credentials"],
        "token_endpoint_auth_methods_supported": ["client_secret_basic"],
    }));

    let pair = Ed25519KeyPair::generate().unwrap();
    let public = BASE64_URL_SAFE_NO_PAD.encode(pair.public_key());
    let keys =
        Json(json!({ "keys": [{ "kid": "1", "kty": "OKP", "crv": "Ed25519", "x": public }] }));
    let expiry = jsonwebtoken::get_current_timestamp() + 3600;
    let token = jsonwebtoken::encode(
        &Header { kid: Some("1".into()), ..Header::new(Algorithm::EdDSA) },
        &json!({ "iss": url, "aud": audience, "sub": CLIENT_ID, "exp": expiry }),
        &EncodingKey::from_ed_der(pair.to_pkcs8v1().unwrap().as_ref()),
    );
    let grant = Json(json!({ "access_token": token.unwrap(), "token_type": "Bearer" }));
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{CLIENT_ID}:{CLIENT_SECRET}")));
    let exchange = |headers: HeaderMap| async move {
        let is_known = headers.get(header::AUTHORIZATION).is_some_and(|given| *given == login);
        if is_known { Ok(grant) } else { Err(StatusCode::UNAUTHORIZED) }
    };

    let routes = Router::new()
        .route("/.well-known/oauth-authorization-server", get(metadata))
        .route("/keys", get(keys))
        .route("/token", post(exchange));
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}
