//! What must hold of the private parsers, whatever the input. The targets in `fuzz/` call these.

use std::collections::HashSet;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpcast_hub::Notification;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

pub use crate::auth::fuzz_jwt as jwt;
pub use crate::client::fuzzing::response as client_response;
use crate::dispatch::Cursor;
use crate::protocol::names::header;
use crate::protocol::{
    FailureKind, Incoming, List, Message, MirroredArgument, Revision, decode, error_response,
};
use crate::sessions::{SessionMessage, parse_event_id};

/// The decoder agrees with a plain JSON parser, and whatever it echoes is one line of JSON.
pub fn json_rpc(body: &[u8]) {
    let plain = serde_json::from_slice::<Value>(body).ok();
    match decode(&body.to_vec().into(), 8) {
        Incoming::One(one) => message(&one, plain.as_ref()),
        Incoming::Batch(all) => {
            let plain = |index| plain.as_ref().map(|batch| &batch[index]);
            for (index, one) in all.iter().enumerate() {
                message(one, plain(index));
            }
        }
    }
}

fn message(message: &Message, plain: Option<&Value>) {
    let internal = FailureKind::Internal.because("any failure");
    let (id, failure) = match message {
        Message::Request(request) => {
            if let Some(plain) = plain {
                assert_eq!(plain["method"], *request.method);
                let named =
                    |target| ["uri", "name"].iter().any(|key| plain["params"][key] == target);
                assert!(request.target().is_none_or(named));
            }
            (Some(&request.id), request.call.as_ref().err().unwrap_or(&internal))
        }
        Message::Invalid { id, failure } => (id.as_ref(), failure),
        Message::Answer { id, .. } | Message::Cancel(id) => (Some(id), &internal),
        Message::Notification => return,
    };
    assert!(plain.is_none() || *failure.kind() != FailureKind::Parse, "valid JSON was refused");
    let reply = error_response(id, Revision::LATEST, failure).into_vec();
    assert!(serde_json::from_slice::<IgnoredAny>(&reply).is_ok());
    assert!(!reply.contains(&b'\n') && !reply.contains(&b'\r'));
}

/// A cursor that is accepted survives being handed out again.
pub fn cursor(bytes: &[u8]) {
    // A fuzzer cannot see through base64, so it gets to write what is inside as well.
    for text in [String::from_utf8_lossy(bytes).into(), BASE64_URL_SAFE_NO_PAD.encode(bytes)] {
        for list in [List::Resources, List::Tools] {
            if let Ok(cursor) = Cursor::decode(&text, list) {
                assert_eq!(Cursor::decode(&cursor.encode(), list).ok(), Some(cursor));
            }
        }
    }
}

/// An event id means something to one session at most.
pub fn event_id(id: &str) {
    let sessions = ["00000000-0000-4000-8000-000000000000", "00000001-0000-4000-8000-000000000000"];
    let [one, other] = sessions.map(|session| parse_event_id(session.parse().unwrap(), id));
    assert!(one.is_none() || other.is_none());
    if let Some(position) = one.or(other) {
        assert_eq!(position.to_string().parse(), Ok(position));
    }
}

/// Any text survives a header, and a schema never gives two arguments the same header.
pub fn header_value(text: &str) {
    for text in [text, &header::decode(text).unwrap_or_default()] {
        let encoded = header::encode(text);
        assert_eq!(header::decode(encoded.to_str().unwrap().trim()).as_deref(), Some(text));
    }
    let Ok(schema) = serde_json::from_str(text) else { return };
    let mirrored = MirroredArgument::find(&schema).unwrap_or_default();
    let headers: HashSet<_> = mirrored.iter().map(|argument| &argument.header).collect();
    assert_eq!(headers.len(), mirrored.len());
}

/// A payload is a notification or a message about a session, never both, and its meaning is stable.
pub fn hub_payload(payload: &[u8]) {
    assert!(!(is_stable::<Notification>(payload) & is_stable::<SessionMessage>(payload)));
}

/// False if `json` is no `T` at all.
fn is_stable<T: Serialize + DeserializeOwned>(json: &[u8]) -> bool {
    let rewrite = |json: &[u8]| serde_json::to_vec(&serde_json::from_slice::<T>(json).ok()?).ok();
    let Some(once) = rewrite(json) else { return false };
    assert_eq!(rewrite(&once), Some(once));
    true
}
