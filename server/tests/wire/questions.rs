//! One handler asking its client, in both eras and across nodes.

use std::time::Duration;

use mcpcast::{
    Builder, CacheScope, Context, Elicited, Limits, Resource, Result, Sampling, State, prompt,
    resource, tool,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::*;

#[derive(Deserialize, JsonSchema)]
struct Form {
    name: String,
}

/// Two rounds: a form, and then two questions at once.
async fn interview(cx: &Context) -> Result<String> {
    let Elicited::Accepted(Form { name }) = cx.elicit("who", "Who are you?").await? else {
        return Ok("nobody".to_owned());
    };
    let (poem, roots) =
        tokio::try_join!(cx.sample("poem", Sampling::new(&*name, 9)), cx.roots("where"))?;
    Ok(format!("{name} {} {}", poem.text(), roots[0].uri))
}

pub const OUTCOME: &str = "Ada verse file:///work";

#[tool(name = "ask")]
pub async fn ask_tool(cx: Context) -> Result<String> {
    interview(&cx).await
}

#[prompt(name = "ask")]
async fn ask_prompt(cx: Context) -> Result<String> {
    interview(&cx).await
}

#[resource("ask://it", cache_ttl_ms = 60_000, cache_scope = "public")]
async fn ask_resource(cx: Context) -> Result<String> {
    interview(&cx).await
}

fn asking() -> Builder {
    with_tokens(bare().tool(ask_tool).prompt(ask_prompt).resource(ask_resource))
}

fn requests() -> [(&'static str, Value); 3] {
    let named = json!({ "name": "ask" });
    [
        ("tools/call", named.clone()),
        ("prompts/get", named),
        ("resources/read", json!({ "uri": "ask://it" })),
    ]
}

fn answer(question: &Value) -> Value {
    let params = &question["params"];
    match question["method"].as_str().unwrap() {
        "elicitation/create" => {
            assert_eq!(params["requestedSchema"]["properties"]["name"]["type"], "string");
            json!({ "action": "accept", "content": { "name": "Ada" } })
        }
        "sampling/createMessage" => {
            assert_eq!(params["messages"][0]["content"]["text"], "Ada");
            json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "verse" } })
        }
        "roots/list" => json!({ "roots": [{ "uri": "file:///work" }] }),
        other => panic!("asked {other}"),
    }
}

/// The JSON-RPC response to a question that was put to a session.
pub fn response(question: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": question["id"], "result": answer(question) })
}

/// Sends `params`, and gives them back with the answers to the questions that came of it.
async fn round(peer: &Peer, method: &str, mut params: Value, expected: &str) -> Value {
    let result = peer.ok(method, params.clone()).await;
    assert_eq!(
        (&result["resultType"], &*keys(&result["inputRequests"])),
        (&json!("input_required"), expected)
    );
    let questions = result["inputRequests"].as_object().unwrap();
    params["inputResponses"] =
        questions.iter().map(|(name, question)| (name, answer(question))).collect();
    params["requestState"] = result["requestState"].clone();
    params
}

#[tokio::test]
async fn each_sessionless_round_may_land_on_another_node_and_nothing_is_cached() {
    let (_redis, [a, b]) = cluster(asking).await;
    let peer = a.modern().token("ada");
    for (method, params) in requests().into_iter().cycle().take(6) {
        let params = round(&peer, method, params, "who").await;
        let params = round(&peer.on(&b), method, params, "poem where").await;
        let result = peer.token("ada-refreshed").ok(method, params).await;
        assert_says(&result, OUTCOME);
        assert!(
            result["ttlMs"].as_u64().unwrap_or(0) == 0 && result["cacheScope"] != "public",
            "{result}"
        );
    }
}

#[tokio::test]
async fn a_sessions_answers_may_land_on_another_node() {
    let (_redis, [a, b]) = cluster(asking).await;
    let (peer, other) = (a.login(LEGACY, "ada").await, b.login(LEGACY, "bob").await);
    for (method, params) in requests().into_iter().cycle().take(6) {
        let mut stream = peer.send(method, params).await;
        for _ in 0..3 {
            let question = stream.message().await;
            let intruder = json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "decline" } });
            other.post(&intruder).await;
            assert_eq!(peer.on(&b).post(&response(&question)).await.status, 202);
        }
        assert_says(stream.result().await, OUTCOME);
    }
}

#[tokio::test]
async fn state_is_good_only_unaltered_and_for_its_own_caller_and_request() {
    let (_redis, [a, b]) = cluster(asking).await;
    let (peer, call) = (a.modern().token("ada"), "tools/call");
    let params = json!({ "name": "ask", "arguments": { "amount": 1 } });
    let params = round(&peer, call, round(&peer, call, params, "who").await, "poem where").await;
    let state = params["requestState"].as_str().unwrap();
    let with = |key: &str, value: Value| {
        let mut params = params.clone();
        params[key] = value;
        params
    };
    let altered = (0..state.len()).step_by(7).map(|at| {
        let other = if &state[at..=at] == "A" { "Q" } else { "A" };
        [&state[..at], other, &state[at + 1..]].concat()
    });
    let altered = altered.chain([state[..20].to_owned(), "é".to_owned()]);
    let mut attempts =
        Vec::from_iter(altered.map(|state| ("ada", call, with("requestState", state.into()))));
    attempts.extend([
        ("bob", call, params.clone()),
        ("ada-elsewhere", call, params.clone()),
        ("ada", "prompts/get", params.clone()),
        ("ada", call, with("arguments", json!({ "amount": 1000 }))),
    ]);
    for (token, method, params) in attempts {
        let error = b.modern().token(token).err(method, params).await;
        assert_eq!(error["code"], -32602);
        assert_says(&error["message"], "requestState");
    }
    assert_says(peer.on(&b).ok(call, params).await, OUTCOME);
}

#[tokio::test]
async fn state_expires() {
    let limits = Limits { answer_timeout: Duration::from_millis(1), ..Limits::default() };
    let peer = Node::start(asking().limits(limits)).await.modern().token("ada");
    let params = round(&peer, "tools/call", json!({ "name": "ask" }), "who").await;
    let is_refused = || async {
        peer.send("tools/call", params.clone()).await.message().await["error"]["code"] == -32602
    };
    eventually("the state expires", is_refused).await;
}

#[tokio::test]
async fn answers_need_no_state_and_are_checked_against_the_form() {
    let peer = Node::start(asking()).await.modern().token("ada");
    let send =
        |who| peer.send("tools/call", json!({ "name": "ask", "inputResponses": { "who": who } }));
    for action in ["decline", "cancel"] {
        assert_eq!(send(json!({ "action": action })).await.text().await, "nobody");
    }
    for wrong in
        [json!({ "action": "accept", "content": { "name": 7 } }), json!({ "action": "shrug" })]
    {
        send(wrong).await.assert_refused(200, "`who`").await;
    }
}

#[tokio::test]
async fn a_client_is_not_asked_what_it_cannot_answer() {
    let node = Node::start(asking()).await;
    let reply = node.modern().token("ada").incapable().call("ask", json!({})).await;
    assert_eq!(reply.status, 400);
    let error = reply.error().await;
    assert_eq!(error["code"], -32021);
    assert_eq!(error["data"], json!({ "requiredCapabilities": { "elicitation": {} } }));
    for peer in [node.peer(LEGACY).incapable(), node.peer("2025-03-26")] {
        let result = peer.token("ada").begin().await.call("ask", json!({})).await.result().await;
        assert_eq!(result["isError"], true);
        assert_says(result, "elicitation");
    }
}

#[tokio::test]
async fn a_refusal_or_the_end_of_the_session_stops_the_wait() {
    let (_redis, [a, b]) = cluster(asking).await;
    let peer = a.login(LEGACY, "ada").await;
    let mut stream = peer.call("ask", json!({})).await;
    let error = json!({ "code": -1, "message": "User rejected" });
    peer.on(&b)
        .post(&json!({ "jsonrpc": "2.0", "id": stream.message().await["id"], "error": error }))
        .await;
    assert_eq!(stream.result().await["isError"], true);

    let mut stream = peer.call("ask", json!({})).await;
    stream.message().await;
    peer.on(&b).delete().await;
    assert_says(stream.rest().await.pop().unwrap(), "Session not found");
}

#[tokio::test]
async fn readers_that_joined_a_cache_fill_do_not_wait_for_its_clients_answer() {
    let gate = Gate::default();
    let read = |State(gate): State<Gate>, cx: Context| async move {
        gate.pass().await;
        interview(&cx).await
    };
    let shared = Resource::new("ask://it", read)
        .cache_ttl(Duration::from_hours(1))
        .cache_scope(CacheScope::Public);
    let node = Node::start(bare().resource(shared).state(gate.clone())).await;
    let (first, second) = (node.connect(LEGACY).await, node.connect(LEGACY).await);
    let join = async {
        gate.entered(1).await;
        // A round trip gives the second read the time to join the first.
        let open = async {
            first.ok("ping", json!({})).await;
            gate.open();
        };
        tokio::join!(second.read("ask://it"), open).0
    };
    for mut stream in <[Reply; 2]>::from(tokio::join!(first.read("ask://it"), join)) {
        assert_eq!(stream.message().await["method"], "elicitation/create");
    }
}

#[tool]
async fn choose(cx: Context) -> Result<()> {
    let size =
        json!({ "type": "string", "oneOf": [{ "const": "s", "title": "Small" }], "default": "s" });
    let form = json!({ "type": "object", "properties": { "size": size } });
    cx.elicit_with_schema::<Value>("size", "Which size?", form).await.map(drop)
}

#[tokio::test]
async fn a_titled_choice_takes_the_form_of_the_clients_revision() {
    let node = Node::start(bare().tool(choose)).await;
    let field = async |revision| {
        let mut question =
            node.connect(revision).await.call("choose", json!({})).await.message().await;
        question["params"]["requestedSchema"]["properties"]["size"].take()
    };
    assert_eq!(keys(&field(LEGACY).await), "default oneOf type");
    assert_eq!(
        field("2025-06-18").await,
        json!({ "type": "string", "enum": ["s"], "enumNames": ["Small"] })
    );
}
