//! Tool schemas and argument errors, as a model needs them.

use std::collections::BTreeMap;

use mcpcast::{Args, Contents, Resource, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    /// Not done yet.
    Open,
    Closed,
}

/// Stands for a date library's type. Like some of those, it takes more than its format promises.
#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(try_from = "String")]
#[schemars(extend("format" = "date"))]
struct Date(String);

impl TryFrom<String> for Date {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match &*text {
            "2026-02-28" | "20260228" => Ok(Self(text)),
            _ => Err("input is out of range"),
        }
    }
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Step {
    Wait { days: u32 },
    Assign { to: String, until: Option<Date> },
}

#[derive(Deserialize, JsonSchema, Serialize)]
struct Edit {
    id: u64,
    status: Option<Status>,
    note: Option<String>,
    #[serde(default)]
    steps: Vec<Step>,
    #[serde(default)]
    counts: BTreeMap<String, u32>,
}

#[tool]
fn edit(Args(edit): Args<Edit>) -> String {
    json!(edit).to_string()
}

async fn call(peer: &Peer, arguments: Value) -> (bool, String) {
    let result = peer.call("edit", arguments).await.result().await;
    (result["isError"] == true, result["content"][0]["text"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn an_optional_argument_has_one_type_and_a_documented_enum_is_a_list() {
    let peer = Node::start(bare().tool(edit).resource_tools()).await.modern();
    let tools = peer.ok("tools/list", json!({})).await["tools"].take();
    let properties = &tools[0]["inputSchema"]["properties"];
    assert_eq!(properties["note"], json!({ "type": "string" }));
    assert_eq!(
        properties["status"],
        json!({ "type": "string", "enum": ["closed", "open"], "description": "open: Not done yet." })
    );
    for tool in tools.as_array().unwrap() {
        assert!(!tool["inputSchema"].to_string().contains("null"), "{tool}");
    }
}

#[tokio::test]
async fn a_null_and_a_whole_float_are_accepted() {
    let peer = Node::start(bare().tool(edit)).await.modern();
    let with = |number: Value| {
        let steps = json!([{ "kind": "wait", "days": number }]);
        json!({ "id": number, "status": null, "note": null, "steps": steps, "counts": { "a": number } })
    };
    assert_eq!(call(&peer, with(json!(30.0))).await, (false, with(json!(30)).to_string()));
    assert!(call(&peer, with(json!(30.5))).await.0);
}

#[tokio::test]
async fn the_argument_that_gemini_cli_adds_is_dropped() {
    let peer = Node::start(bare().tool(edit)).await.modern();
    let plain = call(&peer, json!({ "id": 1 })).await;
    assert!(!plain.0, "{plain:?}");
    assert_eq!(call(&peer, json!({ "id": 1, "wait_for_previous": true })).await, plain);
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_place_and_with_what_would_do() {
    let peer = Node::start(bare().tool(edit)).await.modern();
    for (arguments, expected) in [
        (json!({ "id": 1, "state": "open" }), r#""state" is unknown; the names are "#),
        (json!({ "id": 1, "status": "done" }), r#"/status: expected one of "closed", "open""#),
        (json!({ "id": 1, "steps": [{ "kind": "wait" }] }), r#"/steps/0: "days" is a required"#),
        (json!({ "id": 1, "steps": [{}] }), r#"/steps/0/kind: expected one of "wait", "assign""#),
    ] {
        let (is_error, text) = call(&peer, arguments).await;
        assert!(is_error && text.contains(expected), "{text}");
    }
}

#[tokio::test]
async fn a_bad_date_is_refused_with_its_place_and_with_what_would_do() {
    let peer = Node::start(bare().tool(edit)).await.modern();
    let with =
        |date| json!({ "id": 1, "steps": [{ "kind": "assign", "to": "ada", "until": date }] });
    for date in ["tomorrow", "28/02/2026", "2026-02-30"] {
        let (is_error, text) = call(&peer, with(date)).await;
        let expected = r#"/steps/0/until: expected a valid date such as "2026-01-31""#;
        assert!(is_error && text.contains(expected), "{text}");
    }
    for date in ["2026-02-28", "20260228"] {
        assert!(!call(&peer, with(date)).await.0, "{date}");
    }
}

#[tokio::test]
async fn read_resource_gives_as_an_image_only_what_models_take() {
    let image = |uri, bytes: &'static [u8], mime_type| {
        Resource::new(uri, move || async move { Contents::blob(bytes) }).mime_type(mime_type)
    };
    let builder = bare()
        .resource(image("x://tiff", b"II*\0\x08\0\0\0\0\0\0\0", "image/tiff"))
        .resource(image("x://misnamed", b"\x89PNG\r\n\x1a\n", "image/jpeg"));
    let peer = Node::start(builder.resource_tools()).await.modern();
    let read = async |uri| {
        peer.call("read_resource", json!({ "uri": uri })).await.result().await["content"][0].take()
    };
    assert_says(&read("x://tiff").await["text"], "[Binary contents: image/tiff");
    assert_eq!(read("x://misnamed").await["mimeType"], "image/png");
}
