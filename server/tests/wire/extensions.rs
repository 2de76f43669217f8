//! Methods, capabilities, streamed replies and background work that an application adds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use mcpcast::hub::{Event, Hub, Start, Topic};
use mcpcast::{
    Builder, Caller, Catalog, Error, Extension, Limits, Params, Result, State, StreamMessage, Tool,
};
use serde::Deserialize;

use crate::support::*;

const ID: &str = "example.com/board";
const POSTED: &str = "notifications/board/posted";

#[derive(Deserialize)]
struct Post {
    text: String,
}

/// Each tenant has a board of its own.
fn board_of(caller: &Caller) -> String {
    format!("board:{}", caller.tenant().unwrap_or_default())
}

async fn post(Params(post): Params<Post>, caller: Caller, node: mcpcast::NodeHandle) -> Result<()> {
    let board = board_of(&caller);
    let old = node.store().get(&board, "latest").await?;
    let new = Some(Bytes::from(post.text.clone()));
    node.store().compare_and_swap(&board, "latest", old, new, Duration::from_secs(60)).await?;
    node.hub().publish(Topic::new(board), json!({ "text": post.text })).await?;
    Ok(())
}

async fn latest(caller: Caller, node: mcpcast::NodeHandle) -> Result<Value> {
    let text = node.store().get(&board_of(&caller), "latest").await?;
    Ok(json!({ "text": text.as_deref().map(String::from_utf8_lossy) }))
}

async fn follow(
    caller: Caller,
    node: mcpcast::NodeHandle,
    State(log): State<Log>,
) -> Result<mcpcast::Reply> {
    let subscription = node.hub().subscribe(Topic::new(board_of(&caller)), Start::Now).await?;
    let state = (subscription, log.on_drop("dropped"));
    let posts = stream::unfold(state, |(mut subscription, dropped)| async move {
        let Event::Message(message) = subscription.next().await? else { return None };
        let post: Value = serde_json::from_slice(&message.payload).unwrap();
        Some((StreamMessage::new(POSTED, post), (subscription, dropped)))
    });
    let opened = StreamMessage::new("notifications/board/opened", json!({}));
    Ok(mcpcast::Reply::stream(stream::iter([opened]).chain(posts)))
}

fn with_board(builder: Builder, log: &Log) -> Builder {
    let board = Extension::new(ID)
        .setting("history", 1)
        .capability("board", json!({}))
        .method("board/post", post)
        .method("board/latest", latest)
        .method("board/follow", follow)
        .merge(Catalog::new().state(log.clone()));
    builder.extension(board)
}

/// Opens a stream of posts, and gives the request's id too.
async fn following(peer: &Peer) -> (Reply, Value) {
    let request = peer.message("board/follow", json!({}));
    let mut stream = peer.post(&request).await;
    assert_eq!(stream.message().await["method"], "notifications/board/opened");
    (stream, request["id"].clone())
}

#[tokio::test]
async fn it_is_advertised_in_both_eras() {
    let node = Node::start(with_board(bare(), &Log::default())).await;
    let discovered = node.modern().ok("server/discover", json!({})).await;
    for result in [discovered, node.peer(LEGACY).initialize().await.result().await] {
        assert_eq!(result["capabilities"]["extensions"], json!({ ID: { "history": 1 } }));
        assert_eq!(result["capabilities"]["board"], json!({}));
    }
}

#[tokio::test]
async fn its_state_and_its_streams_span_nodes_and_stay_within_a_tenant() {
    let log = Log::default();
    let (_redis, [a, b, c]) = cluster(|| with_board(with_tokens(bare()), &log)).await;
    for era in ERAS {
        let (mut acme, id) = following(&a.login(era, "bob").await).await;
        let (mut globex, _) = following(&a.login(era, "ada-elsewhere").await).await;
        b.login(era, "ada").await.ok("board/post", json!({ "text": era })).await;
        b.login(era, "ada-elsewhere").await.ok("board/post", json!({ "text": "own" })).await;

        let params = json!({ "text": era, "_meta": { SUBSCRIPTION_ID: id } });
        assert_eq!(
            acme.message().await,
            json!({ "jsonrpc": "2.0", "method": POSTED, "params": params })
        );
        assert_eq!(globex.message().await["params"]["text"], "own");
        let result = c.login(era, "bob").await.ok("board/latest", json!({})).await;
        assert_eq!(result["text"], era);
        assert_eq!(result["resultType"].as_str(), (era == MODERN).then_some("complete"));
    }
}

#[tokio::test]
async fn bad_params_are_named() {
    let peer = Node::start(with_board(bare(), &Log::default())).await.modern();
    let error = peer.err("board/post", json!({ "text": 7 })).await;
    assert_eq!(error["code"], -32602);
    assert_says(&error["message"], "text: invalid type");
    peer.send("board/other", json!({})).await.assert_refused(404, "Method not found").await;
}

#[tokio::test]
async fn a_stream_works_on_stdio_and_through_the_relay_of_http_sse() {
    let log = Log::default();
    let (_redis, [a, b]) = cluster(|| with_board(bare(), &log)).await;
    let clients = [
        Duplex::stdio(&a, MODERN, Caller::anonymous()).await,
        Duplex::stdio(&a, LEGACY, Caller::anonymous()).await,
        Duplex::sse(a.peer("2024-11-05").at(a.url("/sse")), &b).await,
    ];
    for mut client in clients {
        let id = client.send("board/follow", json!({})).await;
        assert_eq!(client.message().await["params"]["_meta"][SUBSCRIPTION_ID], id);
        b.modern().ok("board/post", json!({ "text": "hello" })).await;
        assert_eq!(client.message().await["params"]["text"], "hello");
        let cancel = json!({ "requestId": id });
        client
            .write(
                json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": cancel }),
            )
            .await;
        log.expect(&["dropped"]).await;
    }
}

#[tokio::test]
async fn a_stream_is_dropped_when_its_client_goes_or_cancels_or_ends_its_session() {
    let log = Log::default();
    let (_redis, [a, b]) = cluster(|| with_board(bare(), &log)).await;
    for era in ERAS {
        drop(following(&a.connect(era).await).await);
        log.expect(&["dropped"]).await;
    }
    let session = a.connect(LEGACY).await;
    let (cancelled, id) = following(&session).await;
    session.on(&b).tell("notifications/cancelled", json!({ "requestId": id })).await;
    assert_eq!(cancelled.rest().await, [Value::Null; 0]);
    let (deleted, _) = following(&session).await;
    session.on(&b).delete().await;
    assert_eq!(deleted.rest().await, [Value::Null; 0]);

    let mut sse = Duplex::sse(a.peer("2024-11-05").at(a.url("/sse")), &b).await;
    sse.call("board/follow", json!({})).await;
    drop(sse);
    log.expect(&["dropped"; 3]).await;
}

#[tokio::test]
async fn a_stream_ends_with_its_result_on_a_drain_and_when_its_token_expires() {
    let limits =
        Limits { drain_delay: Duration::ZERO, drain: Duration::from_secs(4), ..Limits::default() };
    let node = Node::start(with_board(bare(), &Log::default()).limits(limits)).await;
    let caller = Caller::new("ada").with_expiry(SystemTime::now() + Duration::from_millis(300));
    let mut expiring = Duplex::stdio(&node, MODERN, caller).await;
    let id = expiring.send("board/follow", json!({})).await;
    while expiring.message().await["id"] != id {}

    let (stream, id) = following(&node.modern()).await;
    node.stop();
    let [response] = &stream.rest().await[..] else { panic!("expected the response alone") };
    assert_eq!((&response["id"], &response["result"]["resultType"]), (&id, &json!("complete")));
    node.stopped().await;
}

#[tokio::test]
async fn a_stream_counts_against_its_callers_streams_and_not_its_requests() {
    let mut limits = Limits::default();
    limits.per_subject.streams = 2;
    limits.per_subject.requests = 1;
    let node = Node::start(with_board(with_tokens(bare()), &Log::default()).limits(limits)).await;
    let ada = node.modern().token("ada");
    let _open = [following(&ada).await, following(&ada).await];
    ada.send("board/follow", json!({})).await.assert_refused(429, "per_subject.streams").await;
    ada.ok("board/latest", json!({})).await;
    following(&node.modern().token("bob")).await;
}

#[tokio::test]
async fn a_stream_is_taken_no_faster_than_it_is_read() {
    let taken = Arc::new(AtomicUsize::new(0));
    let flood = |State(taken): State<Arc<AtomicUsize>>| async move {
        mcpcast::Reply::stream(stream::repeat_with(move || {
            taken.fetch_add(1, SeqCst);
            StreamMessage::new("notifications/flood", json!({ "data": "x".repeat(100_000) }))
        }))
    };
    let builder = docs().state(taken.clone()).extension(Extension::new(ID).method("flood", flood));
    let peer = Node::start(builder).await.modern();
    let _unread = peer.send("flood", json!({})).await;
    for _ in 0..50 {
        assert_eq!(peer.text("doc://a").await, "doc://a");
    }
    assert!(taken.load(SeqCst) < 200, "{taken:?} messages were taken");
}

#[tokio::test]
async fn a_stream_that_fails_ends_with_its_error_and_one_that_cannot_be_sent_is_refused() {
    let failing = || async {
        let first = StreamMessage::new("notifications/one", json!({}));
        mcpcast::Reply::stream(stream::iter([first, Err(Error::rpc(7, "Gone", None))]))
    };
    let node = Node::start(bare().extension(Extension::new(ID).method("fail", failing))).await;
    let messages = node.modern().send("fail", json!({})).await.rest().await;
    assert_eq!(
        (messages.len(), &messages[1]["error"]),
        (2, &json!({ "code": 7, "message": "Gone" }))
    );

    let json_only = node.modern().header("accept", "application/json");
    json_only.send("fail", json!({})).await.assert_refused(406, "text/event-stream").await;
    let batcher = node.connect("2025-03-26").await;
    let batch = batcher.post(&json!([batcher.message("fail", json!({}))])).await.message().await;
    assert_says(&batch[0]["error"]["message"], "no batch");
}

#[tokio::test]
async fn background_work_starts_again_after_a_failure_and_stops_with_the_server() {
    let log = Log::default();
    let runs = Arc::new(AtomicUsize::new(0));
    let task_log = log.clone();
    let extension = Extension::new(ID).background(move |_node| {
        let run = runs.fetch_add(1, SeqCst);
        let log = task_log.clone();
        async move {
            log.push(format!("run {run}"));
            match run {
                0 => panic!("the first run"),
                1 => return Err(Error::message("the second run")),
                _ => {}
            }
            let _stopped = log.on_drop("stopped");
            std::future::pending::<Result<()>>().await
        }
    });
    let server = bare().extension(extension).build().await.unwrap();
    log.expect(&["run 0", "run 1", "run 2"]).await;
    drop(server);
    log.expect(&["stopped"]).await;
}

#[tokio::test]
async fn its_tools_outlast_an_update_and_give_way_to_the_applications_own() {
    let tool = |name, text: &'static str| Tool::new(name, move || async move { text });
    let tools = Catalog::new().tool(tool("shared", "theirs")).tool(tool("extra", "theirs"));
    let node =
        Node::start(bare().tool(tool("shared", "own")).extension(Extension::new(ID).merge(tools)))
            .await;
    assert_eq!(node.modern().call("shared", json!({})).await.text().await, "own");
    node.catalog().update(|catalog| *catalog = Catalog::new()).await.unwrap();
    for name in ["shared", "extra"] {
        assert_eq!(node.modern().call(name, json!({})).await.text().await, "theirs");
    }
}

#[tokio::test]
async fn each_mistake_in_an_extension_stops_the_build() {
    let new = || Extension::new(ID);
    let other = Extension::new("example.com/other").method("a/b", || async {});
    for (builder, cause) in [
        (bare().extension(Extension::new("board")), "com.example/name"),
        (bare().extension(new()).extension(new()), "twice"),
        (bare().extension(new().method("tools/call", || async {})), "`tools/call` is taken"),
        (bare().extension(new().method("a/b", || async {})).extension(other), "`a/b` is taken"),
        (bare().extension(new().capability("tools", json!({}))), "`tools` is taken"),
        (bare().extension(new().method("a/b", |_: State<u8>| async {})), "State<u8>"),
    ] {
        assert_says(builder.build().await.expect_err(cause), cause);
    }
}
