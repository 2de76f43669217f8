//! The ways in which identity providers differ.

use aws_lc_rs::signature::{self, EcdsaKeyPair, KeyPair};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use mcpcast::auth::Authenticator;
use mcpcast::client::ClientError;
use mcpcast::{Resource, Server};
use serde_json::json;

use super::issuer::{AUDIENCE, Key, encode};
use super::{Setup, assert_invalid};
use crate::support::{client_of, read_text, serve};

#[tokio::test]
async fn only_a_bearer_access_token_is_accepted() {
    let mut setup = Setup::new(|jwt| jwt).await;
    let logout = json!({ "http://schemas.openid.net/event/backchannel-logout": {} });
    for (claims, cause) in [
        (json!({ "token_use": "id" }), "another type"),
        (json!({ "typ": "ID" }), "another type"),
        (json!({ "typ": "Refresh" }), "another type"),
        (json!({ "typ": "DPoP" }), "another type"),
        (json!({ "events": logout }), "another type"),
        (json!({ "cnf": { "jkt": "thumbprint" } }), "bound to a key"),
        (json!({ "cnf": { "x5t#S256": "thumbprint" } }), "bound to a key"),
    ] {
        assert_invalid(setup.with_claims(claims).await, cause);
    }
    for claims in [json!({ "token_use": "access" }), json!({ "typ": "Bearer" })] {
        setup.with_claims(claims).await.unwrap();
    }
    for media_type in ["ID", "id_token+jwt", "logout+jwt", "dpop+jwt"] {
        setup.key.header["typ"] = media_type.into();
        assert_invalid(setup.with_claims(json!({})).await, "another type");
    }
    for media_type in ["JWT", "at+jwt", "application/AT+JWT"] {
        setup.key.header["typ"] = media_type.into();
        setup.with_claims(json!({})).await.unwrap();
    }
}

#[tokio::test]
async fn every_algorithm_verifies_its_own_claims_and_no_others() {
    let mut renamed = Key::ed25519("renamed");
    renamed.header["alg"] = "Ed25519".into();
    renamed.jwk["alg"] = "EdDSA".into();
    let keys = [
        renamed,
        Key::ecdsa("a", "ES384", "P-384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING),
        Key::ecdsa("b", "ES512", "P-521", &signature::ECDSA_P521_SHA512_FIXED_SIGNING),
        Key::rsa_with("c", "RS384", &signature::RSA_PKCS1_SHA384),
        Key::rsa_with("d", "RS512", &signature::RSA_PKCS1_SHA512),
        Key::rsa_with("e", "PS256", &signature::RSA_PSS_SHA256),
        Key::rsa_with("f", "PS384", &signature::RSA_PSS_SHA384),
        Key::rsa_with("g", "PS512", &signature::RSA_PSS_SHA512),
    ];
    let setup = Setup::new(|jwt| jwt).await;
    setup.issuer.publish(&keys.each_ref());
    for key in &keys {
        setup.signed_by(key).await.unwrap();
        let token = key.token(&setup.issuer.claims(json!({})));
        let other_claims = encode(setup.issuer.claims(json!({ "sub": "bob" })).to_string());
        let altered = token.replace(token.split('.').nth(1).unwrap(), &other_claims);
        assert_invalid(setup.jwt.authenticate(&altered).await, "not signed by the issuer");
    }
}

#[tokio::test]
async fn a_key_serves_only_the_algorithm_that_it_is_published_for() {
    let setup = Setup::new(|jwt| jwt).await;
    let mut key = Key::rsa("r");
    key.jwk["alg"] = "PS256".into();
    setup.issuer.publish(&[&key]);
    assert_invalid(setup.signed_by(&key).await, "not signed by the issuer");
    key.header["alg"] = "ES256K".into();
    assert_invalid(setup.signed_by(&key).await, "algorithm that is not supported");
}

#[tokio::test]
async fn a_token_from_another_library_is_accepted() {
    let setup = Setup::new(|jwt| jwt).await;
    let pair = EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
    let jwk = json!({ "kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y) });
    setup.issuer.state.lock().keys = vec![jwk];
    let key = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
    let claims = setup.issuer.claims(json!({}));
    let token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &key).unwrap();
    setup.jwt.authenticate(&token).await.unwrap();
}

#[tokio::test]
async fn the_audience_may_be_in_another_claim() {
    let setup = Setup::new(|jwt| jwt.audience_claim("client_id")).await;
    setup.with_claims(json!({ "aud": null, "client_id": AUDIENCE })).await.unwrap();
    assert_invalid(setup.with_claims(json!({ "client_id": "other" })).await, "another audience");
    assert_invalid(setup.with_claims(json!({})).await, "`client_id`");
}

#[tokio::test]
async fn keys_are_fetched_with_a_user_agent() {
    let setup = Setup::new(|jwt| jwt).await;
    setup.issuer.state.lock().wants_user_agent = true;
    setup.signed_by(&setup.key).await.unwrap();
}

#[tokio::test]
async fn a_scope_is_asked_for_with_its_prefix_and_checked_without() {
    let Setup { key, issuer, jwt } = Setup::new(|jwt| jwt.scope_prefix("api://app/")).await;
    let orders = Resource::new("orders://all", || async { "none" }).scopes(["orders.read"]);
    let builder = Server::builder("orders", "1.0").resource(orders).authenticator(jwt);
    let client = client_of(serve(&builder.build().await.unwrap()).await);
    let holding = |scope| {
        client.clone().with_token(key.token(&issuer.claims(json!({ "scp": scope })))).unwrap()
    };
    assert_eq!(read_text(&holding("orders.read"), "orders://all").await, "none");
    let error = holding("other").read("orders://all").await.unwrap_err();
    let ClientError::Forbidden { scopes, .. } = error else { panic!("{error:?}") };
    assert_eq!(scopes, ["api://app/orders.read"]);
}
