//! JWTs, checked against an issuer on a socket.

mod issuer;
mod providers;

use std::time::Duration;

use futures_util::future::join_all;
use mcpcast::auth::{AuthError, Authenticator, Jwt};
use mcpcast::client::ClientError;
use mcpcast::{Caller, Resource, Server};
use serde_json::{Value, json};

use self::issuer::{AUDIENCE, Issuer, Key, OAUTH, OPENID, encode};
use crate::support::{DEADLINE, client_of, serve};

struct Setup {
    key: Key,
    issuer: Issuer,
    jwt: Jwt,
}

impl Setup {
    async fn new(configure: impl FnOnce(Jwt) -> Jwt) -> Self {
        let key = Key::ed25519("first");
        let issuer = Issuer::start(OPENID, &[&key]).await;
        let jwt = configure(Jwt::discover(&issuer.name, AUDIENCE).unwrap());
        Self { key, issuer, jwt }
    }

    async fn with_claims(&self, changes: Value) -> Result<Caller, AuthError> {
        self.jwt.authenticate(&self.key.token(&self.issuer.claims(changes))).await
    }

    async fn signed_by(&self, key: &Key) -> Result<Caller, AuthError> {
        self.jwt.authenticate(&key.token(&self.issuer.claims(json!({})))).await
    }

    fn key_fetches(&self) -> usize {
        self.issuer.state.lock().key_fetches
    }
}

#[track_caller]
fn assert_invalid(outcome: Result<Caller, AuthError>, cause: &str) {
    let has_that_cause =
        matches!(&outcome, Err(AuthError::Invalid(reason)) if reason.contains(cause));
    assert!(has_that_cause, "expected `{cause}`, got {outcome:?}");
}

async fn wait_until(condition: impl AsyncFn() -> bool) {
    let polling = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(DEADLINE, polling).await.unwrap();
}

/// Moves the runtime's clock forward. No request may be in flight, since it would time out.
async fn advance_clock(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

#[tokio::test]
async fn keys_of_each_family_are_found_by_either_discovery_or_by_url() {
    let keys = [&Key::rsa("r"), &Key::p256("p"), &Key::ed25519("e")];
    for (metadata_path, discovers) in [(OPENID, true), (OAUTH, true), ("/none", false)] {
        let issuer = Issuer::start(metadata_path, &keys).await;
        issuer.state.lock().keys.insert(0, json!({ "kty": "EC", "crv": "from-the-future" }));
        let jwt = if discovers {
            Jwt::discover(&issuer.name, AUDIENCE).unwrap()
        } else {
            Jwt::with_jwks(&issuer.name, AUDIENCE, &issuer.jwks_url).unwrap()
        };
        for key in keys {
            let caller = jwt.authenticate(&key.token(&issuer.claims(json!({})))).await.unwrap();
            assert_eq!(caller.subject(), Some("ada"));
        }
        assert_eq!(jwt.issuers(), [issuer.name]);
    }
}

#[tokio::test]
async fn issuer_audience_expiry_and_subject_are_required() {
    let setup = Setup::new(|jwt| jwt).await;
    let now = jsonwebtoken::get_current_timestamp();
    for (changes, cause) in [
        (json!({ "iss": null }), "`iss`"),
        (json!({ "aud": null }), "`aud`"),
        (json!({ "exp": null }), "`exp`"),
        (json!({ "exp": "never" }), "`exp`"),
        (json!({ "exp": u64::MAX }), "`exp`"),
        (json!({ "sub": null }), "`sub`"),
        (json!({ "sub": "" }), "`sub`"),
        (json!({ "iss": "https://other.example.com" }), "another issuer"),
        (json!({ "aud": "other" }), "another audience"),
        (json!({ "aud": [] }), "another audience"),
        (json!({ "exp": now - 1 }), "expired"),
        (json!({ "nbf": now + 600 }), "not valid yet"),
    ] {
        assert_invalid(setup.with_claims(changes).await, cause);
    }
    setup.with_claims(json!({ "aud": ["other", AUDIENCE], "nbf": now + 5 })).await.unwrap();
    assert_eq!(setup.key_fetches(), 1);
}

#[tokio::test]
async fn only_the_issuers_asymmetric_signature_will_do() {
    let setup = Setup::new(|jwt| jwt).await;
    let symmetric = Key::symmetric("shared");
    let mut for_encryption = Key::p256("enc");
    for_encryption.jwk["use"] = "enc".into();
    setup.issuer.publish(&[&setup.key, &symmetric, &for_encryption]);

    assert_invalid(setup.signed_by(&symmetric).await, "asymmetric");
    assert_invalid(setup.signed_by(&for_encryption).await, "not signed by the issuer");
    assert_invalid(setup.signed_by(&Key::ed25519("first")).await, "not signed by the issuer");
    let claims = encode(setup.issuer.claims(json!({})).to_string());
    for token in [&format!("{}.{claims}.", encode(r#"{"alg":"none"}"#)), "", "a.b.c"] {
        assert_invalid(setup.jwt.authenticate(token).await, "not a signed JWT");
    }
}

#[tokio::test]
async fn a_token_with_no_key_id_is_tried_against_each_key() {
    let setup = Setup::new(|jwt| jwt).await;
    let mut second = Key::ed25519("second");
    second.header = json!({ "alg": "EdDSA" });
    setup.issuer.publish(&[&setup.key, &second]);
    setup.signed_by(&second).await.unwrap();
}

#[tokio::test]
async fn scopes_come_as_a_string_or_an_array() {
    let setup = Setup::new(|jwt| jwt).await;
    for claims in [json!({ "scope": "a  b" }), json!({ "scp": ["a", "b"] })] {
        assert_eq!(setup.with_claims(claims).await.unwrap().scopes(), ["a", "b"]);
    }
    let setup = Setup::new(|jwt| jwt.scope_claim("access.roles")).await;
    let claims = json!({ "access": { "roles": ["admin"] }, "scope": "other" });
    assert_eq!(setup.with_claims(claims).await.unwrap().scopes(), ["admin"]);
}

#[tokio::test]
async fn a_configured_tenant_claim_must_name_one_tenant() {
    const CLAIM: &str = "https://example.com/org";
    let setup = Setup::new(|jwt| jwt.tenant_claim(CLAIM)).await;
    for (claim, tenant) in [(json!("acme"), "acme"), (json!(["acme"]), "acme"), (json!(7), "7")] {
        assert_eq!(
            setup.with_claims(json!({ CLAIM: claim })).await.unwrap().tenant(),
            Some(tenant)
        );
    }
    for claim in [json!(null), json!(""), json!(["acme", "other"])] {
        assert_invalid(setup.with_claims(json!({ CLAIM: claim })).await, CLAIM);
    }
}

#[tokio::test]
async fn a_remembered_token_still_expires() {
    let setup = Setup::new(|jwt| jwt).await;
    setup.signed_by(&setup.key).await.unwrap();
    let expiry = jsonwebtoken::get_current_timestamp() + 2;
    setup.with_claims(json!({ "exp": expiry })).await.unwrap();
    wait_until(async || setup.with_claims(json!({ "exp": expiry })).await.is_err()).await;
    assert_invalid(setup.with_claims(json!({ "exp": expiry })).await, "expired");
}

#[tokio::test]
async fn a_new_key_works_at_once_and_costs_one_fetch() {
    let setup = Setup::new(|jwt| jwt).await;
    let second = Key::p256("second");
    for (key, fetches) in [(&setup.key, 1), (&second, 2)] {
        setup.issuer.publish(&[key]);
        assert!(join_all((0..50).map(|_| setup.signed_by(key))).await.iter().all(Result::is_ok));
        assert_eq!(setup.key_fetches(), fetches);
    }
}

#[tokio::test]
async fn unknown_keys_cause_a_fetch_only_now_and_then() {
    let setup = Setup::new(|jwt| jwt).await;
    setup.signed_by(&setup.key).await.unwrap();
    for fetches in [2, 3] {
        for id in 0..20 {
            assert_invalid(setup.signed_by(&Key::ed25519(&id.to_string())).await, "not signed");
        }
        assert_eq!(setup.key_fetches(), fetches);
        advance_clock(6).await;
    }
}

#[tokio::test]
async fn a_withdrawn_key_stops_working_even_for_a_remembered_token() {
    for idle_seconds in [301, 601] {
        let setup = Setup::new(|jwt| jwt).await;
        let token = setup.key.token(&setup.issuer.claims(json!({})));
        setup.jwt.authenticate(&token).await.unwrap();
        setup.issuer.publish(&[]);
        advance_clock(idle_seconds).await;
        if idle_seconds < 600 {
            wait_until(async || setup.jwt.authenticate(&token).await.is_err()).await;
        }
        assert_invalid(setup.jwt.authenticate(&token).await, "not signed by the issuer");
    }
}

#[tokio::test]
async fn an_unreachable_issuer_is_unavailable_until_it_returns() {
    let setup = Setup::new(|jwt| jwt).await;
    setup.issuer.state.lock().is_down = true;
    assert!(matches!(setup.signed_by(&setup.key).await, Err(AuthError::Unavailable(_))));
    setup.issuer.state.lock().is_down = false;
    advance_clock(2).await;
    setup.signed_by(&setup.key).await.unwrap();
}

#[tokio::test]
async fn known_keys_outlast_an_outage_by_an_hour() {
    let setup = Setup::new(|jwt| jwt).await;
    setup.signed_by(&setup.key).await.unwrap();
    setup.issuer.state.lock().is_down = true;
    advance_clock(1800).await;
    setup.signed_by(&setup.key).await.unwrap();
    assert!(matches!(setup.signed_by(&Key::p256("new")).await, Err(AuthError::Unavailable(_))));
    advance_clock(2400).await;
    assert!(matches!(setup.signed_by(&setup.key).await, Err(AuthError::Unavailable(_))));
}

#[tokio::test]
async fn metadata_of_another_issuer_is_not_trusted() {
    let mut setup = Setup::new(|jwt| jwt).await;
    setup.jwt = Jwt::discover(&format!("{}/", setup.issuer.name), AUDIENCE).unwrap();
    let Err(AuthError::Unavailable(cause)) = setup.signed_by(&setup.key).await else { panic!() };
    assert!(cause.to_string().contains(&setup.issuer.name), "{cause}");
    assert_eq!(setup.key_fetches(), 0);
}

#[tokio::test]
async fn a_server_answers_by_what_it_learns_of_the_token() {
    let Setup { key, issuer, jwt } = Setup::new(|jwt| jwt.tenant_claim("org")).await;
    let tenant = |caller: Caller| async move { caller.tenant().map(str::to_owned) };
    let builder = Server::builder("orders", "1.0").resource(Resource::new("me://tenant", tenant));
    let server = builder.authenticator(jwt).build().await.unwrap();
    let client = client_of(serve(&server).await);
    let read = async |claims| {
        let token = key.token(&issuer.claims(claims));
        client.clone().with_token(token).unwrap().read("me://tenant").await
    };

    issuer.state.lock().is_down = true;
    assert!(matches!(read(json!({ "org": "acme" })).await, Err(ClientError::Unavailable { .. })));
    issuer.state.lock().is_down = false;
    advance_clock(2).await;
    assert_eq!(read(json!({ "org": "acme" })).await.unwrap()[0].as_text(), Some("acme"));
    assert!(matches!(read(json!({})).await, Err(ClientError::Unauthorized { .. })));
}

#[test]
fn a_bad_setting_is_named() {
    let error = |outcome: Result<Jwt, _>| format!("{}", outcome.unwrap_err());
    assert!(error(Jwt::discover("login.example.com", AUDIENCE)).contains("issuer"));
    assert!(error(Jwt::discover("http://127.0.0.1", " ")).contains("audience"));
    assert!(error(Jwt::with_jwks("me", AUDIENCE, "file:///keys")).contains("key set"));
}
