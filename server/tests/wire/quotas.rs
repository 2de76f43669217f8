//! One caller's share of a node, which leaves the others theirs.

use mcpcast::{Builder, Context, Limits, Quota, Resource, Result, State};

use crate::support::*;

/// For a quota that Ada has used up: a server with it, its name, who is refused and who is not.
fn cases(
    adjust: fn(&mut Quota),
) -> [(impl Fn() -> Builder, &'static str, &'static str, &'static str); 2] {
    let (mut of_subject, mut of_tenant) = (Limits::default(), Limits::default());
    adjust(&mut of_subject.per_subject);
    adjust(&mut of_tenant.per_tenant);
    let builder =
        |limits: Limits| move || with_tokens(docs()).allow_anonymous().limits(limits.clone());
    [
        (builder(of_subject), "per_subject", "ada-refreshed", "bob"),
        (builder(of_tenant), "per_tenant", "bob", "ada-elsewhere"),
    ]
}

#[tokio::test]
async fn streams() {
    for (builder, quota, refused, served) in cases(|quota| quota.streams = 1) {
        let peer = Node::start(builder()).await.modern();
        let held = peer.token("ada").watch(&[]).await;
        let again = async || peer.token(refused).listen(&["doc://a"]).await;
        again().await.assert_refused(429, &format!("`{quota}.streams`")).await;
        let _others = [peer.token(served).watch(&[]).await, peer.watch(&[]).await];
        drop(held);
        eventually("the share is given back", || async { again().await.status == 200 }).await;
    }
}

#[tokio::test]
async fn sessions_which_a_delete_on_any_node_gives_back() {
    for (builder, quota, refused, served) in cases(|quota| quota.sessions = 1) {
        let (_redis, [a, b]) = cluster(builder).await;
        let held = a.login(LEGACY, "ada").await;
        let again = async || a.peer(LEGACY).token(refused).initialize().await;
        again().await.assert_refused(429, &format!("`{quota}.sessions`")).await;
        tokio::join!(a.login(LEGACY, served), a.connect(LEGACY));
        held.on(&b).delete().await;
        eventually("the share is given back", || async { again().await.status == 200 }).await;
    }
}

#[tokio::test]
async fn requests_in_flight() {
    for (builder, quota, refused, served) in cases(|quota| quota.requests = 1) {
        let gate = Gate::default();
        let peer = Node::start(gate.install(builder())).await.modern();
        let (ada, refused) = (peer.token("ada"), peer.token(refused));
        let meanwhile = async {
            gate.entered(1).await;
            refused.read("doc://a").await.assert_refused(429, &format!("`{quota}.requests`")).await;
            assert_eq!(peer.token(served).read("doc://a").await.status, 200);
            gate.open();
        };
        tokio::join!(ada.text("slow://it"), meanwhile);
        assert_eq!(refused.read("doc://a").await.status, 200);
    }
}

#[tokio::test]
async fn requests_per_second() {
    for (builder, quota, refused, served) in cases(|quota| quota.requests_per_second = 5) {
        let peer = Node::start(builder()).await.modern();
        let read = async |token| peer.token(token).read("doc://a").await;
        let is_over = || async {
            read("ada").await;
            Some(read(refused).await).filter(|reply| reply.status != 200)
        };
        let reason = format!("`{quota}.requests_per_second`");
        eventually("the burst is spent", is_over).await.assert_refused(429, &reason).await;
        assert_eq!(read(served).await.status, 200);
        eventually("time has paid for it", || async { read(refused).await.status == 200 }).await;
    }
}

#[tokio::test]
async fn subscriptions_of_open_streams() {
    for (builder, quota, refused, served) in cases(|quota| quota.subscriptions = 2) {
        let node = Node::start(builder()).await;
        let (peer, session) = (node.modern(), node.login(LEGACY, refused).await);
        let held = peer.token("ada").listen(&["doc://a", "doc://b"]).await;
        let again = async || peer.token(refused).listen(&["doc://a"]).await;
        for reply in
            [again().await, session.send("resources/subscribe", json!({ "uri": "doc://a" })).await]
        {
            reply.assert_refused(429, &format!("`{quota}.subscriptions`")).await;
        }
        assert_eq!(peer.token(served).listen(&["doc://a"]).await.status, 200);
        drop(held);
        eventually("the share is given back", || async { again().await.status == 200 }).await;
    }
}

#[tokio::test]
async fn subscriptions_that_are_made_on_another_node_than_the_stream() {
    for (builder, quota, _, _) in cases(|quota| quota.subscriptions = 5) {
        let (_redis, [a, b]) = cluster(builder).await;
        let session = a.login(LEGACY, "ada").await;
        let mut stream = session.get().await;
        for number in 0..50 {
            let params = json!({ "uri": format!("doc://{number}") });
            let reply = session.on(&b).send("resources/subscribe", params).await;
            if number < 5 {
                reply.result().await;
            } else {
                reply.assert_refused(429, &format!("`{quota}.subscriptions`")).await;
            }
        }
        for node in [&a, &a, &b] {
            b.publish("doc://4").await;
            assert_eq!(stream.change().await, "doc://4");
            let resuming = session.on(node).header("last-event-id", &stream.last_event_id.unwrap());
            stream = resuming.get().await;
            assert_eq!(stream.status, 200);
        }
    }
}

#[tokio::test]
async fn a_stream_ends_when_another_node_grants_more_than_its_own_has_room_for() {
    let [(builder, ..), _] = cases(|quota| quota.subscriptions = 3);
    let (_redis, [a, b]) = cluster(builder).await;
    let session = a.login(LEGACY, "ada").await;
    let (stream, _held) = (session.get().await, a.modern().token("ada").watch(&["doc://a"]).await);
    session.on(&b).subscribe("doc://b").await;
    assert!(stream.rest().await.is_empty());
    assert_eq!(session.on(&b).get().await.status, 200);
}

#[tokio::test]
async fn a_body_counts_as_what_it_takes_once_parsed() {
    let [(builder, ..), _] = cases(|quota| quota.buffered_bytes = 1_000_000);
    let gate = Gate::default();
    gate.open();
    let ada = Node::start(gate.install(builder())).await.modern().token("ada");
    let objects = json!(vec![json!({ "a": 1 }); 10_000]);
    let as_text = ada.call("slow", json!({ "padding": objects.to_string() })).await;
    assert_eq!(as_text.status, 200);
    let as_objects = ada.call("slow", json!({ "padding": objects })).await;
    as_objects.assert_refused(413, "once parsed: the limit `buffered_bytes` is 1000000").await;
}

#[tokio::test]
async fn buffered_bytes() {
    for (builder, quota, refused, served) in cases(|quota| quota.buffered_bytes = 300_000) {
        let gate = Gate::default();
        let peer = Node::start(gate.install(builder()).resource(sized())).await.modern();
        let (ada, read) =
            (peer.token("ada"), async |token| peer.token(token).read("size://200000").await);
        let meanwhile = async {
            gate.entered(1).await;
            read(refused).await.assert_refused(429, &format!("`{quota}.buffered_bytes`")).await;
            assert_eq!(read(served).await.status, 200);
            gate.open();
        };
        tokio::join!(ada.call("slow", json!({ "padding": "x".repeat(200_000) })), meanwhile);
        assert_eq!(read(refused).await.status, 200);
    }
}

#[tokio::test]
async fn anonymous_callers_are_one_tenant_where_others_have_tokens() {
    let mut limits = Limits::default();
    limits.per_tenant.streams = 1;
    let open = Node::start(docs().limits(limits.clone())).await.modern();
    let _unlimited = [open.watch(&[]).await, open.watch(&[]).await];

    let peer = Node::start(with_tokens(docs()).allow_anonymous().limits(limits)).await.modern();
    let _held = peer.watch(&[]).await;
    peer.listen(&["doc://a"]).await.assert_refused(429, "`per_tenant.streams`").await;
    let _served = peer.token("ada").watch(&[]).await;
}

#[tokio::test]
async fn a_read_that_reserves_its_bytes_waits_for_room_before_it_spends_them() {
    async fn large(cx: Context, State(log): State<Log>) -> Result<String> {
        cx.reserve_bytes(cx.variables().joined("len").unwrap().parse()?).await?;
        log.push("begin");
        tokio::time::sleep(std::time::Duration::from_millis(30)).await;
        log.push("end");
        Ok("x".repeat(200_000))
    }
    let (mut limits, log) = (Limits::default(), Log::default());
    limits.per_subject.buffered_bytes = 500_000;
    let builder = bare().resource(Resource::new("large://{len}", large)).state(log.clone());
    let peer = Node::start(with_tokens(builder).limits(limits)).await.modern().token("ada");

    let texts = futures_util::future::join_all((0..3).map(|_| peer.text("large://200000"))).await;
    assert!(texts.iter().all(|text| text.len() == 200_000));
    assert_eq!(log.take(), ["begin", "end"].repeat(3));

    peer.read("large://500001").await.assert_refused(429, "`per_subject.buffered_bytes`").await;
    assert_eq!(log.take(), NOTHING);
}

#[tokio::test]
async fn anonymous_callers_cannot_crowd_out_a_publish() {
    let (mut limits, gate) = (Limits::default(), Gate::default());
    limits.requests = 1;
    limits.per_tenant.requests = 1;
    let builder = with_tokens(gate.install(docs())).allow_anonymous().publish_token("secret");
    let node = Node::start(builder.limits(limits)).await;
    let meanwhile = async {
        gate.entered(1).await;
        let publish = http().post(node.url("/publish")).bearer_auth("secret");
        assert_eq!(Reply::to(publish.json(&json!({ "uris": ["doc://a"] }))).await.status, 200);
        gate.open();
    };
    let peer = node.modern();
    tokio::join!(peer.call("slow", json!({})), meanwhile);
}
