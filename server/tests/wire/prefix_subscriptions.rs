//! A subscription to a URI that ends in `/` hears of the URIs beneath it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mcpcast::hub::{Audience, Notification};
use mcpcast::{Builder, Context, Error, Resource, Result, State};

use crate::support::*;

async fn echo(cx: Context) -> String {
    cx.uri().to_owned()
}

fn tree() -> Builder {
    let is_mine = |cx: Context| async move {
        match cx.variables().joined("owner").as_deref() {
            Some("broken") => Err(Error::unavailable("the directory is away")),
            owner => Result::Ok(owner == cx.caller().subject()),
        }
    };
    with_tokens(docs())
        .resource(Resource::new("tree://open/{+path}", echo))
        .resource(Resource::new("tree://acme{+path}", echo).tenants(["acme"]))
        .resource(Resource::new("tree://home/{owner}", echo).guard(is_mine))
        .resource(Resource::new("tree://inbox/{owner}", echo).subscribe_guard(is_mine))
}

#[tokio::test]
async fn it_hears_each_uri_beneath_it_once_on_any_node() {
    let (_redis, [a, b]) = cluster(tree).await;
    for era in ERAS {
        let uris = ["tree://open/a/", "tree://open/a/b/", "tree://open/a/1"];
        let mut watch = a.login(era, "ada").await.watch(&uris).await;
        for (published, heard) in [
            ("tree://open/a/1", true),
            ("tree://open/a/b/c%20d", true),
            ("tree://open/a/", true),
            ("tree://open/a", false),
            ("tree://open/ab/1", false),
        ] {
            b.publish(published).await;
            assert_eq!(watch.heard(&b).await, Vec::from_iter(heard.then_some(published)));
        }
    }
}

#[tokio::test]
async fn it_needs_no_right_and_hears_only_what_its_caller_may_subscribe_to() {
    let (_redis, [a, b]) = cluster(tree).await;
    let all = [
        "tree://acme/",
        "tree://acme/1",
        "tree://home/ada",
        "tree://home/bob",
        "tree://inbox/ada",
        "tree://inbox/bob",
    ];
    for era in ERAS {
        for (token, expected) in [
            ("ada-elsewhere", vec!["tree://home/ada", "tree://inbox/ada"]),
            ("bob", vec!["tree://acme/", "tree://acme/1", "tree://home/bob", "tree://inbox/bob"]),
        ] {
            let mut watch = a.login(era, token).await.watch(&["tree://", "tree://acme/"]).await;
            for uri in all {
                b.publish(uri).await;
            }
            let for_another = Notification::resource_updated("tree://open/1")
                .to(Audience::Tenant("initech".into()));
            b.notify(for_another).await.unwrap();
            assert_eq!(watch.heard(&b).await, expected);
        }
    }
}

#[tokio::test]
async fn it_is_told_the_prefix_when_the_uris_are_not_known_or_cannot_be_checked() {
    let (redis, [a, b]) = cluster(tree).await;
    for era in ERAS {
        let mut watch = a.login(era, "ada").await.watch(&["tree://"]).await;
        for prefix in ["tree://open/a", "tree://", "tr"] {
            b.notify_resources_under(prefix).await.unwrap();
            assert_eq!(watch.stream.change().await, "tree://");
        }
        for uri in ["tree://home/broken", "tree://served-elsewhere"] {
            b.publish(uri).await;
            assert_eq!(watch.stream.change().await, "tree://");
        }
        redis.command(&["DEL", "mcpcast:{notifications}:state"]).await;
        b.publish("doc://a").await;
        while watch.stream.change().await != "tree://" {}
    }
}

#[tokio::test]
async fn it_is_told_the_prefix_when_too_many_uris_change_at_once() {
    let gate = Gate::default();
    let held_up = gate.clone();
    let guard = move || {
        let gate = held_up.clone();
        async move {
            gate.pass().await;
            true
        }
    };
    let node = Node::start(docs().resource(Resource::new("many://{n}", echo).guard(guard))).await;
    let mut watch = node.modern().watch(&["many://"]).await;
    node.publish("many://first").await;
    gate.entered(1).await;
    for number in 0..300 {
        node.publish(&format!("many://{number}")).await;
    }
    // A new stream opens only once the node has applied all that was published.
    node.modern().watch(&[]).await;
    gate.open();
    assert_eq!(watch.heard(&node).await, ["many://", "many://first"]);
    gate.assert_entered(1);
}

#[tokio::test]
async fn a_session_that_resumes_on_a_new_node_hears_what_changed_beneath_it_meanwhile() {
    let (redis, [a]) = cluster(tree).await;
    let session = a.login(LEGACY, "ada").await;
    let mut watch = session.watch(&["tree://"]).await;
    a.publish("tree://open/heard").await;
    assert_eq!(watch.stream.change().await, "tree://open/heard");
    let session = session.header("last-event-id", &watch.stream.last_event_id.take().unwrap());
    drop(watch);
    for uri in ["tree://open/missed", "tree://home/bob", "doc://a"] {
        a.publish(uri).await;
    }
    let b = Node::start(tree().redis(redis.url())).await;
    let mut watch = session.on(&b).watch(&[]).await;
    assert_eq!(watch.heard(&b).await, ["tree://open/missed"]);
}

#[tokio::test]
async fn a_deletion_that_only_the_subscribe_guard_knows_of_reaches_prefixes_and_resuming_sessions()
{
    let exists = Arc::new(AtomicBool::new(true));
    let guard = |State(exists): State<Arc<AtomicBool>>| async move {
        if exists.load(SeqCst) { Ok(true) } else { Err(Error::not_found()) }
    };
    let item = Resource::new("item://{id}", echo).subscribe_guard(guard);
    let node = Node::start(docs().resource(item).state(exists.clone())).await;
    let mut of_prefix = node.modern().watch(&["item://"]).await;
    let session = node.connect(LEGACY).await;
    session.subscribe("item://1").await;

    exists.store(false, SeqCst);
    node.publish("item://1").await;
    assert_eq!(of_prefix.stream.change().await, "item://");
    let mut resumed = session.watch(&[]).await;
    assert_eq!(resumed.stream.change().await, "item://1");
    assert_eq!(
        session.err("resources/subscribe", json!({ "uri": "item://2" })).await["code"],
        -32002
    );

    exists.store(true, SeqCst);
    node.publish("item://1").await;
    for watch in [&mut of_prefix, &mut resumed] {
        assert_eq!(watch.stream.change().await, "item://1");
    }
}

#[tokio::test]
async fn a_prefix_that_would_start_subscriber_hooks_takes_the_usual_right() {
    let hooked = Resource::new("hooked://{+path}", echo).tenants(["acme"]);
    let node = Node::start(tree().resource(hooked.while_subscribed(|| async {}))).await;
    let params = json!({ "uri": "hooked://a/" });
    let stranger = node.login(LEGACY, "ada-elsewhere").await;
    assert_eq!(stranger.err("resources/subscribe", params).await["code"], -32002);
    node.login(LEGACY, "ada").await.subscribe("hooked://a/").await;
}
