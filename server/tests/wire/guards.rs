//! Guards on tools, prompts and subscriptions.

use mcpcast::{Args, Caller, Context, Error, Limits, Prompt, Resource, Result, Tool, prompt, tool};

use crate::support::*;

async fn is_ada(caller: Caller) -> bool {
    caller.subject() == Some("ada")
}

#[tool(guard = is_ada)]
fn deploy(#[schemars(extend("x-mcp-header" = "Region"))] region: String) -> String {
    region
}

#[prompt(guard = is_ada, complete = || async { vec!["secret".to_owned()] })]
fn brief(topic: String) -> String {
    topic
}

#[tokio::test]
async fn to_a_refused_caller_a_tool_or_prompt_is_like_one_that_does_not_exist() {
    let guarded = Node::start(with_tokens(bare()).tool(deploy).prompt(brief)).await;
    let empty = Node::start(with_tokens(bare())).await;
    let complete = json!({
        "ref": { "type": "ref/prompt", "name": "brief" },
        "argument": { "name": "topic", "value": "" },
    });
    let requests = [
        ("tools/list", json!({})),
        ("prompts/list", json!({})),
        ("tools/call", json!({ "name": "deploy", "arguments": { "region": "eu" } })),
        ("tools/call", json!({ "name": "deploy", "arguments": { "region": 7 } })),
        ("prompts/get", json!({ "name": "brief", "arguments": { "topic": "x" } })),
        ("completion/complete", complete),
    ];
    for era in ERAS {
        for (method, params) in &requests {
            let answer = async |node: &Node, token| {
                let mut reply = node.login(era, token).await.send(method, params.clone()).await;
                let mut message = reply.message().await;
                message["id"].take();
                (reply.status, message)
            };
            let absent = answer(&empty, "bob").await;
            assert_eq!(answer(&guarded, "bob").await, absent, "{method}");
            assert_ne!(answer(&guarded, "ada").await, absent, "{method}");
        }
    }
    let ada = guarded.modern().token("ada").header("mcp-param-region", "eu");
    assert_eq!(ada.call("deploy", json!({ "region": "eu" })).await.text().await, "eu");
}

#[tokio::test]
async fn pages_are_full_and_their_cursors_name_no_hidden_tool() {
    let mut builder = bare().limits(Limits { page_size: 2, ..Limits::default() });
    for number in 0..100 {
        let guard = move || async move { number % 20 == 0 };
        builder = builder.tool(Tool::new(format!("t{number:02}"), || async {}).guard(guard));
    }
    let peer = Node::start(builder).await.modern();
    let mut pages = Vec::new();
    let mut params = json!({});
    loop {
        let page = peer.ok("tools/list", params).await;
        pages.push(each(&page["tools"], "name").join(" "));
        let Some(cursor) = page.get("nextCursor") else { break };
        params = json!({ "cursor": cursor });
    }
    assert_eq!(pages, ["t00 t20", "t40 t60", "t80"]);
}

#[tokio::test]
async fn a_guard_that_fails_is_an_error_and_the_tool_does_not_run() {
    async fn broken() -> Result<bool> {
        Err(Error::message("The directory is down"))
    }
    let tool = Tool::new("risky", || async { "ran" }).guard(broken);
    let peer = Node::start(bare().tool(tool)).await.modern();
    assert_says(&peer.err("tools/list", json!({})).await["message"], "directory");
    assert_says(&peer.call("risky", json!({})).await.error().await["message"], "directory");
}

#[tokio::test]
async fn a_guard_cannot_take_the_arguments() {
    let guard = |_: Args<String>| async { true };
    let builder = bare().prompt(Prompt::new("brief", || async { "" }).guard(guard));
    assert_says(builder.build().await.unwrap_err(), "cannot take `Args`");
}

#[tokio::test]
async fn a_guard_that_refuses_with_an_error_hides_only_its_own_tool() {
    for refusal in [Error::not_found, || Error::forbidden("No")] {
        let guard = move || async move { Err::<bool, _>(refusal()) };
        let hidden = Tool::new("hidden", || async {}).guard(guard);
        let peer =
            Node::start(bare().tool(hidden).tool(Tool::new("open", || async {}))).await.modern();
        assert_eq!(each(&peer.ok("tools/list", json!({})).await["tools"], "name"), ["open"]);
        assert_says(&peer.call("hidden", json!({})).await.error().await["message"], "Unknown tool");
    }
}

#[tokio::test]
async fn a_subscribe_guard_decides_on_subscriptions_alone() {
    let guard = |cx: Context| async move {
        match cx.uri() {
            "api://down" => Err(Error::unavailable("The API is away")),
            uri => Ok(uri == "api://own"),
        }
    };
    let api = Resource::new("api://{name}", || async { "read" }).subscribe_guard(guard);
    let node = Node::start(docs().resource(api)).await;
    assert_eq!(node.modern().text("api://other").await, "read");

    let mut watch = node.modern().watch(&["api://own", "api://other"]).await;
    node.notify_resources_under("api://").await.unwrap();
    assert_eq!(watch.heard(&node).await, ["api://own"]);
    node.modern().listen(&["api://down"]).await.assert_refused(503, "away").await;
    let session = node.connect(LEGACY).await;
    assert_eq!(
        session.err("resources/subscribe", json!({ "uri": "api://other" })).await["code"],
        -32002
    );
}
