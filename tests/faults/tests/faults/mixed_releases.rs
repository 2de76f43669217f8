//! A node of the last release and a current one act as one server, as they must in an upgrade.

use std::sync::Arc;

use mcpcast_testkit::{Redis, built_program, released_program, within};
use serde_json::json;

use crate::support::{
    EventStream, Node, POLITE_TOKEN, RawClient, RequestError, Site, SourceOfTruth,
};

/// The releases are in this order wherever there is one of each.
const RELEASES: [&str; 2] = ["old", "new"];
const NEW: usize = 1;

struct Fixture {
    /// A client for each release, which talks to that node alone.
    clients: [RawClient; 2],
    _nodes: [Node; 2],
    _site: Site,
    _redis: Redis,
}

impl Fixture {
    async fn start() -> Self {
        let redis = Redis::start().await;
        let site = Site::new(Arc::new(SourceOfTruth::new()), Vec::new());
        let nodes = [
            Node::serve(&released_program(), &redis.url(), &site, &json!({})).await,
            Node::serve(&built_program("mcpcast"), &redis.url(), &site, &json!({})).await,
        ];
        let clients = nodes.each_ref().map(|node| node.client.clone().with_token(POLITE_TOKEN));
        Self { clients, _nodes: nodes, _site: site, _redis: redis }
    }

    /// Returns every way of giving `N` steps to the two releases. Each comes with a URI of its own,
    /// such as `file:///old/new/file`, which names the way when a test fails.
    fn every_way<const N: usize>(&self) -> impl Iterator<Item = (String, [&RawClient; N])> {
        (0..1 << N).map(|bits: usize| {
            let releases: [usize; N] = std::array::from_fn(|step| (bits >> step) & 1);
            let uri = format!("file:///{}/file", releases.map(|index| RELEASES[index]).join("/"));
            (uri, releases.map(|index| &self.clients[index]))
        })
    }
}

async fn hear(stream: &mut EventStream, uri: &str) {
    let heard = async { while stream.changed().await.expect("an open stream") != uri {} };
    within(&format!("a notification of {uri}"), heard).await;
}

#[tokio::test]
async fn a_session_is_begun_subscribed_streamed_and_published_to_on_either_release() {
    let fixture = Fixture::start().await;
    for (uri, [begins, subscribes, streams, publishes]) in fixture.every_way() {
        let uris = [format!("{uri}-before-the-stream"), format!("{uri}-after-the-stream")];
        let session = begins.begin_session().await.unwrap();
        subscribes.subscribe(&session, &uris[0]).await.unwrap();
        let mut stream = streams.open_stream(&session, None).await.unwrap();
        subscribes.subscribe(&session, &uris[1]).await.unwrap();
        for uri in uris {
            publishes.publish(std::slice::from_ref(&uri)).await.unwrap();
            hear(&mut stream, &uri).await;
        }
    }
}

#[tokio::test]
async fn a_stream_of_either_release_resumes_on_either() {
    let fixture = Fixture::start().await;
    for (uri, [streams, publishes, resumes]) in fixture.every_way() {
        for sends_last_event_id in [false, true] {
            let seen = [format!("{uri}-seen-{sends_last_event_id}")];
            let missed = [format!("{uri}-missed-{sends_last_event_id}")];
            let session = streams.begin_session().await.unwrap();
            streams.subscribe(&session, &seen[0]).await.unwrap();
            streams.subscribe(&session, &missed[0]).await.unwrap();
            let mut stream = streams.open_stream(&session, None).await.unwrap();
            publishes.publish(&seen).await.unwrap();
            hear(&mut stream, &seen[0]).await;
            let last_id = stream.last_id.take().expect("an event id");
            drop(stream);

            publishes.publish(&missed).await.unwrap();
            let after = sends_last_event_id.then_some(&*last_id);
            hear(&mut resumes.open_stream(&session, after).await.unwrap(), &missed[0]).await;
        }
    }
}

#[tokio::test]
async fn a_prefix_that_the_new_release_publishes_reaches_streams_on_either() {
    let fixture = Fixture::start().await;
    for (uri, [subscribes, streams]) in fixture.every_way() {
        let session = subscribes.begin_session().await.unwrap();
        subscribes.subscribe(&session, &uri).await.unwrap();
        let mut in_session = streams.open_stream(&session, None).await.unwrap();
        let mut sessionless = streams.listen(std::slice::from_ref(&uri)).await.unwrap();
        fixture.clients[NEW].publish_prefix(uri.trim_end_matches("file")).await.unwrap();
        hear(&mut in_session, &uri).await;
        hear(&mut sessionless, &uri).await;
    }
}

#[tokio::test]
async fn a_delete_on_either_release_ends_the_session_and_its_stream_on_both() {
    let fixture = Fixture::start().await;
    for (uri, [begins, streams, deletes]) in fixture.every_way() {
        let session = begins.begin_session().await.unwrap();
        let mut stream = streams.open_stream(&session, None).await.unwrap();
        deletes.end_session(&session).await.unwrap();
        let ended = async { while stream.changed().await.is_some() {} };
        within(&format!("the stream to end, for {uri}"), ended).await;
        for client in &fixture.clients {
            assert_eq!(
                client.subscribe(&session, &uri).await,
                Err(RequestError::NoSession),
                "{uri}"
            );
        }
    }
}
