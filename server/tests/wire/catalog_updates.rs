//! A catalog that changes while the server runs.

use std::time::Duration;

use mcpcast::{
    Builder, CacheScope, Caller, Catalog, Context, Error, Prompt, Resource, State, Tool,
    UpdateError,
};

use crate::support::*;

const RESOURCES: &str = "notifications/resources/list_changed";
const TOOLS: &str = "notifications/tools/list_changed";
const PROMPTS: &str = "notifications/prompts/list_changed";

fn text(uri: &str, text: &'static str) -> Resource {
    Resource::new(uri, move || async move { text })
}

fn tool(name: &str) -> Tool {
    Tool::new(name, || async { "done" })
}

fn full() -> Builder {
    docs().tool(tool("first")).prompt(Prompt::new("first", || async { "" }))
}

async fn update(node: &Node, change: impl FnOnce(&mut Catalog)) {
    node.catalog().update(change).await.unwrap();
}

async fn replace(node: &Node, uri: &str, resource: Resource) {
    update(node, |catalog| {
        assert!(catalog.remove_resource(uri));
        catalog.add_resource(resource);
    })
    .await;
}

/// Follows the three lists and `uris`.
async fn watch_all(peer: Peer, uris: &[&str]) -> Watch {
    if peer.session.is_some() {
        return peer.watch(uris).await;
    }
    let filter = json!({
        "resourcesListChanged": true, "toolsListChanged": true, "promptsListChanged": true,
        "resourceSubscriptions": ([uris, &[MARKER]].concat()),
    });
    let mut stream = peer.send("subscriptions/listen", json!({ "notifications": filter })).await;
    stream.message().await;
    Watch { stream, peer }
}

#[tokio::test]
async fn only_the_lists_that_changed_are_announced_and_subscriptions_stay_open() {
    for era in ERAS {
        let node = Node::start(full()).await;
        let mut watch = watch_all(node.connect(era).await, &["doc://a"]).await;

        update(&node, |catalog| catalog.add_tool(tool("second"))).await;
        assert_eq!(watch.heard(&node).await, [TOOLS]);
        assert_eq!(watch.peer.call("second", json!({})).await.text().await, "done");
        update(&node, |catalog| assert!(catalog.remove_prompt("first"))).await;
        assert_eq!(watch.heard(&node).await, [PROMPTS]);
        assert_eq!(watch.peer.ok("prompts/list", json!({})).await["prompts"], json!([]));
        update(&node, |catalog| catalog.add_resource(text("new://it", "new"))).await;
        assert_eq!(watch.heard(&node).await, [RESOURCES]);
        update(&node, |catalog| assert!(!catalog.remove_tool("absent"))).await;
        assert_eq!(watch.heard(&node).await, NOTHING);

        node.publish("doc://a").await;
        assert_eq!(watch.heard(&node).await, ["doc://a"]);
    }
}

#[tokio::test]
async fn subscribers_hear_of_a_resource_that_is_replaced_shadowed_removed_or_back() {
    for era in ERAS {
        let node = Node::start(docs().resource(text("item://{id}", "old"))).await;
        let mut watch =
            watch_all(node.connect(era).await, &["item://1", "item://2", "doc://a"]).await;
        let both = ["item://1", "item://2", RESOURCES];

        replace(&node, "item://{id}", text("item://{id}", "new")).await;
        assert_eq!(watch.heard(&node).await, both);
        assert_eq!(watch.peer.text("item://1").await, "new");
        update(&node, |catalog| catalog.add_resource(text("item://2", "fixed"))).await;
        assert_eq!(watch.heard(&node).await, ["item://2", RESOURCES]);
        update(&node, |catalog| assert!(catalog.remove_resource("item://{id}"))).await;
        assert_eq!(watch.heard(&node).await, both);
        update(&node, |catalog| catalog.add_resource(text("item://{id}", "back"))).await;
        assert_eq!(watch.heard(&node).await, both);
    }
}

#[tokio::test]
async fn a_cached_copy_does_not_outlive_its_resource() {
    let cached = |contents| {
        text("item://{id}", contents)
            .cache_ttl(Duration::from_secs(60))
            .cache_scope(CacheScope::Public)
    };
    let node = Node::start(bare().resource(cached("old"))).await;
    assert_eq!(node.modern().text("item://1").await, "old");
    replace(&node, "item://{id}", cached("new")).await;
    assert_eq!(node.modern().text("item://1").await, "new");
}

#[tokio::test]
async fn a_subscriber_is_told_again_as_each_node_is_updated_and_when_it_resumes() {
    let (_redis, [a, b]) = cluster(|| docs().resource(text("item://{id}", "old"))).await;
    let mut listening = a.modern().watch(&["item://1"]).await;
    let away = a.connect(LEGACY).await;
    away.subscribe("item://1").await;

    // Told by the first node, a client may still read the old contents from the second.
    for node in [&a, &b] {
        replace(node, "item://{id}", text("item://{id}", "new")).await;
        assert_eq!(listening.heard(node).await, ["item://1"]);
    }
    assert_eq!(away.on(&b).watch(&[]).await.heard(&a).await, ["item://1", RESOURCES]);
}

#[tokio::test]
async fn a_session_keeps_a_subscription_to_a_resource_that_its_streams_node_lacks() {
    let (_redis, [new, old]) = cluster(docs).await;
    update(&new, |catalog| catalog.add_resource(text("new://it", "new"))).await;
    let session = new.connect(LEGACY).await;
    session.subscribe("new://it").await;
    let mut watch = session.on(&old).watch(&[]).await;
    new.publish("new://it").await;
    assert_eq!(watch.heard(&new).await, ["new://it"]);
}

#[tokio::test]
async fn a_subscription_follows_how_the_new_resource_reads_an_escaped_slash() {
    let node = Node::start(docs().resource(text("file://{name}", ""))).await;
    let mut watch = node.modern().watch(&["file://a%2Fb"]).await;
    replace(&node, "file://{name}", text("file://{+path}", "")).await;
    assert_eq!(watch.heard(&node).await, ["file://a%2Fb"]);
    node.publish("file://a/b").await;
    assert_eq!(watch.heard(&node).await, ["file://a%2Fb"]);
}

#[tokio::test]
async fn a_stream_ends_if_its_caller_has_lost_the_right() {
    let restrictions: [fn(Resource) -> Resource; 2] = [
        |resource| resource.tenants(["acme"]),
        |resource| resource.guard(|caller: Caller| async move { caller.tenant() == Some("acme") }),
    ];
    for restrict in restrictions {
        let node = Node::start(with_tokens(docs()).resource(text("item://{id}", ""))).await;
        let mut kept = node.modern().token("ada").watch(&["item://1"]).await;
        let lost = node.modern().token("ada-elsewhere").watch(&["item://1"]).await;

        replace(&node, "item://{id}", restrict(text("item://{id}", ""))).await;
        assert_eq!(kept.heard(&node).await, ["item://1"]);
        node.publish("item://1").await;
        // It may be told of the update itself, but not of what is published after it.
        let rest = lost.stream.rest().await;
        let told = rest.iter().filter(|message| message["params"]["uri"] == "item://1");
        assert!(told.count() <= 1, "{rest:?}");
    }
}

#[tokio::test]
async fn another_tenant_does_not_hear_of_a_tool_that_it_cannot_see() {
    let node = Node::start(with_tokens(full())).await;
    let mut acme = watch_all(node.modern().token("ada"), &[]).await;
    let mut globex = watch_all(node.modern().token("ada-elsewhere"), &[]).await;
    update(&node, |catalog| catalog.add_tool(tool("theirs").tenants(["acme"]))).await;
    assert_eq!(acme.heard(&node).await, [TOOLS]);
    assert_eq!(globex.heard(&node).await, NOTHING);
}

#[tokio::test]
async fn the_first_tool_is_heard_of_by_a_session_and_by_a_listener_that_was_offered_the_list() {
    for (builder, era) in [(docs(), LEGACY), (docs().offer_empty_lists(), MODERN)] {
        let node = Node::start(builder).await;
        let mut watch = watch_all(node.connect(era).await, &[]).await;
        update(&node, |catalog| catalog.add_tool(tool("first"))).await;
        assert_eq!(watch.heard(&node).await, [TOOLS]);
        let discovered = node.modern().ok("server/discover", json!({})).await;
        assert_eq!(discovered["capabilities"]["tools"], json!({ "listChanged": true }));
    }
}

#[tokio::test]
async fn an_update_with_a_mistake_changes_nothing() {
    let node = Node::start(full().state(1_u8)).await;
    let mistakes: [(Catalog, &str); 4] = [
        (Catalog::new().tool(tool("first")), "twice"),
        (Catalog::new().resource(text("doc://{other}", "")), "doc://{other}"),
        (Catalog::new().tool(Tool::new("needy", |_: State<bool>| async {})), "State<bool>"),
        (Catalog::new().state(2_u8), "u8 is given twice"),
    ];
    for (mistake, cause) in mistakes {
        let catalog = node.catalog();
        let result =
            catalog.update(|catalog| catalog.add_catalog(mistake.tool(tool("second")))).await;
        let Err(UpdateError::Invalid(error)) = result else { panic!("{cause}: {result:?}") };
        assert_says(error, cause);
    }
    assert_eq!(each(&node.modern().ok("tools/list", json!({})).await["tools"], "name"), ["first"]);
}

#[tokio::test]
async fn updates_that_are_made_together_are_all_kept() {
    let node = Node::start(full()).await;
    let mut updates = tokio::task::JoinSet::new();
    for number in 0..20 {
        let catalog = node.catalog();
        updates.spawn(async move {
            catalog.update(|all| all.add_tool(tool(&format!("t{number}")))).await
        });
    }
    assert!(updates.join_all().await.iter().all(Result::is_ok));
    assert_eq!(each(&node.modern().ok("tools/list", json!({})).await["tools"], "name").len(), 21);
}

#[tokio::test]
async fn an_update_while_redis_is_away_takes_effect_and_is_announced_later() {
    let (redis, [other]) = cluster(full).await;
    let link = redis.link().await;
    let node = Node::start(full().redis(link.url())).await;
    let mut watch = watch_all(other.modern(), &[]).await;

    link.cut();
    let result = node.catalog().update(|catalog| catalog.add_tool(tool("second"))).await;
    assert!(matches!(result, Err(UpdateError::NotAnnounced(_))), "{result:?}");
    assert_eq!(node.modern().call("second", json!({})).await.text().await, "done");
    link.restore();
    assert_eq!(watch.stream.change().await, TOOLS);
}

#[tokio::test]
async fn a_request_in_flight_finishes_with_the_catalog_that_it_began_with() {
    let gate = Gate::default();
    let node = Node::start(gate.install(bare())).await;
    let peer = node.modern();
    let remove = async {
        gate.entered(1).await;
        update(&node, |catalog| *catalog = Catalog::new()).await;
        gate.open();
    };
    let (reply, ()) = tokio::join!(peer.call("slow", json!({})), remove);
    assert_eq!(reply.text().await, "done");
    assert_says(&peer.call("slow", json!({})).await.error().await["message"], "Unknown tool");
}

fn only_ada(resource: Resource) -> Resource {
    resource.guard(|caller: Caller| async move { caller.subject() == Some("ada") })
}

#[tokio::test]
async fn on_stdio_a_lost_right_ends_the_subscription_and_not_the_connection() {
    let node = Node::start(docs().resource(text("item://1", ""))).await;
    let mut stdio = Duplex::stdio(&node, LEGACY, Caller::new("bob")).await;
    for uri in ["item://1", MARKER] {
        stdio.call("resources/subscribe", json!({ "uri": uri })).await;
    }
    let mut heard = async || {
        node.publish(MARKER).await;
        let mut uris = Vec::new();
        while let Some(message) = stdio.next().await.filter(|next| next["params"]["uri"] != MARKER)
        {
            uris.extend(message["params"]["uri"].as_str().map(str::to_owned));
        }
        uris.dedup();
        uris
    };
    replace(&node, "item://1", only_ada(text("item://1", ""))).await;
    assert_eq!(heard().await, ["item://1"]);
    node.publish("item://1").await;
    assert_eq!(heard().await, NOTHING);
    assert_eq!(stdio.call("ping", json!({})).await["result"], json!({}));
}

#[tokio::test]
async fn a_node_that_is_behind_cannot_grant_what_the_streams_node_guards() {
    let (_redis, [behind, updated]) =
        cluster(|| with_tokens(docs()).resource(text("item://1", ""))).await;
    replace(&updated, "item://1", only_ada(text("item://1", ""))).await;
    let Watch { stream, peer } = updated.login(LEGACY, "bob").await.watch(&[]).await;
    peer.on(&behind).subscribe("item://1").await;
    stream.rest().await;

    let mut reopened = peer.watch(&[]).await;
    behind.publish("item://1").await;
    assert!(!reopened.heard(&behind).await.contains(&"item://1".to_owned()));
}

#[tokio::test]
async fn a_slow_guard_does_not_delay_the_announcement() {
    let gate = Gate::default();
    let node = Node::start(gate.install(docs()).resource(text("item://1", ""))).await;
    let mut watch = node.modern().watch(&["item://1"]).await;
    let slow = text("item://1", "").guard(|State(gate): State<Gate>| async move {
        gate.pass().await;
        true
    });
    tokio::join!(replace(&node, "item://1", slow), async {
        assert_eq!(watch.stream.change().await, "item://1");
        gate.open();
    });
}

#[tokio::test]
async fn a_handler_that_outlives_its_catalog_reads_under_the_new_one() {
    let gate = Gate::default();
    let late = Tool::new("late", |cx: Context, State(gate): State<Gate>| async move {
        gate.pass().await;
        cx.read_resource("item://1").await.map(|_| "read")
    });
    let node = Node::start(gate.install(bare()).tool(late).resource(text("item://1", ""))).await;
    let peer = node.modern();
    let (reply, ()) = tokio::join!(peer.call("late", json!({})), async {
        gate.entered(1).await;
        replace(&node, "item://1", only_ada(text("item://1", ""))).await;
        gate.open();
    });
    assert_eq!(reply.result().await["content"][0]["text"], "Resource not found");
}

#[tokio::test]
async fn a_subscription_moves_to_a_new_resource_whose_uri_has_an_escaped_slash() {
    let node = Node::start(docs().resource(text("file://{+path}", ""))).await;
    let mut watch = node.modern().watch(&["file://a%2Fb"]).await;
    update(&node, |catalog| catalog.add_resource(text("file://a%2Fb", ""))).await;
    assert_eq!(watch.heard(&node).await, ["file://a%2Fb"]);
}

#[tokio::test]
async fn hiding_a_built_in_tool_is_announced_to_all_who_had_it() {
    let node = Node::start(with_tokens(docs()).resource_tools()).await;
    let mut globex = watch_all(node.modern().token("ada-elsewhere"), &[]).await;
    update(&node, |catalog| catalog.add_tool(tool("read_resource").tenants(["acme"]))).await;
    assert_eq!(globex.heard(&node).await, [TOOLS]);
}

#[tokio::test]
async fn the_builders_state_and_error_mappers_outlast_a_whole_new_catalog() {
    let builder =
        bare().state(7_u8).map_error(|_: &std::fmt::Error| Some(Error::message("mapped")));
    let node = Node::start(builder).await;
    let failing =
        Resource::new("x://it", |_: State<u8>| async { Err::<String, _>(std::fmt::Error) });
    update(&node, |catalog| *catalog = Catalog::new().resource(failing)).await;
    assert_eq!(node.modern().read("x://it").await.error().await["message"], "mapped");
}

#[tokio::test]
async fn a_module_with_state_can_be_reloaded() {
    let module = |version: u8| {
        let read = |State(version): State<u8>| async move { version.to_string() };
        Catalog::new().resource(Resource::new("x://version", read)).state(version)
    };
    let node = Node::start(bare().merge(module(1))).await;
    update(&node, |catalog| {
        assert!(catalog.remove_resource("x://version") && catalog.remove_state::<u8>());
        catalog.add_catalog(module(2));
    })
    .await;
    assert_eq!(node.modern().text("x://version").await, "2");
}
