//! Each limit, with a refusal that names it, and the room that is given back afterwards.

use std::time::Duration;

use mcpcast::{Context, Limits, Result, tool};
use reqwest::{Body, Method};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const BRIEF: Duration = Duration::from_millis(100);

#[tool]
async fn remember(name: String, cx: Context) -> Result<()> {
    cx.session().unwrap().update(&name, |_| ()).await
}

#[tool]
async fn ask(cx: Context) -> Result<()> {
    cx.roots("roots").await.map(drop)
}

async fn limited(adjust: impl FnOnce(&mut Limits)) -> (Node, Gate) {
    let (mut limits, gate) = (Limits::default(), Gate::default());
    adjust(&mut limits);
    let builder = docs().resource(sized()).tool(remember).tool(ask).publish_token("secret");
    (Node::start(gate.install(builder).limits(limits)).await, gate)
}

#[tokio::test]
async fn body_bytes_holds_with_and_without_a_length() {
    let peer = limited(|limits| limits.body_bytes = 1000).await.0.modern();
    let message = peer.message("resources/list", json!({}));
    let send = async |bytes: usize, chunked| {
        let text = format!("{:bytes$}", message.to_string());
        let chunks = text.as_bytes().chunks(100).map(|chunk| std::io::Result::Ok(chunk.to_vec()));
        let chunks = Body::wrap_stream(futures_util::stream::iter(Vec::from_iter(chunks)));
        Reply::to(peer.request(Method::POST, &message).body(if chunked {
            chunks
        } else {
            text.into()
        }))
        .await
    };
    for chunked in [false, true] {
        assert_eq!(send(1000, chunked).await.status, 200);
        send(1001, chunked).await.assert_refused(413, "`body_bytes` is 1000").await;
    }
}

#[tokio::test]
async fn uri_bytes_holds_wherever_a_uri_is_taken() {
    let (node, _) = limited(|limits| limits.uri_bytes = 100).await;
    let (peer, long) = (node.connect(LEGACY).await, uri_of(101));
    assert_eq!(peer.text(&uri_of(100)).await, uri_of(100));
    for method in ["resources/read", "resources/subscribe", "resources/unsubscribe"] {
        peer.send(method, json!({ "uri": long })).await.assert_refused(200, "`uri_bytes`").await;
    }
    node.modern().listen(&[&long]).await.assert_refused(200, "`uri_bytes`").await;
    let publisher = peer.at(node.url("/publish")).token("secret");
    publisher.post(&json!({ "uris": [long] })).await.assert_refused(400, "`uri_bytes`").await;
}

#[tokio::test]
async fn contents_bytes() {
    let peer = limited(|limits| limits.contents_bytes = 100).await.0.modern();
    assert_eq!(peer.text("size://100").await.len(), 100);
    peer.read("size://101").await.assert_refused(200, "`contents_bytes`").await;
}

#[tokio::test]
async fn hub_message_bytes() {
    let (node, _) = limited(|limits| limits.hub_message_bytes = 500).await;
    assert_says(node.notify_resource_updated(uri_of(501)).await.unwrap_err(), "500");
    let publisher = node.modern().at(node.url("/publish")).token("secret");
    let refused = publisher.post(&json!({ "uris": [uri_of(501)] })).await;
    refused.assert_refused(413, "`hub_message_bytes`").await;
}

#[tokio::test]
async fn batch_size() {
    let peer = limited(|limits| limits.batch_size = 2).await.0.connect("2025-03-26").await;
    let batch = |count| (0..count).map(|_| peer.message("ping", json!({}))).collect();
    assert_eq!(peer.post(&batch(2)).await.status, 200);
    peer.post(&batch(3)).await.assert_refused(400, "`batch_size`").await;
}

#[tokio::test]
async fn subscriptions_of_one_stream_or_session() {
    let (node, _) = limited(|limits| limits.subscriptions = 2).await;
    assert!(node.modern().listen(&["doc://a", "doc://b"]).await.is_stream());
    let refused = node.modern().listen(&["doc://a", "doc://b", "doc://c"]).await;
    refused.assert_refused(200, "`subscriptions`").await;

    let peer = node.connect(LEGACY).await.watch(&["doc://a", "doc://b", "doc://a"]).await.peer;
    let refused = peer.send("resources/subscribe", json!({ "uri": "doc://c" })).await;
    refused.assert_refused(200, "`subscriptions`").await;
    peer.ok("resources/unsubscribe", json!({ "uri": "doc://a" })).await;
    peer.subscribe("doc://c").await;
}

#[tokio::test]
async fn streams_and_node_subscriptions() {
    for (node, name) in [
        (limited(|limits| limits.streams = 1).await.0, "`streams`"),
        (limited(|limits| limits.node_subscriptions = 2).await.0, "`node_subscriptions`"),
    ] {
        let (modern, session) = (node.modern(), node.connect(LEGACY).await);
        let open = modern.watch(&["doc://a"]).await;
        let sse = modern.at(node.url("/sse")).get().await;
        for refused in [modern.listen(&["doc://a"]).await, session.get().await, sse] {
            refused.assert_refused(503, name).await;
        }
        assert_eq!(modern.text("doc://a").await, "doc://a");
        drop(open);
        eventually("there is room again", || async { session.get().await.status == 200 }).await;
    }
}

#[tokio::test]
async fn requests_in_flight_of_which_streams_are_none() {
    let (node, gate) = limited(|limits| limits.requests = 1).await;
    let peer = node.modern();
    let _stream = peer.watch(&[]).await;
    let second = async {
        gate.entered(1).await;
        peer.read("doc://a").await.assert_refused(503, "`requests`").await;
        gate.open();
    };
    tokio::join!(peer.text("slow://it"), second);
    assert_eq!(peer.text("doc://a").await, "doc://a");
}

#[tokio::test]
async fn buffered_bytes_counts_large_bodies_until_they_are_done_with() {
    let (node, gate) = limited(|limits| limits.buffered_bytes = 300_000).await;
    let (peer, large) = (node.modern(), json!({ "padding": "x".repeat(200_000) }));
    let second = async {
        gate.entered(1).await;
        peer.read("size://200000").await.assert_refused(503, "`buffered_bytes`").await;
        assert_eq!(peer.text("size://100").await.len(), 100);
        gate.open();
    };
    tokio::join!(peer.call("slow", large), second);
    for _ in 0..2 {
        assert_eq!(peer.text("size://200000").await.len(), 200_000);
    }
}

#[tokio::test]
async fn memory_sessions_refuses_new_sessions_and_keeps_the_old() {
    let (node, _) = limited(|limits| limits.memory_sessions = 1).await;
    let first = node.connect(LEGACY).await;
    node.peer(LEGACY).initialize().await.assert_refused(503, "`memory_sessions`").await;
    assert_eq!(first.delete().await.status, 200);
    node.connect(LEGACY).await;
}

#[tokio::test]
async fn session_values() {
    let peer = limited(|limits| limits.session_values = 1).await.0.connect(LEGACY).await;
    for _ in 0..2 {
        assert_ne!(
            peer.call("remember", json!({ "name": "a" })).await.result().await["isError"],
            true
        );
    }
    peer.call("remember", json!({ "name": "b" }))
        .await
        .assert_refused(429, "`session_values`")
        .await;
}

#[tokio::test]
async fn request_timeout_closes_a_peer_that_stops_at_any_point() {
    let (node, _) = limited(|limits| limits.request_timeout = Duration::from_millis(300)).await;
    let stop_after = async |sent: &str| {
        let (mut socket, mut response) =
            (TcpStream::connect(node.addr).await.unwrap(), String::new());
        socket.write_all(sent.as_bytes()).await.unwrap();
        within("the node to hang up", socket.read_to_string(&mut response)).await.unwrap();
        response
    };
    let (_, _, response) = tokio::join!(
        stop_after(""),
        stop_after("POST /mcp HTTP/1.1\r\nhost: loc"),
        stop_after("POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{"),
    );
    assert_says(&response, "408");
    assert_says(&response, "`request_timeout`");
}

#[tokio::test]
async fn a_used_connection_is_closed_when_idle_or_stuck_in_later_headers() {
    let idle: fn(&mut Limits) = |limits| limits.idle_connection = BRIEF;
    let stuck: fn(&mut Limits) = |limits| limits.request_timeout = 3 * BRIEF;
    for (limit, next) in [(idle, ""), (stuck, "GET /healthz HTTP/1.1\r\nho")] {
        let (node, _) = limited(limit).await;
        let mut socket = TcpStream::connect(node.addr).await.unwrap();
        socket.write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
        assert_eq!(socket.read_u8().await.unwrap(), b'H');
        socket.write_all(next.as_bytes()).await.unwrap();
        let mut rest = String::new();
        within("the node to hang up", socket.read_to_string(&mut rest)).await.unwrap();
        assert_says(rest, "200 OK");
    }
}

#[tokio::test]
async fn resource_timeout_and_tool_timeout_stop_the_handler() {
    let (node, gate) =
        limited(|limits| (limits.resource_timeout, limits.tool_timeout) = (BRIEF, BRIEF)).await;
    node.modern().read("slow://it").await.assert_refused(200, "`resource_timeout`").await;
    node.modern().call("slow", json!({})).await.assert_refused(200, "`tool_timeout`").await;
    assert_eq!(gate.finished().await, 0);
}

#[tokio::test]
async fn answer_timeout_is_the_only_limit_on_a_wait_for_the_client() {
    let (node, _) =
        limited(|limits| (limits.tool_timeout, limits.answer_timeout) = (BRIEF, 3 * BRIEF)).await;
    let stream = node.connect(LEGACY).await.call("ask", json!({})).await;
    let [question, withdrawn, reply] = stream.rest().await.try_into().unwrap();
    assert_eq!(question["method"], "roots/list");
    assert_eq!(withdrawn["method"], "notifications/cancelled");
    assert_eq!(withdrawn["params"]["requestId"], question["id"]);
    assert_says(reply, "`answer_timeout`");
}

#[tokio::test]
async fn keep_alive_comments_fill_every_quiet_stream() {
    let (node, _) = limited(|limits| limits.keep_alive = Duration::from_millis(20)).await;
    let session = node.connect(LEGACY).await;
    let sse = session.at(node.url("/sse")).get().await;
    let asking = session.call("ask", json!({})).await;
    for mut stream in [node.modern().listen(&["doc://a"]).await, session.get().await, sse, asking] {
        stream.event().await;
        for _ in 0..2 {
            assert!(stream.event().await.unwrap().starts_with(':'));
        }
    }
}

#[tokio::test]
async fn buffered_bytes_counts_each_reply_of_a_batch() {
    let peer =
        limited(|limits| limits.buffered_bytes = 500_000).await.0.connect("2025-03-26").await;
    let read = |_| peer.message("resources/read", json!({ "uri": "size://200000" }));
    let replies = peer.post(&(0..5).map(read).collect()).await.message().await;
    let errors = replies.as_array().unwrap().iter().filter_map(|reply| reply.get("error"));
    assert_eq!(errors.inspect(|error| assert_says(error, "`buffered_bytes`")).count(), 3);
}

#[tokio::test]
async fn an_id_that_every_notification_would_repeat_cannot_be_long() {
    let peer = limited(|_| {}).await.0.modern();
    let filter = json!({ "notifications": { "resourceSubscriptions": ["doc://a"] } });
    let mut listen = peer.message("subscriptions/listen", filter);
    listen["id"] = "x".repeat(257).into();
    assert_says(&peer.post(&listen).await.error().await["message"], "256");
}
