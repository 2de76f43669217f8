//! Pins the exact bytes that other releases and other languages rely on.

use std::time::{Duration, UNIX_EPOCH};

use mcpcast_hub::{
    Audience, Event, Notification, Position, Start, contract::catch_up, decode_envelope,
};
use mcpcast_testkit::Redis;
use serde_json::json;

use crate::support::*;

const ENVELOPE: &str = "1 00000000000000ff-8\n\
    7 1700000000000001\n{\"a\":1}\n\
    3 1700000000000002 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01 k=v\n[\n]\n";

#[test]
fn a_stored_envelope_is_read() {
    let [first, second] = &decode_envelope(ENVELOPE.into()).unwrap()[..] else { panic!("not two") };
    assert_eq!((&first.payload[..], &second.payload[..]), (&b"{\"a\":1}"[..], &b"[\n]"[..]));
    assert_eq!(first.position, Some(Position { epoch: 255, sequence: 8 }));
    assert_eq!(second.position, Some(Position { epoch: 255, sequence: 9 }));
    assert_eq!(first.published_at, Some(UNIX_EPOCH + Duration::from_micros(1700000000000001)));
    let trace = second.trace.as_ref().unwrap();
    assert_eq!(trace.traceparent(), "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01");
    assert_eq!(trace.tracestate(), "k=v");
    assert_eq!(first.trace, None);
}

#[test]
fn an_invalid_trace_context_is_dropped_and_its_message_kept() {
    let trace_id = "0af7651916cd43dd8448eb211c80319c";
    for invalid in ["0".repeat(32), "é".repeat(16), "1".repeat(33)] {
        let messages = decode_envelope(ENVELOPE.replace(trace_id, &invalid).into()).unwrap();
        assert_eq!((messages.len(), &messages[1].trace), (2, &None));
    }
}

#[test]
fn a_damaged_envelope_is_refused() {
    let whole =
        (0..=ENVELOPE.len()).filter(|end| decode_envelope(ENVELOPE[..*end].into()).is_some());
    assert_eq!(whole.count(), 2, "one cut after each message");
    for damaged in [
        "3 ff-1\n1 0\n1\n",
        "1 ff-0\n1 0\n1\n",
        "1 ff-1\n18446744073709551615 0\n1\n",
        "1 ff-18446744073709551615\n1 0\n1\n1 0\n2\n",
    ] {
        assert_eq!(decode_envelope(damaged.into()), None, "{damaged:?}");
    }
}

#[tokio::test]
async fn a_publish_is_stored_as_documented_and_every_key_expires() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    let epoch = format!("{:016x}", publish(&hub, "hi").await.epoch);
    let sent = next_message(&mut subscribe(&hub, Start::Oldest).await).await.published_at.unwrap();
    let micros = sent.duration_since(UNIX_EPOCH).unwrap().as_micros();
    let entry = redis.command(&["LINDEX", LOG_KEY, "0"]).await;
    assert_eq!(entry, format!("1 {epoch}-1\n4 {micros}\n\"hi\"\n"));
    let state = redis.command(&["HMGET", STATE_KEY, "epoch", "sequence", "process", "bytes"]).await;
    let process = redis.info("run_id").await.unwrap();
    assert_eq!(state, format!("{epoch}\n1\n{process}\n{}", entry.len()));
    assert!(redis.info("db0").await.unwrap().starts_with("keys=2,expires=2,"));
}

#[tokio::test]
async fn an_unknown_version_is_a_gap_live_and_in_the_log() {
    let redis = Redis::start().await;
    let hub = hub(&redis.url());
    let before = publish(&hub, "before").await;
    let mut subscription = subscribe(&hub, Start::Now).await;
    redis.command(&["PUBLISH", ENVELOPE_CHANNEL, "3 from the future"]).await;
    assert_eq!(catch_up(&mut subscription).await, [Event::Gap(before)]);

    let after = publish(&hub, "after").await;
    redis.command(&["LSET", LOG_KEY, "-1", "3 from the future"]).await;
    let mut resumed = subscribe(&hub, Start::After(before)).await;
    assert_eq!(catch_up(&mut resumed).await, [Event::Gap(after)]);
}

#[tokio::test]
async fn a_plain_publish_is_delivered_without_a_position() {
    let redis = Redis::start().await;
    let mut subscription = subscribe(&hub(&redis.url()), Start::Now).await;
    let json = r#"{"method":"notifications/resources/updated","params":{"uri":"a://b"}}"#;
    redis.command(&["PUBLISH", PLAIN_CHANNEL, json]).await;
    let message = next_message(&mut subscription).await;
    assert_eq!(message.position, None);
    let heard: Notification = serde_json::from_slice(&message.payload).unwrap();
    assert_eq!(heard, Notification::resource_updated("a://b"));
}

#[test]
fn a_notification_is_the_json_rpc_one_plus_its_audience() {
    let ada = |tenant| Audience::Subject { tenant, subject: "ada".into() };
    let cases = [
        (
            Notification::resource_updated("a://\"b\"").with_fingerprint("f").to(ada(None)),
            json!({"jsonrpc": "2.0", "method": "notifications/resources/updated",
                "params": {"uri": "a://\"b\""}, "subject": "ada", "fingerprint": "f"}),
        ),
        (
            Notification::resource_list_changed().to(ada(Some("acme".into()))),
            json!({"jsonrpc": "2.0", "method": "notifications/resources/list_changed",
                "tenant": "acme", "subject": "ada"}),
        ),
        (
            Notification::tool_list_changed().to(Audience::Tenant("acme".into())),
            json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed", "tenant": "acme"}),
        ),
        (
            Notification::resources_under("a://b/"),
            json!({"jsonrpc": "2.0", "method": "mcpcast/resources/updated_under",
                "params": {"prefix": "a://b/"}}),
        ),
        (
            Notification::prompt_list_changed(),
            json!({"jsonrpc": "2.0", "method": "notifications/prompts/list_changed"}),
        ),
    ];
    for (notification, json) in cases {
        assert_eq!(serde_json::to_value(&notification).unwrap(), json);
        assert_eq!(notification.change.method(), json["method"]);
        assert_eq!(serde_json::from_value::<Notification>(json).unwrap(), notification);
    }
}

#[test]
fn a_notification_may_have_extra_keys_but_must_be_clear() {
    let read = serde_json::from_str::<Notification>;
    let lenient = r#"{"method":"notifications\/tools\/list_changed","params":{"_meta":{}},"x":1}"#;
    assert_eq!(read(lenient).unwrap(), Notification::tool_list_changed());
    for unclear in [
        r#"{"method":"notifications/resources/updated"}"#,
        r#"{"method":"mcpcast/resources/updated_under","params":{"uri":"a://"}}"#,
        r#"{"method":"ping"}"#,
        r#"{"method":"notifications/tools/list_changed","tenant":7}"#,
    ] {
        assert!(read(unclear).is_err(), "{unclear}");
    }
}
