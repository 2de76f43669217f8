//! Pins the exact bytes that nodes of other releases rely on.

use std::collections::BTreeMap;

use mcpcast_session::{Error, Session, SessionId, SessionStore, Subscription, UpdateError};
use mcpcast_testkit::Redis;

use crate::{HOUR, key, store};

const RECORD: &str = r#"1 {"revision":"2025-11-25","subject":"ada","tenant":"acme","capabilities":"{}","since":"ff-1","log_level":"info","duplex":true}"#;

fn session() -> Session {
    Session {
        revision: "2025-11-25".into(),
        subject: Some("ada".into()),
        tenant: Some("acme".into()),
        capabilities: "{}".into(),
        since: "ff-1".into(),
        log_level: Some("info".into()),
        duplex: true,
    }
}

#[tokio::test]
async fn a_session_is_one_hash_as_documented() {
    let redis = Redis::start().await;
    let store = store(&redis.url());
    let id = SessionId::random();
    store.create(id, &session(), HOUR).await.unwrap();
    let subscription =
        Subscription { key: "a://b".into(), uri: "A://b".into(), since: "ff-2".into() };
    store.subscribe(id, subscription, usize::MAX).await.unwrap();
    store.swap_value(id, "k", None, Some("v".into()), 1).await.unwrap();
    store.open_stream(id).await.unwrap();
    assert_eq!(redis.command(&["KEYS", "*session*"]).await, key(id));
    let stored: BTreeMap<String, String> =
        redis.query(redis::cmd("HGETALL").arg(key(id))).await.unwrap();
    let changes = format!("changes:1:{}", redis.info("run_id").await.unwrap());
    let expected = [
        ("bytes:1", "1342"),
        (changes.as_str(), "2"),
        ("record", RECORD),
        ("since:a://b", "ff-2"),
        ("stream", "1"),
        ("subscriptions", "1"),
        ("uri:a://b", "A://b"),
        ("value:k", "v"),
        ("values", "1"),
    ];
    assert_eq!(stored, expected.map(|(field, value)| (field.into(), value.into())).into());
}

#[tokio::test]
async fn a_stored_record_is_read_even_with_keys_from_a_later_release() {
    let redis = Redis::start().await;
    let store = store(&redis.url());
    let id = SessionId::random();
    for record in [RECORD, &RECORD.replace("true}", r#"true,"later":[1]}"#)] {
        redis.command(&["HSET", &key(id), "record", record]).await;
        assert_eq!(store.load(id, None).await.unwrap(), Some(session()));
    }
}

#[tokio::test]
async fn an_unknown_version_is_an_error_and_is_left_alone() {
    let redis = Redis::start().await;
    let store = store(&redis.url());
    let id = SessionId::random();
    redis.command(&["HSET", &key(id), "record", "2 {}"]).await;
    assert!(matches!(store.load(id, None).await, Err(Error::Version(2))));
    assert!(matches!(store.snapshot(id).await, Err(Error::Version(2))));
    assert!(matches!(store.open_stream(id).await, Err(UpdateError::Store(Error::Version(2)))));
    assert_eq!(redis.command(&["HLEN", &key(id)]).await, "1");

    redis.command(&["HSET", &key(id), "record", "1 {"]).await;
    assert!(matches!(store.load(id, None).await, Err(Error::Damaged(_))));
}

#[test]
fn an_id_is_a_uuid_in_text() {
    let text = "936da01f-9abd-4d9d-80c7-02af85c822a8";
    let id: SessionId = serde_json::from_value(text.into()).unwrap();
    assert_eq!((id.to_string(), serde_json::to_value(id).unwrap()), (text.into(), text.into()));
    assert!("936da01f}".parse::<SessionId>().is_err());
}
