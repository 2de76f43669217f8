//! An authorization server on a socket. It signs tokens without the library that verifies them.

use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair,
    RSA_PKCS1_SHA256, RsaEncoding, RsaKeyPair,
};
use axum::response::IntoResponse;
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const AUDIENCE: &str = "https://mcp.example.com/mcp";
pub const OPENID: &str = "/realm/.well-known/openid-configuration";
pub const OAUTH: &str = "/.well-known/oauth-authorization-server/realm";

pub struct Issuer {
    pub name: String,
    pub jwks_url: String,
    pub state: Arc<Mutex<IssuerState>>,
}

#[derive(Default)]
pub struct IssuerState {
    pub keys: Vec<Value>,
    pub is_down: bool,
    pub wants_user_agent: bool,
    pub key_fetches: usize,
}

impl Issuer {
    pub async fn start(metadata_path: &'static str, keys: &[&Key]) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", socket.local_addr().unwrap());
        let name = format!("{origin}/realm");
        let jwks_url = format!("{origin}/keys");
        let metadata = json!({ "issuer": name, "jwks_uri": jwks_url });
        let issuer = Self { name, jwks_url, state: Arc::default() };
        issuer.publish(keys);

        let state = issuer.state.clone();
        let answer = move |uri: Uri, headers: HeaderMap| async move {
            let mut state = state.lock();
            if uri == "/keys" {
                state.key_fetches += 1;
            }
            match uri.path() {
                _ if state.is_down => StatusCode::BAD_GATEWAY.into_response(),
                _ if state.wants_user_agent && !headers.contains_key("user-agent") => {
                    StatusCode::FORBIDDEN.into_response()
                }
                "/keys" => Json(json!({ "keys": state.keys })).into_response(),
                path if path == metadata_path => Json(metadata).into_response(),
                _ => StatusCode::NOT_FOUND.into_response(),
            }
        };
        tokio::spawn(axum::serve(socket, Router::new().fallback(answer)).into_future());
        issuer
    }

    pub fn publish(&self, keys: &[&Key]) {
        self.state.lock().keys = keys.iter().map(|key| key.jwk.clone()).collect();
    }

    /// Returns valid claims for `ada`, with `changes` applied. A null removes a claim.
    pub fn claims(&self, changes: Value) -> Value {
        let expiry = jsonwebtoken::get_current_timestamp() + 3600;
        let mut claims = json!({ "iss": self.name, "aud": AUDIENCE, "sub": "ada", "exp": expiry });
        let object = claims.as_object_mut().unwrap();
        object.extend(changes.as_object().unwrap().clone());
        object.retain(|_, value| !value.is_null());
        claims
    }
}

type Sign = Box<dyn Fn(&[u8]) -> Vec<u8> + Send + Sync>;

pub struct Key {
    pub jwk: Value,
    pub header: Value,
    sign: Sign,
}

impl Key {
    fn new(id: &str, algorithm: &str, mut jwk: Value, sign: Sign) -> Self {
        jwk["kid"] = id.into();
        Self { jwk, header: json!({ "alg": algorithm, "kid": id }), sign }
    }

    pub fn ed25519(id: &str) -> Self {
        let pair = Ed25519KeyPair::generate().unwrap();
        let jwk = json!({ "kty": "OKP", "crv": "Ed25519", "x": encode(pair.public_key()) });
        Self::new(id, "EdDSA", jwk, Box::new(move |text| pair.sign(text).as_ref().to_vec()))
    }

    pub fn p256(id: &str) -> Self {
        Self::ecdsa(id, "ES256", "P-256", &ECDSA_P256_SHA256_FIXED_SIGNING)
    }

    pub fn ecdsa(
        id: &str,
        algorithm: &str,
        curve: &str,
        signing: &'static EcdsaSigningAlgorithm,
    ) -> Self {
        let pair = EcdsaKeyPair::generate(signing).unwrap();
        let coordinates = &pair.public_key().as_ref()[1..];
        let (x, y) = coordinates.split_at(coordinates.len() / 2);
        let jwk = json!({ "kty": "EC", "crv": curve, "x": encode(x), "y": encode(y) });
        let sign =
            move |text: &[u8]| pair.sign(&SystemRandom::new(), text).unwrap().as_ref().into();
        Self::new(id, algorithm, jwk, Box::new(sign))
    }

    pub fn rsa(id: &str) -> Self {
        Self::rsa_with(id, "RS256", &RSA_PKCS1_SHA256)
    }

    pub fn rsa_with(id: &str, algorithm: &str, padding: &'static dyn RsaEncoding) -> Self {
        let pair = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
        let n = encode(pair.public_key().modulus().big_endian_without_leading_zero());
        let sign = move |text: &[u8]| {
            let mut signature = vec![0; pair.public_modulus_len()];
            pair.sign(padding, &SystemRandom::new(), text, &mut signature).unwrap();
            signature
        };
        Self::new(id, algorithm, json!({ "kty": "RSA", "n": n, "e": "AQAB" }), Box::new(sign))
    }

    pub fn symmetric(id: &str) -> Self {
        let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, &[7; 32]);
        let sign = move |text: &[u8]| aws_lc_rs::hmac::sign(&key, text).as_ref().into();
        Self::new(id, "HS256", json!({ "kty": "oct", "k": encode([7; 32]) }), Box::new(sign))
    }

    pub fn token(&self, claims: &Value) -> String {
        let text = format!("{}.{}", encode(self.header.to_string()), encode(claims.to_string()));
        format!("{text}.{}", encode((self.sign)(text.as_bytes())))
    }
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
