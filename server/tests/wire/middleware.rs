//! Functions around every operation.

use std::time::Duration;

use mcpcast::{
    Args, Builder, CacheScope, Caller, Contents, Context, Error, Limits, Next, Operation, Prompt,
    ReadResult, Resource, Result, State, Tool, ToolResult,
};

use crate::support::*;

/// An operation's reply, as opposed to the HTTP reply of the test client.
type Replied = Result<mcpcast::Reply>;

fn echo() -> Tool {
    Tool::new("echo", |Args(arguments): Args<serde_json::Map<String, Value>>| async move {
        Value::from(arguments).to_string()
    })
}

/// Logs each operation's method, name, caller and outcome.
fn audited(builder: Builder, log: &Log) -> Builder {
    let log = log.clone();
    builder.middleware(move |operation: Operation, next: Next| {
        let log = log.clone();
        async move {
            let subject = operation.caller().subject().unwrap_or("-");
            let line =
                format!("{} {} {subject}", operation.method(), operation.name().unwrap_or("-"));
            let reply = next.run(operation).await;
            match &reply {
                Ok(_) => log.push(line),
                Err(error) => log.push(format!("{line} {:?}", error.kind())),
            }
            reply
        }
    })
}

#[tokio::test]
async fn it_runs_on_every_transport_and_in_process() {
    let log = Log::default();
    let node = Node::start(audited(with_tokens(docs()), &log)).await;
    let read = || json!({ "uri": "doc://a" });
    let in_session = ["initialize - ada", "resources/read doc://a ada"];

    node.login(MODERN, "ada").await.text("doc://a").await;
    assert_eq!(log.take(), ["resources/read doc://a ada"]);
    node.login(LEGACY, "ada").await.text("doc://a").await;
    assert_eq!(log.take(), in_session);
    let sse = node.peer("2024-11-05").at(node.url("/sse")).token("ada");
    Duplex::sse(sse, &node).await.call("resources/read", read()).await;
    assert_eq!(log.take(), in_session);
    Duplex::stdio(&node, LEGACY, Caller::new("ada")).await.call("resources/read", read()).await;
    assert_eq!(log.take(), in_session);
    node.client_as(Caller::new("ada")).read("doc://a").await.unwrap();
    assert_eq!(log.take(), ["server/discover - ada", "resources/read doc://a ada"]);

    let batcher = node.login("2025-03-26", "ada").await;
    let batch =
        json!([batcher.message("resources/read", read()), batcher.message("ping", json!({}))]);
    batcher.post(&batch).await.message().await;
    assert_eq!(log.take(), ["initialize - ada", "resources/read doc://a ada", "ping - ada"]);
}

#[tokio::test]
async fn it_sees_each_method_and_each_refusal() {
    let log = Log::default();
    let builder = docs()
        .tool(echo())
        .tool(Tool::new("admin", || async {}).scopes(["admin"]))
        .prompt(Prompt::new("hello", || async { "Hello" }));
    let peer = Node::start(audited(builder, &log)).await.modern();
    let complete = json!({
        "ref": { "type": "ref/resource", "uri": "doc://{name}" },
        "argument": { "name": "name", "value": "" },
    });
    for (method, params, line) in [
        ("tools/list", json!({}), "tools/list - -"),
        ("tools/call", json!({ "name": "echo" }), "tools/call echo -"),
        ("tools/call", json!({ "name": "admin" }), "tools/call admin - Forbidden"),
        ("prompts/get", json!({ "name": "hello" }), "prompts/get hello -"),
        ("completion/complete", complete, "completion/complete doc://{name} -"),
        ("resources/read", json!({ "uri": "no://a" }), "resources/read no://a - NotFound"),
        ("resources/read", json!({ "uri": 7 }), "resources/read - - InvalidRequest"),
        ("no/such", json!({}), "no/such - - NotFound"),
    ] {
        peer.send(method, params).await;
        assert_eq!(log.take(), [line]);
    }
}

#[tokio::test]
async fn it_sees_and_changes_arguments_and_sees_the_meta() {
    async fn stamp(mut operation: Operation, next: Next) -> Replied {
        let tag = operation.meta().get("example.com/tag").cloned();
        if let (Some(tag), Some(arguments)) = (tag, operation.arguments_mut()) {
            arguments.insert("tag".into(), tag);
        }
        next.run(operation).await
    }
    let node = Node::start(bare().tool(echo()).middleware(stamp)).await;
    for era in ERAS {
        let params =
            json!({ "name": "echo", "arguments": { "a": 1 }, "_meta": { "example.com/tag": "x" } });
        let text = node.connect(era).await.send("tools/call", params).await.text().await;
        assert_eq!(text, r#"{"a":1,"tag":"x"}"#);
    }
}

#[tokio::test]
async fn the_first_one_added_is_outermost() {
    let log = Log::default();
    let mut builder = docs();
    for name in ["outer", "inner"] {
        let log = log.clone();
        builder = builder.middleware(move |operation, next| {
            log.push(format!("enter {name}"));
            let leaving = log.on_drop(&format!("leave {name}"));
            async move {
                let _leaving = leaving;
                next.run(operation).await
            }
        });
    }
    Node::start(builder).await.modern().text("doc://a").await;
    assert_eq!(log.take(), ["enter outer", "enter inner", "leave inner", "leave outer"]);
}

async fn no_secrets(operation: Operation, next: Next) -> Replied {
    if operation.uris().iter().any(|uri| uri == "doc://secret") {
        return Err(Error::forbidden("That is secret"));
    }
    next.run(operation).await
}

#[tokio::test]
async fn a_refusal_holds_for_reads_subscriptions_and_the_resource_tools() {
    let node = Node::start(docs().resource_tools().middleware(no_secrets)).await;
    let secret = json!({ "uri": "doc://secret" });
    for era in ERAS {
        let peer = node.connect(era).await;
        peer.read("doc://secret").await.assert_refused(403, "That is secret").await;
        peer.call("read_resource", secret.clone())
            .await
            .assert_refused(403, "That is secret")
            .await;
        let open = peer.tool_text("read_resource", json!({ "uri": "doc://a" })).await;
        assert_eq!(split_token(&open).0, "doc://a");
        let wait = json!({ "uris": [secret["uri"]] });
        peer.call("wait_for_changes", wait).await.assert_refused(403, "That is secret").await;
    }
    node.modern().listen(&["doc://a", "doc://secret"]).await.assert_refused(403, "secret").await;
    let session = node.connect(LEGACY).await;
    session.send("resources/subscribe", secret).await.assert_refused(403, "secret").await;
}

#[tokio::test]
async fn a_changed_read_is_private_and_never_reaches_the_cache() {
    async fn sign(operation: Operation, next: Next) -> Replied {
        let reader = operation.caller().subject().map(str::to_owned);
        let mut reply = next.run(operation).await?;
        if let (mcpcast::Reply::Read(result), Some(reader)) = (&mut reply, reader) {
            let contents = &mut result.contents_mut()[0];
            assert_eq!(contents.mime_type.as_deref(), Some("text/markdown"));
            *contents = Contents::text(format!("{} for {reader}", contents.as_text().unwrap()));
        }
        Ok(reply)
    }
    let log = Log::default();
    let news = Resource::new("news://today", |State(log): State<Log>| async move {
        log.push("ran");
        "news"
    });
    let news = news
        .mime_type("text/markdown")
        .cache_ttl(Duration::from_secs(60))
        .cache_scope(CacheScope::Public);
    let builder = with_tokens(bare()).allow_anonymous().resource(news).state(log.clone());
    let node = Node::start(builder.middleware(sign)).await;
    // The unchanged result is private too, or a shared cache could give it to the others.
    for (token, text) in
        [(Some("ada"), "news for ada"), (Some("bob"), "news for bob"), (None, "news")]
    {
        let peer = token.map_or(node.modern(), |token| node.modern().token(token));
        let result = peer.read("news://today").await.result().await;
        assert_eq!(result["contents"][0]["text"], text);
        assert_eq!(result["contents"][0]["uri"], "news://today");
        assert_eq!(result["cacheScope"], "private");
    }
    assert_eq!(log.take(), ["ran"]);
}

#[tokio::test]
async fn it_can_filter_a_list_and_answer_by_itself() {
    async fn rewrite(operation: Operation, next: Next) -> Replied {
        match operation.name() {
            Some("echo") => return Ok(mcpcast::Reply::Tool(ToolResult::text("intercepted"))),
            Some(uri @ "virtual://a") => {
                return Ok(mcpcast::Reply::Read(ReadResult::new(
                    uri,
                    vec![Contents::text("made up")],
                )));
            }
            _ => {}
        }
        let mut reply = next.run(operation).await?;
        if let mcpcast::Reply::Tools(page) = &mut reply {
            page.entries.retain(|tool| tool.name != "hidden");
        }
        Ok(reply)
    }
    let builder = bare().tool(echo()).tool(Tool::new("hidden", || async {}));
    let node = Node::start(builder.middleware(rewrite)).await;
    for revision in REVISIONS {
        let peer = node.connect(revision).await;
        assert_eq!(each(&peer.ok("tools/list", json!({})).await["tools"], "name"), ["echo"]);
        assert_eq!(peer.call("echo", json!({})).await.text().await, "intercepted");
        assert_eq!(peer.text("virtual://a").await, "made up");
    }
}

#[tokio::test]
async fn its_own_failures_are_hidden_from_the_client() {
    async fn broken(operation: Operation, next: Next) -> Replied {
        match operation.name() {
            Some("doc://panic") => panic!("hunter2"),
            Some("doc://error") => Err(std::io::Error::other("hunter2").into()),
            Some("doc://wrong-kind") => Ok(mcpcast::Reply::Tool(ToolResult::text("hunter2"))),
            Some("doc://absent") => Err(Error::not_found()),
            _ => next.run(operation).await,
        }
    }
    let peer = Node::start(docs().middleware(broken)).await.modern();
    for uri in ["doc://panic", "doc://error", "doc://wrong-kind"] {
        assert_eq!(
            peer.read(uri).await.error().await,
            json!({ "code": -32603, "message": "Internal error" })
        );
    }
    assert_eq!(peer.read("doc://absent").await.error().await["data"]["uri"], "doc://absent");
    assert_eq!(peer.text("doc://a").await, "doc://a");
}

#[tokio::test]
async fn an_initialize_that_it_refuses_afterwards_leaves_no_session() {
    async fn regret(operation: Operation, next: Next) -> Replied {
        let is_refused = operation.meta().contains_key("refuse");
        let reply = next.run(operation).await?;
        if is_refused { Err(Error::forbidden("No")) } else { Ok(reply) }
    }
    let limits = Limits { memory_sessions: 1, ..Limits::default() };
    let node = Node::start(docs().limits(limits).middleware(regret)).await;
    let peer = node.peer(LEGACY);
    let mut params = peer.introduction();
    params["_meta"] = json!({ "refuse": true });
    let refused = peer.send("initialize", params).await;
    assert_eq!((refused.status, refused.header("mcp-session-id")), (403, ""));
    eventually("the only place is free", || async { peer.initialize().await.status == 200 }).await;
}

#[tokio::test]
async fn a_handler_that_reads_itself_without_end_is_stopped() {
    let endless =
        Resource::new(
            "loop://it",
            |cx: Context| async move { cx.read_resource("loop://it").await },
        );
    let peer = Node::start(bare().resource(endless)).await.modern();
    assert_says(&peer.read("loop://it").await.error().await["message"], "only 8 deep");
}

#[tokio::test]
async fn a_question_beside_a_nested_read_does_not_reach_the_readers_who_share_it() {
    let gate = Gate::default();
    let shared = Resource::new("shared://it", |State(gate): State<Gate>| async move {
        gate.pass().await;
        "shared"
    });
    let shared = shared.cache_ttl(Duration::from_secs(60)).cache_scope(CacheScope::Public);
    let asking = Tool::new("asking", |cx: Context, State(gate): State<Gate>| async move {
        let ask = async {
            gate.entered(1).await;
            cx.roots("roots").await
        };
        tokio::try_join!(cx.read_resource("shared://it"), ask).map(|_| ())
    });
    let peer = Node::start(gate.install(bare()).resource(shared).tool(asking)).await.modern();
    let result = peer.call("asking", json!({})).await.result().await;
    assert_eq!(result["resultType"], "input_required");
    gate.open();
    assert_eq!(peer.text("shared://it").await, "shared");
    assert_eq!(gate.finished().await, 1, "the first run was left to finish, and was shared");
    gate.assert_entered(1);
}
