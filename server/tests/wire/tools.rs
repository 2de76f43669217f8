//! Tools and prompts.

use mcpcast::{
    Args, Content, Contents, Error, Json, PromptMessage, ResourceInfo, Result, Tool, prompt, tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Deserialize, Serialize, JsonSchema)]
struct Repeated {
    text: String,
}

/// Repeats a text.
#[tool(read_only, open_world = false)]
fn repeat(
    text: &str,
    /// How often.
    #[schemars(range(max = 3))]
    times: Option<usize>,
) -> Json<Repeated> {
    Json(Repeated { text: text.repeat(times.unwrap_or(1)) })
}

#[tokio::test]
async fn schemas_and_structured_output_come_from_the_types() {
    let built =
        Tool::new("shout", |Args(args): Args<Repeated>| async move { args.text.to_uppercase() });
    let node = Node::start(bare().tool(repeat).tool(built)).await;
    for era in ERAS {
        let peer = node.connect(era).await;
        let tools = peer.ok("tools/list", json!({})).await["tools"].take();
        assert_eq!(each(&tools, "name"), ["repeat", "shout"]);
        for (path, expected) in [
            ("/0/description", json!("Repeats a text.")),
            ("/0/annotations", json!({ "readOnlyHint": true, "openWorldHint": false })),
            ("/0/inputSchema/required", json!(["text"])),
            ("/0/inputSchema/properties/times/description", json!("How often.")),
            ("/0/outputSchema/properties/text/type", json!("string")),
            ("/1/inputSchema/properties/text/type", json!("string")),
        ] {
            assert_eq!(tools.pointer(path), Some(&expected), "{path}");
        }
        let result = peer.call("repeat", json!({ "text": "ab", "times": 2 })).await.result().await;
        assert_eq!(result["structuredContent"], json!({ "text": "abab" }));
        assert_eq!(result["content"], json!([{ "type": "text", "text": r#"{"text":"abab"}"# }]));
        assert_eq!(peer.call("shout", json!({ "text": "ab" })).await.text().await, "AB");
    }
}

#[tokio::test]
async fn bad_arguments_are_named_to_the_model_or_on_older_revisions_to_the_host() {
    let node = Node::start(bare().tool(repeat)).await;
    for revision in REVISIONS {
        let peer = node.connect(revision).await;
        for (arguments, name) in [
            (json!({}), "text"),
            (json!({ "text": 7 }), "text"),
            (json!({ "text": "", "times": 4 }), "times"),
        ] {
            let reply = peer.call("repeat", arguments).await.message().await;
            assert_eq!(reply["result"]["isError"] == true, revision >= LEGACY, "{reply}");
            assert_eq!(reply["error"]["code"] == -32602, revision < LEGACY, "{reply}");
            assert_says(
                reply.to_string().replace(r#""text":"#, "").replace(r#":"text""#, ""),
                name,
            );
        }
        assert_eq!(peer.call("unknown", json!({})).await.error().await["code"], -32602);
    }
}

#[tool]
fn fail(how: &str) -> Result<()> {
    match how {
        "message" => Err(Error::message("Out of stock")),
        "io" => Err(std::io::Error::other("password=hunter2").into()),
        _ => panic!("password=hunter2"),
    }
}

#[tokio::test]
async fn a_tools_own_failure_is_a_result_that_hides_internals() {
    let peer = Node::start(bare().tool(fail)).await.connect(LEGACY).await;
    for (how, text) in [("message", "Out of stock"), ("io", "Internal error")] {
        let expected = json!({ "isError": true, "content": [{ "type": "text", "text": text }] });
        assert_eq!(peer.call("fail", json!({ "how": how })).await.result().await, expected);
    }
    let error = peer.call("fail", json!({ "how": "panic" })).await.error().await;
    assert_eq!(error, json!({ "code": -32603, "message": "Internal error" }));
}

#[tool]
fn everything() -> Vec<Content> {
    vec![
        Content::text("a"),
        Content::image(vec![0xFB, 0xFF], "image/png"),
        Content::audio(vec![0], "audio/wav"),
        Content::resource("doc://a", Contents::text("a")),
        Content::link(ResourceInfo::new("doc://b", "b")),
    ]
}

#[tokio::test]
async fn every_kind_of_content_has_its_wire_form() {
    let peer = Node::start(bare().tool(everything)).await.modern();
    let expected = json!([
        { "type": "text", "text": "a" },
        { "type": "image", "data": "+/8=", "mimeType": "image/png" },
        { "type": "audio", "data": "AA==", "mimeType": "audio/wav" },
        { "type": "resource", "resource": { "uri": "doc://a", "mimeType": "text/plain", "text": "a" } },
        { "type": "resource_link", "uri": "doc://b", "name": "b" },
    ]);
    assert_eq!(peer.ok("tools/call", json!({ "name": "everything" })).await["content"], expected);
}

#[tool]
fn locate(#[schemars(extend("x-mcp-header" = "Region"))] region: Option<String>) -> String {
    region.unwrap_or_default()
}

#[tokio::test]
async fn a_mirrored_argument_must_agree_with_its_header() {
    let peer = Node::start(bare().tool(locate)).await.modern();
    let (eu, mirrored) =
        (json!({ "region": "eu" }), |value| peer.header("mcp-param-region", value));
    assert_eq!(mirrored("eu").call("locate", eu.clone()).await.text().await, "eu");
    assert_eq!(peer.call("locate", json!({})).await.text().await, "");
    for (peer, arguments) in
        [(mirrored("us"), eu.clone()), (peer.clone(), eu), (mirrored("eu"), json!({}))]
    {
        peer.call("locate", arguments).await.assert_refused(400, "mcp-param-region").await;
    }
}

/// Asks for a review.
#[prompt(title = "Review")]
fn review(
    /// What to review.
    code: String,
    depth: Option<u8>,
) -> Vec<PromptMessage> {
    vec![PromptMessage::user(code), PromptMessage::assistant(format!("{depth:?}"))]
}

#[tokio::test]
async fn a_prompts_arguments_are_listed_parsed_and_checked() {
    let node = Node::start(bare().prompt(review)).await;
    let listed = json!([{
        "name": "review", "title": "Review", "description": "Asks for a review.",
        "arguments": [
            { "name": "code", "description": "What to review.", "required": true },
            { "name": "depth", "required": false },
        ],
    }]);
    let messages = json!([
        { "role": "user", "content": { "type": "text", "text": "a%20b" } },
        { "role": "assistant", "content": { "type": "text", "text": "Some(2)" } },
    ]);
    for era in ERAS {
        let peer = node.connect(era).await;
        let get = |name, arguments| {
            peer.send("prompts/get", json!({ "name": name, "arguments": arguments }))
        };
        assert_eq!(peer.ok("prompts/list", json!({})).await["prompts"], listed);
        let result = get("review", json!({ "code": "a%20b", "depth": "2" })).await.result().await;
        assert_eq!(result["messages"], messages);
        for (name, arguments, cause) in [
            ("review", json!({}), "code"),
            ("review", json!({ "code": "", "depth": "deep" }), "depth"),
            ("absent", json!({}), "absent"),
        ] {
            let error = get(name, arguments).await.error().await;
            assert_eq!(error["code"], -32602);
            assert_says(&error["message"], cause);
        }
    }
}

#[tokio::test]
async fn output_that_breaks_a_given_schema_is_an_error() {
    let echo = Tool::new("echo", |Args(args): Args<Value>| async { args })
        .output_schema(json!({ "type": "object", "required": ["total"] }));
    let peer = Node::start(bare().tool(echo)).await.modern();
    let good = peer.call("echo", json!({ "total": 1 })).await.result().await;
    assert_eq!(good["structuredContent"], json!({ "total": 1 }));
    let bad = peer.call("echo", json!({})).await.result().await;
    assert_eq!((&bad["isError"], bad.get("structuredContent")), (&json!(true), None));
}
