//! The Bounded promise, with stalled readers and with many clients that read at once.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use mcpcast_testkit::{Redis, eventually, within};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};

use crate::support::{Node, RawClient, RequestError, SourceOfTruth, listen_request, padded_uri};

/// A listen stream on a socket with a tiny receive buffer, which fills unless the test reads it.
struct StalledReader {
    socket: BufReader<TcpStream>,
}

impl StalledReader {
    async fn open(node: &Node, uris: &[String]) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        let mut socket = socket.connect(node.addr).await.unwrap();
        let body = listen_request(uris).to_string();
        let request = format!(
            "POST /mcp HTTP/1.1\r\nhost: localhost\r\nmcp-protocol-version: 2026-07-28\r\n\
             mcp-method: subscriptions/listen\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut stalled = Self { socket: BufReader::new(socket) };
        stalled.bytes_before("acknowledged").await.expect("an acknowledgement");
        stalled
    }

    /// Counts the bytes before the line that holds `text`. Returns `None` if the connection closes
    /// first.
    async fn bytes_before(&mut self, text: &str) -> Option<usize> {
        let mut bytes = 0;
        loop {
            let mut line = String::new();
            within(text, self.socket.read_line(&mut line)).await.ok().filter(|&read| read > 0)?;
            if line.contains(text) {
                return Some(bytes);
            }
            bytes += line.len();
        }
    }
}

#[tokio::test]
async fn a_thousand_stalled_readers_cost_no_more_as_100_000_publishes_go_by() {
    const LAST: &str = "plain://1000";
    let redis = Redis::start().await;
    let truth = SourceOfTruth::new();
    let node = Node::start(&redis.url(), &truth, &json!({ "stalled_peer_ms": 3_600_000 })).await;
    let uris: Vec<_> = (0..100).map(|id| format!("plain://{id}?pad={}", "x".repeat(300))).collect();
    let mut readers = Vec::new();
    for watched in uris.chunks(5).cycle().take(1000) {
        readers.push(StalledReader::open(&node, &[watched, &[LAST.into()]].concat()).await);
    }
    let mut prompt_reader = node.client.listen(&[LAST.into()]).await.unwrap();
    let mut memory = vec![node.memory_kib()];
    for _ in 0..4 {
        for _ in 0..250 {
            eventually("a publish succeeds", || node.client.publish(&uris)).await;
        }
        memory.push(node.memory_kib());
    }
    node.client.publish(&[LAST.into()]).await.unwrap();
    assert_eq!(within("a reader that reads", prompt_reader.changed()).await.as_deref(), Some(LAST));
    let backlog = readers[0].bytes_before(LAST).await.expect("the last change");

    println!("KiB resident at each 25,000 publishes: {memory:?}; one backlog: {backlog} bytes");
    assert!(memory[4] < memory[1] + 4096, "KiB resident: {memory:?}");
    // The kernel's buffers are no part of resident memory. Each reader was due 2.5 MB.
    assert!(backlog < 256 << 10, "{backlog} bytes were kept for one reader");
}

#[tokio::test]
async fn a_stream_whose_peer_stopped_reading_is_closed() {
    let redis = Redis::start().await;
    let truth = SourceOfTruth::new();
    let uris = [padded_uri()];
    let settings = json!({ "streams": 1, "stalled_peer_ms": 2000 });
    let node = Node::start(&redis.url(), &truth, &settings).await;
    let mut stalled = StalledReader::open(&node, &uris).await;
    assert_eq!(node.client.listen(&uris).await.err(), Some(RequestError::Unavailable));
    eventually("the node's one place is free again", || async {
        node.client.publish(&uris).await?;
        node.client.listen(&uris).await
    })
    .await;
    assert_eq!(stalled.bytes_before("the end of the connection").await, None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn ten_thousand_subscribers_that_read_again_run_the_handler_once_a_node() {
    let redis = Redis::start().await;
    let truth = SourceOfTruth::new();
    let defaults = json!({});
    let url = redis.url();
    let uris = ["cached://1".to_owned()];
    let nodes = join_all([(); 2].map(|()| Node::start(&url, &truth, &defaults))).await;
    let client = RawClient::to(nodes.iter().map(|node| node.addr)).over_http2();
    for node in &nodes {
        assert_eq!(node.client.read(None, &uris[0]).await, Ok(0));
    }
    let listen = |_| eventually("a stream opens", || client.listen(&uris));
    let streams: Vec<_> = stream::iter(0..10_000).map(listen).buffer_unordered(100).collect().await;
    let rereads = streams.into_iter().map(|mut stream| {
        let client = client.clone();
        tokio::spawn(
            async move { (client.read(None, &stream.changed().await.unwrap()).await, stream) },
        )
    });
    let rereads = join_all(rereads);

    truth.bump(&uris[0]);
    client.publish(&uris).await.unwrap();
    for reread in within("everyone to read again", rereads).await {
        let (version, _stream) = reread.unwrap();
        assert_eq!(version, Ok(1));
    }
    for node in &nodes {
        assert_eq!(node.client.read(None, "node://reads").await, Ok(2), "once for each version");
    }
}
