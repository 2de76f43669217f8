use std::error::Error as _;

use mcpcast_hub::{Hub, RedisHub, Start, Topic, contract};
use mcpcast_testkit::{Certificates, Redis, eventually};

use crate::support::*;

async fn refusal(url: &str) -> String {
    let error = RedisHub::connect(url).await.unwrap_err();
    format!("{error} {error:?}")
}

async fn assert_works(url: &str) {
    let hub = eventually("the hub connects", || RedisHub::connect(url)).await;
    assert_delivers(&hub, &mut subscribe(&hub, Start::Now).await).await;
}

#[tokio::test]
async fn a_password_is_used_and_never_shown() {
    let redis = Redis::start_with(&["--requirepass", "hunter2/@?"]).await;
    let url = |password| format!("redis://:{password}@{}", redis.addr());
    assert_works(&url("hunter2%2F%40%3F")).await;
    assert_works(&url("hunter2/@?")).await;
    assert!(!format!("{:?}", hub(&url("hunter2"))).contains("hunter"));

    for wrong in [url("hunter3"), redis.url()] {
        let refusal = refusal(&wrong).await;
        assert!(refusal.contains("check the user and password"), "{refusal}");
        assert!(!refusal.contains("hunter"), "{refusal}");
    }
    redis.kill();
    assert!(!refusal(&url("hunter2")).await.contains("hunter"));
}

#[tokio::test]
async fn a_mistake_a_refusal_and_an_outage_are_told_apart_and_keep_their_cause() {
    let redis = Redis::start_with(&["--requirepass", "hunter2"]).await;
    let mistake = RedisHub::connect("redis://a/not-a-number").await.unwrap_err();
    assert!(!mistake.is_unavailable() && !mistake.is_denied(), "{mistake}");
    let refusal = RedisHub::connect(&redis.url()).await.unwrap_err();
    assert!(refusal.is_denied(), "{refusal}");
    redis.kill();
    let outage = RedisHub::connect(&redis.url()).await.unwrap_err();
    assert!(outage.is_unavailable() && !outage.is_denied(), "{outage}");
    for error in [mistake, refusal, outage] {
        assert!(error.source().unwrap().is::<mcpcast_redis::Error>(), "{error:?}");
    }
}

#[tokio::test]
async fn the_documented_acl_is_enough() {
    let redis = Redis::start().await;
    redis.add_documented_user(MANUAL).await;
    let url = format!("redis://mcpcast:PASSWORD@{}/3", redis.addr());
    contract::check(&RedisHub::connect(&url).await.unwrap(), &hub(&url)).await;

    let foreign = hub(&format!("{url}?prefix=other"));
    let error = foreign.publish(Topic::notifications(), 1).await.unwrap_err().to_string();
    assert!(error.contains("lacks a permission") && !error.contains("PASSWORD"), "{error}");
    let error = foreign.subscribe(Topic::notifications(), Start::Now).await.unwrap_err();
    assert!(error.to_string().contains("lacks a permission"), "{error}");
}

#[tokio::test]
async fn tls_trusts_a_private_ca_only_when_told_to() {
    let certificates = Certificates::generate();
    let (_redis, url) = certificates.start_redis(false).await;
    assert_works(&format!("{url}?ca={}", certificates.path("ca.pem"))).await;
    let refusal = refusal(&url).await;
    assert!(refusal.contains("UnknownIssuer"), "{refusal}");
}

#[tokio::test]
async fn tls_presents_a_client_certificate() {
    let certificates = Certificates::generate();
    let (_redis, url) = certificates.start_redis(true).await;
    let [ca, cert, key] = ["ca.pem", "cert.pem", "key.pem"].map(|file| certificates.path(file));
    assert_works(&format!("{url}?ca={ca}&cert={cert}&key={key}")).await;
    assert!(RedisHub::connect(&format!("{url}?ca={ca}")).await.is_err());
}

#[test]
fn tls_refuses_a_key_that_is_missing_or_does_not_match_its_certificate() {
    let certificates = Certificates::generate();
    for (key, cause) in
        [("ca.pem", "no unencrypted PEM private key"), ("ca-key.pem", "KeyMismatch")]
    {
        let [cert, key] = ["cert.pem", key].map(|file| certificates.path(file));
        let url = format!("rediss://127.0.0.1?cert={cert}&key={key}");
        let error = mcpcast_hub::Redis::new(&url).unwrap_err();
        assert!(!error.is_unavailable() && error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn prefixes_and_databases_do_not_hear_each_other() {
    let redis = Redis::start().await;
    let places = [
        ("", PLAIN_CHANNEL),
        ("?prefix=shop", "shop:{notifications}"),
        ("/3", "mcpcast:{notifications}@3"),
        ("/3?prefix=shop", "shop:{notifications}@3"),
    ];
    let hubs = places.map(|(suffix, _)| hub(&format!("{}{suffix}", redis.url())));
    let mut subscriptions = Vec::new();
    for hub in &hubs {
        subscriptions.push(subscribe(hub, Start::Now).await);
    }
    for (hub, (_, channel)) in hubs.iter().zip(places) {
        publish(hub, channel).await;
        assert_eq!(redis.command(&["PUBLISH", channel, &format!("{channel:?}")]).await, "1");
    }
    for (subscription, (_, channel)) in subscriptions.iter_mut().zip(places) {
        for _ in 0..2 {
            assert_eq!(next_message(subscription).await.payload, format!("{channel:?}"));
        }
        assert_eq!(contract::catch_up(subscription).await, []);
    }
}

#[tokio::test]
async fn each_refusal_has_a_reason_that_a_caller_may_see() {
    let redis = Redis::start().await;
    let reason = async |url: &str| {
        hub(url).publish(Topic::notifications(), 1).await.unwrap_err().public_reason()
    };
    redis.add_documented_user(MANUAL).await;
    let url = |password| format!("redis://mcpcast:{password}@{}", redis.addr());
    assert_eq!(reason(&url("wrong")).await, "Redis refused the login");
    for permission in ["-rpush", "-evalsha"] {
        redis.command(&["ACL", "SETUSER", "mcpcast", permission]).await;
        assert_eq!(reason(&url("PASSWORD")).await, "Redis refused a permission");
    }
    for (setting, expected) in [
        ("maxmemory", "Redis is out of memory"),
        ("min-replicas-to-write", "Redis has too few replicas to accept writes"),
    ] {
        redis.command(&["CONFIG", "SET", setting, "1"]).await;
        assert_eq!(reason(&redis.url()).await, expected);
        redis.command(&["CONFIG", "SET", setting, "0"]).await;
    }
    redis.kill();
    assert_eq!(reason(&redis.url()).await, "Redis is unreachable");

    let foreign = mcpcast_hub::Error::Unavailable("db.internal is down".into());
    assert_eq!(foreign.public_reason(), "the hub is unavailable");
}
